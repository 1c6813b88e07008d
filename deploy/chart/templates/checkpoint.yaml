{{- if include "kubehook.hasCheckpoints" . }}
{{- range $shard := until (include "kubehook.checkpointShards" . | int) }}
{{- $head := include "kubehook.checkpointHead" (list $ $shard) }}
{{- $secrets := list $head }}
{{- range until 48 }}
{{- $secrets = append $secrets (printf "%s-%d" $head (add1 .)) }}
{{- end }}

{{- /* Helm refuses to adopt the Secrets that `kubehook rbac` printed or a host created, so those are used as they are. */}}
{{- $hasForeignHead := include "kubehook.isForeignSecret" (list $ $head) }}
{{- range $secrets }}
{{- if not (and $hasForeignHead (include "kubehook.isForeignSecret" (list $ .))) }}
{{- /* A Secret has no `data` key, so an upgrade keeps what the hosts have written. */}}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "kubehook.labels" $ | nindent 4 }}
    app.kubernetes.io/component: checkpoint
    kubehook.io/shard: {{ quote $shard }}
type: kubehook.io/checkpoint
{{- end }}
{{- end }}

{{- if $.Values.rbac.create }}
{{- $name := printf "%s-checkpoint-shard-%d" (include "kubehook.name" $) $shard }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" $secrets "verbs" (list "get" "patch") }}
{{- $host := list $.Release.Namespace (include "kubehook.serviceAccount" $) }}
{{- include "kubehook.boundRole" (dict "root" $ "kind" "Role" "namespace" $.Release.Namespace "name" $name "rules" (list $rule) "account" $host) }}
{{- end }}
{{- end }}
{{- end }}
