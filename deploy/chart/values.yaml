# Replaces `kubehook` in the label app.kubernetes.io/name, and in the full name RELEASE-kubehook.
# Set both overrides at the first install only. `helm upgrade` refuses a new full name, which would delete the checkpoints.
nameOverride: ""
# Replaces the full name, with which every object's name starts.
fullnameOverride: ""

image:
  # No image is published: run `make image`, push the result, and name it here.
  repository: kubehook
  # The default is the chart's appVersion.
  tag: ""
  # Such as sha256:…, in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For each shard. One leads, and the others stand by. With more than one, the shard has a PodDisruptionBudget.
replicas: 2
# Each is a Deployment with a Lease of its own. To change it, first set replicas to 0.
shards: 1

checkpoint:
  # Whether the hosts save their progress, in 49 Secrets for each shard. Turning it off deletes those Secrets.
  # The hosts may only get and patch them by name, so the chart creates them empty.
  enabled: true
  # Renders the Secrets of at least this many shards. After `shards` shrinks, `helm upgrade` keeps the former shards'
  # Secrets by itself. With a tool that only renders the chart, set this to the former number for a day.
  keepShards: 0

admission:
  # Whether the hosts answer admission reviews, for the plugins whose settings have `admission`. It needs `shards: 1`.
  # Turning it off removes the webhooks. While it is off, the chart refuses a plugin that has `admission`, but a tool
  # that only renders the chart cannot check `plugins.configMaps` for that.
  # The chart adds a Service and an empty Secret called FULLNAME-admission, and two empty webhook configurations called
  # FULLNAME.NAMESPACE. The hosts fill the Secret and the configurations, and may only get and patch them.
  enabled: false
  # The Pods' port, which the API server must be able to reach. The Service's port is 443.
  port: 9443
  # Answers only callers with a client certificate from this authority. Name a ConfigMap or a Secret, and its PEM key.
  # A host reads it when it starts.
  clientCA:
    configMap: ""
    secret: ""
    key: ca.crt

plugins:
  # Shipped plugins to run with the chart's settings and RBAC rules, which are in files/settings and files/roles.
  # `settings` below is merged over those settings. It may have admission, allow.files, allow.http, config, configFrom,
  # configMaps, dryRun, http, limits, namespaceLocal, overrides, shard and waivers. Some plugins require a key there:
  #   allowed-registries  config.registries
  #   cloudevents         config.sink
  #   defaults            config, and also the value admission.enabled
  #   mirror              config.from
  #   notify              config.url
  # The origin of a sink or a url is granted for you. To keep the URL in a Secret, set configFrom and allow.http.
  enable: []
  # Shipped plugins to run with only your own `settings` and `rbac.roles`.
  shipped: []
  # By plugin, its settings as text or as a map. Unless it is shipped, its module is an oci://…@sha256:…
  # that `module` names, or a file of one of the ConfigMaps below.
  settings: {}
  # ConfigMaps of yours, whose keys are NAME.wasm and NAME.yaml. No key may be in two of them.
  configMaps: []
  # An image pull Secret, of the type kubernetes.io/dockerconfigjson, for oci:// modules. The module cache is an
  # emptyDir, so each new Pod needs the registry.
  pullSecret: ""

rbac:
  # Whether to make any roles and bindings, those for the Leases, the checkpoints and admission included.
  # Without them, apply what `kubehook rbac PLUGINS --lease NAMESPACE/FULLNAME --service-account …` prints. Its Secrets for
  # checkpoints are used as they are, and Helm never deletes them. If you apply the objects of its --admission before you
  # install, pass Helm --take-ownership, so that an uninstall removes the webhooks.
  create: true
  # What `kubehook rbac PLUGINS` prints, for the plugins that are not in `plugins.enable`. The chart renames the roles
  # after the release, and binds them. It skips the objects for checkpoints and admission, since it has its own.
  roles: ""

serviceAccount:
  create: true
  # The default is the release's full name.
  name: ""
  annotations: {}

# Confines the plugins to one namespace. For `rbac.roles`, pass `kubehook rbac` the same with --namespace.
namespace: ""
# Keeps findings as policy reports. The cluster needs the CRDs of openreports.io or wgpolicyk8s.io.
# For `rbac.roles`, pass `kubehook rbac` --reports too.
reports: false
log:
  level: info
  format: json
# Of /healthz, /readyz and /metrics. /status answers there only inside the Pod. A headless Service has it as the
# port `http`, for scraping.
port: 8080
# More flags for `kubehook run`. The chart has no Service for --inbound-listen, since one would also reach standbys.
extraArgs: []
# For `configFrom`, and proxies.
env: []
# For granted folders, and certificates.
volumes: []
volumeMounts: []

# The limit holds 100,000 Pods, with room to compile a Python or JavaScript plugin. README.md says how to size it.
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
# A constraint with no labelSelector gets one that selects the Pods of its shard.
topologySpreadConstraints:
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]

networkPolicy:
  # Closes every port of the Pods but `port` and `admission.port`.
  enabled: false
  # The peers that may reach `port`, as in a NetworkPolicy's `from`. Empty means any. Probes work either way.
  metricsFrom: []
  # The peers that may reach `admission.port`. Empty means any, since the API server is usually not a Pod that a selector
  # could match. If the list leaves out the API server, the webhooks fail.
  admissionFrom: []
  # More ingress rules, such as one for --inbound-listen.
  extraIngress: []
  # Egress rules, to which the chart adds DNS. Empty means that egress is not restricted. The rules must cover the
  # API server, the registries of oci:// modules, and each origin in a plugin's allow.http.
  egress: []

# Needs the Prometheus Operator's CRDs, as prometheusRule does.
serviceMonitor:
  enabled: false
  # The labels by which your Prometheus selects it, such as `release: kube-prometheus-stack`.
  labels: {}
  # Durations such as 30s. The defaults are Prometheus's.
  interval: ""
  scrapeTimeout: ""
  relabelings: []
  metricRelabelings: []

# The alerts of files/alerts.yaml.
prometheusRule:
  enabled: false
  # The labels by which your Prometheus selects it.
  labels: {}
  # PromQL label matchers for this release's series, such as job="hooks". The default fits the ServiceMonitor.
  selector: ""
  # Labels to set on every alert, for routing.
  alertLabels: {}
  # The names of alerts to leave out.
  disabled: []

# A ConfigMap with files/dashboard.json, for Grafana's sidecar. The dashboard covers every release, so enable it in one.
dashboard:
  enabled: false
  # The default is the release's namespace.
  namespace: ""
  # The labels that the sidecar looks for. Empty means `grafana_dashboard: "1"`.
  labels: {}
  annotations: {}
