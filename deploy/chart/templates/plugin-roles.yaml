{{- /* The roles of the plugins in `plugins.enable`. */}}
{{- if .Values.rbac.create }}
{{- $host := list .Release.Namespace (include "kubehook.serviceAccount" .) }}
{{- $prefix := printf "%s:%s" (include "kubehook.name" .) .Release.Namespace }}
{{- $confined := .Values.namespace | default "" }}

{{- range $plugin, $settings := include "kubehook.enabledPlugins" . | fromYaml }}
{{- /* Rules by namespace. Those under the empty key are cluster-wide. */}}
{{- $rules := dict }}
{{- range regexSplit "(?m)^---\\s*$" ($.Files.Get (printf "files/roles/%s.yaml" $plugin)) -1 }}
{{- $role := fromYaml . | default dict }}
{{- range $role.rules }}
{{- include "kubehook.addRule" (list $rules (ternary $confined "" (eq $role.kind "Role")) .) }}
{{- end }}
{{- end }}

{{- /* The host watches the objects that the settings refer to. */}}
{{- range $key, $source := $settings.configFrom }}
{{- with $source.secret }}
{{- include "kubehook.addReference" (list $rules "secrets" . (printf "plugins.settings.%s.configFrom.%s.secret" $plugin $key)) }}
{{- end }}
{{- end }}
{{- range $settings.configMaps }}
{{- include "kubehook.addReference" (list $rules "configmaps" . (printf "each of plugins.settings.%s.configMaps" $plugin)) }}
{{- end }}
{{- range $settings.waivers }}
{{- if .namespaceSelector }}{{ include "kubehook.addWatch" (list $rules "" "namespaces" $confined) }}{{ end }}
{{- end }}

{{- range $namespace, $own := $rules }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- include "kubehook.boundRole" (dict "root" $ "kind" $kind "namespace" $namespace "name" (print $prefix ":plugin-" $plugin) "rules" $own "account" $host) }}
{{- end }}
{{- end }}

{{- if and .Values.reports .Values.plugins.enable }}
{{- $verbs := list "create" "delete" "list" "patch" "watch" }}
{{- $rules := list }}
{{- range $group, $resource := dict "openreports.io" "reports" "wgpolicyk8s.io" "policyreports" }}
{{- $resources := ternary (list $resource (print "cluster" $resource)) (list $resource) (empty $confined) }}
{{- $rules = append $rules (dict "apiGroups" (list $group) "resources" $resources "verbs" $verbs) }}
{{- end }}
{{- $kind := ternary "ClusterRole" "Role" (empty $confined) }}
{{- include "kubehook.boundRole" (dict "root" . "kind" $kind "namespace" $confined "name" (print $prefix ":reports") "rules" $rules "account" $host) }}
{{- end }}
{{- end }}
