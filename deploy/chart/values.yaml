image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: kubehook
  # The default is the chart's appVersion.
  tag: ""
  # Such as sha256:…, in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For each shard. One leads, and the others stand by.
replicas: 2
# Each is a Deployment with a Lease of its own. To change it, first set replicas to 0.
shards: 1

checkpoint:
  # Whether the hosts save their progress, in 49 Secrets for each shard. Turning it off deletes those Secrets.
  enabled: true
  # Renders the Secrets of at least this many shards. After `shards` shrinks, `helm upgrade` keeps the former shards'
  # Secrets by itself. With a tool that only renders the chart, set this to the former number for a day.
  keepShards: 0

admission:
  # Whether the hosts answer admission reviews, for the plugins whose settings have `admission`. It needs `shards: 1`.
  # Turning it off removes the webhooks.
  enabled: false
  # The Pods' port, which the API server must be able to reach. The Service's port is 443.
  port: 9443
  # Answers only callers with a client certificate from this authority. Name a ConfigMap or a Secret, and its PEM key.
  clientCA:
    configMap: ""
    secret: ""
    key: ca.crt

plugins:
  # The names of plugins that are in the image, such as pod-security.
  shipped: []
  # By plugin, its settings as text or as a map. Unless it is shipped, its module is an oci://…@sha256:…
  # that `module` names, or a file of one of the ConfigMaps below.
  settings: {}
  # ConfigMaps of yours, whose keys are NAME.wasm and NAME.yaml. No key may be in two of them.
  configMaps: []
  # An image pull Secret, of the type kubernetes.io/dockerconfigjson, for oci:// modules.
  pullSecret: ""

rbac:
  # Whether to make any roles and bindings, those for the Leases, the checkpoints and admission included.
  create: true
  # What `kubehook rbac PLUGINS` prints. The chart renames the roles after the release, and binds them.
  roles: ""

serviceAccount:
  create: true
  # The default is the release's full name.
  name: ""
  annotations: {}

# Confines the plugins to one namespace. Pass `kubehook rbac` the same with --namespace.
namespace: ""
# Keeps findings as policy reports. Pass `kubehook rbac` --reports too.
reports: false
log:
  level: info
  format: json
# Of /healthz, /readyz and /metrics. /status answers there only inside the Pod.
port: 8080
# More flags for `kubehook run`.
extraArgs: []
# For `configFrom`, and proxies.
env: []
# For granted folders, and certificates.
volumes: []
volumeMounts: []

# The limit holds 100,000 Pods, with room to compile a Python or JavaScript plugin. docs/install.md says how to size it.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# The default prefers another node for each replica of a shard.
affinity: {}
