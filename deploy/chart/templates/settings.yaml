apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubehook.name" . }}-settings
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubehook.labels" . | nindent 4 }}
{{- $files := dict }}
{{- range $plugin, $settings := .Values.plugins.settings }}
{{- $_ := set $files (print $plugin ".yaml") (ternary (toString $settings) (toYaml $settings) (kindIs "string" $settings)) }}
{{- end }}
{{- range $plugin, $settings := include "kubehook.enabledPlugins" . | fromYaml }}
{{- $_ := set $files (print $plugin ".yaml") (toYaml $settings) }}
{{- end }}
{{- range $plugin := concat (.Values.plugins.shipped | default list) (.Values.plugins.enable | default list) }}
{{- $settings := get $files (print $plugin ".yaml") | fromYaml | default dict }}
{{- if $settings.Error }}{{ fail (printf "the settings of %s are not YAML: %s" $plugin $settings.Error) }}{{ end }}
{{- $_ := set $settings "module" (printf "/usr/share/kubehook/plugins/%s.wasm" $plugin) }}
{{- $_ := set $files (print $plugin ".yaml") (toYaml $settings) }}
{{- end }}
data: {{- toYaml $files | nindent 2 }}
