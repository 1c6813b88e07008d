{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "kubehook.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubehook.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "kubehook.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  # A rule with no `from` admits every peer. The kubelet's probes come from the Pod's node, which is always admitted.
  ingress:
    - ports: [{protocol: TCP, port: {{ int .Values.port }}}]
      {{- with $policy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- with include "kubehook.admission" . | fromYaml }}
    - ports: [{protocol: TCP, port: {{ int .port }}}]
      {{- with $policy.admissionFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- with $policy.extraIngress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
