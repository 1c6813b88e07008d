{{/* Not empty if the hosts keep checkpoints. With --reuse-values, an older release has no `checkpoint` values. */}}
{{- define "kubehook.hasCheckpoints" -}}
{{- if dig "enabled" true (.Values.checkpoint | default dict) }}true{{ end -}}
{{- end }}

{{/* The name of the Secret that is a shard's head. The argument is (list ROOT INDEX). */}}
{{- define "kubehook.checkpointHead" -}}
{{- include "kubehook.name" (first .) }}-checkpoint{{ if gt (int (last .)) 0 }}-shard-{{ last . }}{{ end -}}
{{- end }}

{{/* How many shards have checkpoint Secrets. Former shards count for as long as their heads exist. */}}
{{- define "kubehook.checkpointShards" -}}
{{- $count := max .Values.shards (dig "keepShards" 0 (.Values.checkpoint | default dict)) | int }}
{{- range $shard := untilStep $count 1000 1 }}
{{- if eq $shard $count }}
{{- if lookup "v1" "Secret" $.Release.Namespace (include "kubehook.checkpointHead" (list $ $shard)) }}
{{- $count = add1 $count | int }}
{{- end }}
{{- end }}
{{- end }}
{{- $count }}
{{- end }}

{{/* Not empty if a Secret exists that this release did not create. The argument is (list ROOT NAME). */}}
{{- define "kubehook.isForeignSecret" -}}
{{- $root := first . }}
{{- with lookup "v1" "Secret" $root.Release.Namespace (last .) }}
{{- if ne (dig "metadata" "labels" "app.kubernetes.io/instance" "" .) $root.Release.Name }}true{{ end }}
{{- end }}
{{- end }}
