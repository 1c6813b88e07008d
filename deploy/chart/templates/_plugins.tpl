{{/* The settings of the plugins in `plugins.enable`, as YAML by name: the user's, merged over those in files/settings. */}}
{{- define "kubehook.enabledPlugins" -}}
{{- $all := dict }}
{{- range $plugin := .Values.plugins.enable }}
{{- $own := get ($.Values.plugins.settings | default dict) $plugin | default dict | deepCopy }}
{{- if kindIs "string" $own }}{{ $own = fromYaml $own | default dict }}{{ end }}
{{- if $own.Error }}{{ fail (printf "the settings of %s are not YAML: %s" $plugin $own.Error) }}{{ end }}
{{- include "kubehook.refuseUnknownRights" (list $plugin $own) }}
{{- $settings := mergeOverwrite ($.Files.Get (printf "files/settings/%s.yaml" $plugin) | fromYaml) $own }}
{{- include "kubehook.checkEnabledPlugin" (list $ $plugin $settings) }}
{{- with get (dict "cloudevents" "sink" "notify" "url") $plugin }}
{{- include "kubehook.grantOrigin" (list $plugin $settings .) }}
{{- end }}
{{- $_ := set $all $plugin $settings }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/* Refuses the user's settings whose RBAC rules only `kubehook rbac` can work out. The argument is (list PLUGIN SETTINGS). */}}
{{- define "kubehook.refuseUnknownRights" -}}
{{- $plugin := first . }}
{{- $known := list "admission" "allow" "config" "configFrom" "configMaps" "dryRun" "http" "limits" "namespaceLocal" "overrides" "shard" "waivers" }}
{{- $others := keys (last .) }}
{{- range $known }}{{ $others = without $others . }}{{ end }}
{{- if hasKey ((last .).allow | default dict) "kubernetes" }}{{ $others = append $others "allow.kubernetes" }}{{ end }}
{{- range sortAlpha $others }}
{{- fail (printf "plugins.enable has no RBAC rules for plugins.settings.%s.%s; remove that key, or move %s to plugins.shipped and pass rbac.roles" $plugin . $plugin) }}
{{- end }}
{{- end }}

{{/* Refuses values with which an enabled plugin could not work. The argument is (list ROOT PLUGIN SETTINGS). */}}
{{- define "kubehook.checkEnabledPlugin" -}}
{{- $root := index . 0 }}
{{- $plugin := index . 1 }}
{{- $settings := index . 2 }}
{{- if has $plugin ($root.Values.plugins.shipped | default list) }}
{{- fail (printf "%s is in both plugins.enable and plugins.shipped; keep one" $plugin) }}
{{- end }}
{{- $required := dict
  "allowed-registries" (list "registries" "the registries that images may come from")
  "cloudevents" (list "sink" "the URL that receives the events")
  "mirror" (list "from" "the namespaces whose objects may be copied")
  "notify" (list "url" "the URL of the webhook")
}}
{{- with get $required $plugin }}
{{- $key := first . }}
{{- $sources := $settings.configFrom | default dict }}
{{- if not (or (get ($settings.config | default dict) $key) (get $sources $key) (get $sources (print "/" $key))) }}
{{- fail (printf "%s needs %s; set plugins.settings.%s.config.%s" $plugin (last .) $plugin $key) }}
{{- end }}
{{- end }}
{{- if and (eq $plugin "defaults") (not $settings.config) }}
{{- fail "defaults needs something to fill in; set plugins.settings.defaults.config, such as its `labels` or `requests`" }}
{{- end }}
{{- if and $settings.admission (not (include "kubehook.admission" $root)) }}
{{- fail (printf "%s has `admission`, and would review nothing; set admission.enabled=true" $plugin) }}
{{- end }}
{{- if and (eq $plugin "mirror") $root.Values.namespace }}
{{- fail "mirror copies objects to other namespaces, so it cannot be confined to one; unset `namespace`" }}
{{- end }}
{{- $auditsPolicies := and (eq $plugin "cel") (not ($settings.config | default dict).rules) }}
{{- if and $auditsPolicies (semverCompare "<1.30.0-0" $root.Capabilities.KubeVersion.Version) }}
{{- fail "cel needs Kubernetes 1.30 for ValidatingAdmissionPolicies; upgrade, or set plugins.settings.cel.config.rules" }}
{{- end }}
{{- end }}

{{/* Sets `allow.http` to the origin of the URL in `config`, unless the user has set it. The argument is (list PLUGIN SETTINGS KEY). */}}
{{- define "kubehook.grantOrigin" -}}
{{- $plugin := index . 0 }}
{{- $settings := index . 1 }}
{{- $key := index . 2 }}
{{- $allow := $settings.allow | default dict }}
{{- if not $allow.http }}
{{- $url := get ($settings.config | default dict) $key }}
{{- if not $url }}
{{- fail (printf "%s reads its URL from `configFrom`; set plugins.settings.%s.allow.http to a list with that URL's origin" $plugin $plugin) }}
{{- end }}
{{- $origin := regexFind "^https?://[^/?#]+" (toString $url) }}
{{- if or (not $origin) (contains "@" $origin) }}
{{- fail (printf "plugins.settings.%s.config.%s must be an http or https URL with no user name" $plugin $key) }}
{{- end }}
{{- $_ := set $settings "allow" (set $allow "http" (list $origin)) }}
{{- end }}
{{- end }}
