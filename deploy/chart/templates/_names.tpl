{{/* Short enough for the suffixes of shards, Leases and reports. */}}
{{- define "kubehook.name" -}}
{{- ternary .Release.Name (printf "%s-kubehook" .Release.Name) (contains "kubehook" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* What follows the name for one shard. The argument is (list INDEX COUNT). */}}
{{- define "kubehook.shardSuffix" -}}
{{- if gt (int (index . 1)) 1 }}-{{ index . 0 }}-of-{{ index . 1 }}{{ end -}}
{{- end }}

{{- define "kubehook.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "kubehook.name" .) -}}
{{- end }}

{{- define "kubehook.selector" -}}
app.kubernetes.io/name: kubehook
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubehook.labels" -}}
{{ include "kubehook.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
