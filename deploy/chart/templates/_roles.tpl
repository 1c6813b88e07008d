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

{{/* Adds a rule to a dict of rules by namespace. The argument is (list RULES NAMESPACE RULE). */}}
{{- define "kubehook.addRule" -}}
{{- $rules := index . 0 }}
{{- $namespace := index . 1 }}
{{- $_ := set $rules $namespace (append (get $rules $namespace | default list) (index . 2) | uniq) }}
{{- end }}

{{/* Adds the rule for watching a core resource. An empty name is every object. The argument is (list RULES NAMESPACE RESOURCE NAME). */}}
{{- define "kubehook.addWatch" -}}
{{- $rule := dict "apiGroups" (list "") "resources" (list (index . 2)) "verbs" (list "list" "watch") }}
{{- with index . 3 }}{{ $_ := set $rule "resourceNames" (list .) }}{{ end }}
{{- include "kubehook.addRule" (list (index . 0) (index . 1) $rule) }}
{{- end }}

{{/* Adds the rule for one object that a plugin's settings refer to. The argument is (list RULES RESOURCE REFERENCE VALUE). */}}
{{- define "kubehook.addReference" -}}
{{- $reference := index . 2 }}
{{- if not (and $reference.namespace $reference.name) }}
{{- fail (printf "%s needs both a `namespace` and a `name`" (index . 3)) }}
{{- end }}
{{- include "kubehook.addWatch" (list (index . 0) (toString $reference.namespace) (index . 1) (toString $reference.name)) }}
{{- end }}
