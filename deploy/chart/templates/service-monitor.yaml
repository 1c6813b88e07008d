{{- $monitor := .Values.serviceMonitor | default dict }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "kubehook.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubehook.labelsWith" (list . $monitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "kubehook.selector" . | nindent 6 }}
    # The admission Service has a component, and no metrics.
    matchExpressions: [{key: app.kubernetes.io/component, operator: DoesNotExist}]
  endpoints:
    - port: http
      path: /metrics
      {{- range $key := list "interval" "scrapeTimeout" "relabelings" "metricRelabelings" }}
      {{- with get $monitor $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
