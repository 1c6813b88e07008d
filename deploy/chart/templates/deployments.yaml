{{- include "kubehook.refuseRenaming" . }}
{{- include "kubehook.refuseResharding" . }}
{{- $name := include "kubehook.name" . }}
{{- $count := int .Values.shards }}
{{- $admission := include "kubehook.admission" . | fromYaml }}
{{- $clientCA := $admission.clientCA | default dict }}
{{- $hasClientCA := or $clientCA.configMap $clientCA.secret }}
{{- range $shard := until $count }}
{{- $selector := printf "%s\nkubehook.io/shard: \"%d\"" (include "kubehook.selector" $) $shard }}
{{- $labels := printf "%s\nkubehook.io/shard: \"%d\"\nkubehook.io/shards: \"%d\"" (include "kubehook.labels" $) $shard $count }}
{{- $own := print $name (include "kubehook.shardSuffix" (list $shard $count)) }}
{{- with $.Values }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $own }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ .replicas }}
  # A new Pod is ready before an old one is asked to hand over.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- if $admission }}
  # The Service gets this long to add a new Pod before an old one stops.
  minReadySeconds: 5
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $labels) .podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml .podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kubehook.serviceAccount" $ }}
      enableServiceLinks: false
      # After SIGTERM, a leader finishes its calls, saves its checkpoint within 5 s, and releases its Lease.
      # Meanwhile, a host answers admission reviews for at most 10 s.
      terminationGracePeriodSeconds: 30
      securityContext: {{- toYaml .podSecurityContext | nindent 8 }}
      imagePullSecrets: {{- toYaml .imagePullSecrets | nindent 8 }}
      containers:
        - name: kubehook
          image: "{{ .image.repository }}{{ if .image.digest }}@{{ .image.digest }}{{ else }}:{{ .image.tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .image.pullPolicy }}
          args:
            - run
            - /etc/kubehook/plugins
            - --listen=:{{ int .port }}
            - {{ print "--log=" .log.level | quote }}
            - --log-format={{ .log.format }}
            # Below the volume's root, which anyone may write to.
            - --cache-dir=/var/cache/kubehook/own
            - --leader-elect
            - --lease={{ $.Release.Namespace }}/{{ $name }}
            {{- if gt $count 1 }}
            - --shard={{ $shard }}/{{ $count }}
            {{- end }}
            {{- if not (include "kubehook.hasCheckpoints" $) }}
            - --checkpoint=none
            {{- end }}
            {{- if .namespace }}
            - {{ print "--namespace=" .namespace | quote }}
            {{- end }}
            {{- if .reports }}
            - --reports
            - --reports-name={{ $name }}
            {{- end }}
            {{- if $admission }}
            - --admission-listen=:{{ int $admission.port }}
            - --admission-service={{ $.Release.Namespace }}/{{ $name }}-admission
            {{- end }}
            {{- if $hasClientCA }}
            - --admission-client-ca=/etc/kubehook/client-ca/ca.crt
            {{- end }}
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: KUBEHOOK_ADDR, value: "127.0.0.1:{{ int .port }}"}
            {{- if .plugins.pullSecret }}
            - {name: DOCKER_CONFIG, value: /etc/kubehook/docker}
            {{- end }}
            {{- with .env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ int .port }}}
            {{- if $admission }}
            - {name: admission, containerPort: {{ int $admission.port }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            {{- if $admission }}
            # This path ignores a plugin that failed to load, which must not take the other webhooks out of the Service.
            httpGet: {path: /readyz/admission, port: http}
            # The leader registers the webhooks 5 s after it is ready, and the Service must have it by then.
            periodSeconds: 2
            {{- else }}
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            {{- end }}
            timeoutSeconds: 5
          resources: {{- toYaml .resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: plugins, mountPath: /etc/kubehook/plugins, readOnly: true}
            - {name: cache, mountPath: /var/cache/kubehook}
            {{- if .plugins.pullSecret }}
            - {name: docker, mountPath: /etc/kubehook/docker, readOnly: true}
            {{- end }}
            {{- if $hasClientCA }}
            - {name: client-ca, mountPath: /etc/kubehook/client-ca, readOnly: true}
            {{- end }}
            {{- with .volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # No checksum restarts the Pods: the host reloads what changes here.
        - name: plugins
          projected:
            sources:
              {{- range prepend .plugins.configMaps (print $name "-settings") }}
              - configMap: {name: {{ quote . }}}
              {{- end }}
        - {name: cache, emptyDir: {}}
        {{- with .plugins.pullSecret }}
        - name: docker
          secret:
            secretName: {{ quote . }}
            items: [{key: .dockerconfigjson, path: config.json}]
        {{- end }}
        {{- if $hasClientCA }}
        - name: client-ca
          {{- if $clientCA.configMap }}
          configMap:
            name: {{ quote $clientCA.configMap }}
          {{- else }}
          secret:
            secretName: {{ quote $clientCA.secret }}
          {{- end }}
            items: [{key: {{ quote $clientCA.key }}, path: ca.crt}]
        {{- end }}
        {{- with .volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{- toYaml .nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .tolerations | nindent 8 }}
      {{- with .topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        {{- $constraint := deepCopy . }}
        {{- if not (hasKey . "labelSelector") }}
        {{- $_ := set $constraint "labelSelector" (dict "matchLabels" (fromYaml $selector)) }}
        {{- end }}
        - {{ toJson $constraint }}
        {{- end }}
      {{- end }}
      {{- if .affinity }}
      affinity: {{- toYaml .affinity | nindent 8 }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- $selector | nindent 20 }}
      {{- end }}
{{- if gt (int .replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $own }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  # One plugin that cannot load makes every Pod unready, which must not keep a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
