{{/* Under a new full name, Helm would delete the checkpoints, and the old and the new hosts would each elect a leader. */}}
{{- define "kubehook.refuseRenaming" -}}
{{- $names := list }}
{{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items | default list }}
{{- $labels := .metadata.labels | default dict }}
{{- $shards := get $labels "kubehook.io/shards" }}
{{- if and $shards (eq (get $labels "app.kubernetes.io/instance") $.Release.Name) }}
{{- $names = append $names (regexReplaceAll (printf "-[0-9]+-of-%s$" $shards) .metadata.name "") }}
{{- end }}
{{- end }}
{{- $name := include "kubehook.name" . }}
{{- if and $names (not (has $name $names)) }}
{{- fail (printf "renaming %s to %s would delete its checkpoints: restore nameOverride and fullnameOverride, or uninstall the release first" (first $names) $name) }}
{{- end }}
{{- end }}
