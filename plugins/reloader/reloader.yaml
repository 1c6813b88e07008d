# Put this beside reloader.wasm.
config:
  # Whether to roll every workload but those annotated reloader.kubehook.io/enabled: "false". The default is false.
  all: false
allow:
  kubernetes:
    - {apiVersion: apps/v1, kind: Deployment, verbs: [patch]}
    - {apiVersion: apps/v1, kind: StatefulSet, verbs: [patch]}
    - {apiVersion: apps/v1, kind: DaemonSet, verbs: [patch]}
    - {apiVersion: v1, kind: ConfigMap, verbs: [get]}
    - {apiVersion: v1, kind: Secret, verbs: [get, list, watch]}
    # Optional, for the Rolled Events.
    - {apiVersion: v1, kind: Event, verbs: [create]}

# The subscriptions are deployments, statefulsets, daemonsets, configmaps and secrets. To do without a kind and its
# grant, list fewer:
# subscriptions: [{name: deployments}, {name: configmaps}]
