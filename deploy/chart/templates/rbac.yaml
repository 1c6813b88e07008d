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

{{- if .Values.rbac.create }}
{{- $name := include "kubehook.name" . }}
{{- $host := list .Release.Namespace (include "kubehook.serviceAccount" .) }}
{{- $leases := list }}
{{- range until (int .Values.shards) }}
{{- $leases = append $leases (print $name (include "kubehook.shardSuffix" (list . (int $.Values.shards)))) }}
{{- end }}
{{- $onLeases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $create := merge (dict "verbs" (list "create")) $onLeases }}
{{- $hold := merge (dict "verbs" (list "get" "list" "patch" "watch") "resourceNames" $leases) $onLeases }}
{{- include "kubehook.boundRole" (dict "root" . "kind" "Role" "namespace" .Release.Namespace "name" (print $name "-leases") "rules" (list $create $hold) "account" $host) }}

{{- range regexSplit "(?m)^---\\s*$" .Values.rbac.roles -1 }}
{{- $role := fromYaml . }}
{{- if has $role.kind (list "Role" "ClusterRole") }}
{{- /* A role called NAME:NAMESPACE:ACCOUNT is for a plugin's own service account. */}}
{{- $own := splitList ":" $role.metadata.name | rest }}
{{- $unique := concat (list $name $.Release.Namespace) $own | join ":" }}
{{- include "kubehook.boundRole" (dict "root" $ "kind" $role.kind "namespace" $role.metadata.namespace "name" $unique "rules" $role.rules "account" ($own | default $host)) }}
{{- else if and $role (not (has $role.kind (list "RoleBinding" "ClusterRoleBinding"))) }}
{{- fail "rbac.roles is not what `kubehook rbac` prints; pass that with --set-file rbac.roles=FILE" }}
{{- end }}
{{- end }}
{{- end }}
