{{- if .Values.rbac.create }}
{{- $name := include "kubehook.name" . }}
{{- $host := list .Release.Namespace (include "kubehook.serviceAccount" .) }}
{{- /* Shards also hold the Lease with no suffix together. */}}
{{- $leases := list $name }}
{{- range until (int .Values.shards) }}
{{- $leases = append $leases (print $name (include "kubehook.shardSuffix" (list . (int $.Values.shards)))) }}
{{- end }}
{{- $onLeases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $create := merge (dict "verbs" (list "create")) $onLeases }}
{{- $hold := merge (dict "verbs" (list "get" "list" "patch" "watch") "resourceNames" (uniq $leases)) $onLeases }}
{{- include "kubehook.boundRole" (dict "root" . "kind" "Role" "namespace" .Release.Namespace "name" (print $name "-leases") "rules" (list $create $hold) "account" $host) }}

{{- range regexSplit "(?m)^---\\s*$" .Values.rbac.roles -1 }}
{{- $role := fromYaml . }}
{{- $isCheckpointRole := eq (dig "metadata" "labels" "app.kubernetes.io/component" "" ($role | default dict)) "checkpoint" }}
{{- $isSecretList := and (eq (toString $role.kind) "List") $role.items }}
{{- range $role.items }}
{{- $isSecretList = and $isSecretList (eq (toString .type) "kubehook.io/checkpoint") }}
{{- end }}
{{- $isConfiguration := eq (dig "metadata" "labels" "kubehook.io/admission" "" ($role | default dict)) "true" }}
{{- $isAdmissionSecret := eq (toString $role.type) "kubehook.io/admission" }}
{{- if or $isCheckpointRole $isSecretList $isConfiguration $isAdmissionSecret }}
{{- /* checkpoint.yaml and admission.yaml render these under the names that the release uses. */}}
{{- else if has $role.kind (list "Role" "ClusterRole") }}
{{- /* A role called NAME:NAMESPACE:ACCOUNT is for a plugin's own service account. */}}
{{- $own := splitList ":" $role.metadata.name | rest }}
{{- $unique := concat (list $name $.Release.Namespace) $own | join ":" }}
{{- include "kubehook.boundRole" (dict "root" $ "kind" $role.kind "namespace" $role.metadata.namespace "name" $unique "rules" $role.rules "account" ($own | default $host)) }}
{{- else if and $role (not (has $role.kind (list "RoleBinding" "ClusterRoleBinding"))) }}
{{- fail "rbac.roles is not what `kubehook rbac` prints; pass that with --set-file rbac.roles=FILE" }}
{{- end }}
{{- end }}
{{- end }}
