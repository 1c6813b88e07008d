{{/* New shards are not ready until those of another count have stopped, and a rolling update would wait for that for ever. */}}
{{- define "kubehook.refuseResharding" -}}
{{- $deployments := (lookup "apps/v1" "Deployment" .Release.Namespace "").items | default list }}
{{- $pods := (lookup "v1" "Pod" .Release.Namespace "").items | default list }}
{{- range concat $deployments $pods }}
{{- $labels := .metadata.labels | default dict }}
{{- $shards := get $labels "kubehook.io/shards" }}
{{- $isOurs := and $shards (eq (get $labels "app.kubernetes.io/instance") $.Release.Name) }}
{{- $isStopped := or (eq (dig "spec" "replicas" 1 . | int) 0) (has (dig "status" "phase" "" .) (list "Failed" "Succeeded")) }}
{{- if and $isOurs (not $isStopped) (ne (int $shards) (int $.Values.shards)) (gt (int $.Values.replicas) 0) }}
{{- fail (printf "%s still runs as one of %s shards: upgrade with replicas=0, wait until the Pods have gone, and then set replicas again" .metadata.name $shards) }}
{{- end }}
{{- end }}
{{- end }}
