{{- $dashboard := .Values.dashboard | default dict }}
{{- if $dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubehook.name" . }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{- include "kubehook.labelsWith" (list . ($dashboard.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
  annotations: {{- toYaml ($dashboard.annotations | default dict) | nindent 4 }}
data:
  kubehook.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
