{{/* The `admission` values as YAML, or nothing if admission is off. With --reuse-values, an older release lacks the defaults. */}}
{{- define "kubehook.admission" -}}
{{- $values := .Values.admission | default dict }}
{{- if $values.enabled }}
{{- $defaults := dict "port" 9443 "clientCA" (dict "configMap" "" "secret" "" "key" "ca.crt") }}
{{- mergeOverwrite $defaults $values | toYaml }}
{{- end }}
{{- end }}

{{/* The name of both webhook configurations. It is the host's default for the release's Lease. */}}
{{- define "kubehook.webhookConfiguration" -}}
{{- include "kubehook.name" . }}.{{ .Release.Namespace -}}
{{- end }}

{{/* Refuses values with which the hosts could not answer reviews. */}}
{{- define "kubehook.checkAdmission" -}}
{{- $admission := include "kubehook.admission" . | fromYaml }}
{{- if gt (int .Values.shards) 1 }}
{{- fail "admission.enabled needs shards=1, since a shard caches only some of the objects; install the plugins that have `admission` as a release of their own" }}
{{- end }}
{{- if eq (int $admission.port) (int .Values.port) }}
{{- fail (printf "admission.port and port are both %d; change one" (int .Values.port)) }}
{{- end }}
{{- if and $admission.clientCA.configMap $admission.clientCA.secret }}
{{- fail "admission.clientCA has both a configMap and a secret; set one" }}
{{- end }}
{{- end }}

{{/* Refuses plugins that have `admission`. It reads plugins.configMaps only if Helm can reach the cluster. */}}
{{- define "kubehook.refuseAdmissionSettings" -}}
{{- $sources := dict }}
{{- range $plugin, $settings := .Values.plugins.settings }}
{{- $_ := set $sources (print "plugins.settings." $plugin) $settings }}
{{- end }}
{{- range $map := .Values.plugins.configMaps }}
{{- range $file, $text := (lookup "v1" "ConfigMap" $.Release.Namespace $map).data }}
{{- if regexMatch "\\.ya?ml$" $file }}
{{- $_ := set $sources (printf "%s in the ConfigMap %s" $file $map) $text }}
{{- end }}
{{- end }}
{{- end }}
{{- range $source, $settings := $sources }}
{{- if kindIs "string" $settings }}{{ $settings = fromYaml $settings }}{{ end }}
{{- if ($settings | default dict).admission }}
{{- fail (printf "%s has `admission`, and would review nothing; set admission.enabled=true, or take `admission` out of those settings" $source) }}
{{- end }}
{{- end }}
{{- end }}
