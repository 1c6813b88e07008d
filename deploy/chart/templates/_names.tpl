{{- define "kubehook.appName" -}}
{{- .Values.nameOverride | default "kubehook" -}}
{{- end }}

{{/* The release's full name. It is short enough for the suffixes of shards, Leases and reports. */}}
{{- define "kubehook.name" -}}
{{- $app := include "kubehook.appName" . }}
{{- $derived := ternary .Release.Name (printf "%s-%s" .Release.Name $app) (contains $app .Release.Name) }}
{{- .Values.fullnameOverride | default $derived | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* What follows the name for one shard. The argument is (list INDEX COUNT). */}}
{{- define "kubehook.shardSuffix" -}}
{{- if gt (int (index . 1)) 1 }}-{{ index . 0 }}-of-{{ index . 1 }}{{ end -}}
{{- end }}

{{- define "kubehook.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "kubehook.name" .) -}}
{{- end }}

{{- define "kubehook.selector" -}}
app.kubernetes.io/name: {{ include "kubehook.appName" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubehook.labels" -}}
{{ include "kubehook.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The release's labels, and some of the user's. The argument is (list ROOT LABELS). */}}
{{- define "kubehook.labelsWith" -}}
{{- merge (include "kubehook.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}
