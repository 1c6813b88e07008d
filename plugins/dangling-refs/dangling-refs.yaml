# Put this beside dangling-refs.wasm. It needs no settings; a waiver accepts a reference that it cannot see through.
waivers:
  - rules: [selects-no-pod]
    labelSelector: operated-prometheus=true
    reason: an operator makes these Pods, so no manifest has their template

# References to Secrets are checked only with this grant, and only within its `namespaces` and `names`. The plugin reads
# only their metadata. RBAC has no such limit, so the host's user needs the right to list whole Secrets, which
# `kubehook rbac` then includes. Without that right the plugin does not load.
# allow:
#   kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch]}]

# Custom workloads to evaluate too, whose templates a Service can then select. The default is none.
# pod-security.yaml describes the keys and the grant.
# config:
#   extraKinds: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout}]

# The subscriptions are `services`, `configmaps`, `ingresses`, and the workloads that pod-security.yaml lists. Your own
# `subscriptions` may leave out `ingresses` and any workload.
