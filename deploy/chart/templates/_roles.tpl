{{/* A Role or a ClusterRole, and its binding to a service account. */}}
{{- define "kubehook.boundRole" }}
{{- $metadata := dict "name" .name "labels" (include "kubehook.labels" .root | fromYaml) }}
{{- if eq .kind "Role" }}{{ $_ := set $metadata "namespace" .namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ quote .name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ first .account | quote }}, name: {{ last .account | quote }}}
{{- end }}
