{{- $rule := .Values.prometheusRule | default dict }}
{{- if $rule.enabled }}
{{- if not (or $rule.selector (.Values.serviceMonitor | default dict).enabled) }}
{{- fail "prometheusRule.enabled needs the labels of the hosts' series; set serviceMonitor.enabled=true, or prometheusRule.selector" }}
{{- end }}
{{- /* The Prometheus Operator names the job after the Service. */}}
{{- $selector := $rule.selector | default (printf "namespace=%q, job=%q" .Release.Namespace (include "kubehook.name" .)) }}
{{- $groups := (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $unknown := $rule.disabled | default list }}
{{- range $group := $groups }}
{{- $kept := list }}
{{- range $group.rules }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert ($rule.disabled | default list)) }}
{{- $_ := set . "expr" (replace `job=~".*kubehook.*"` $selector .expr) }}
{{- $_ := set . "labels" (merge (deepCopy ($rule.alertLabels | default dict)) .labels) }}
{{- $kept = append $kept . }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range $unknown }}
{{- fail (printf "prometheusRule.disabled has %s, which is no alert of files/alerts.yaml" .) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "kubehook.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubehook.labelsWith" (list . $rule.labels) | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
