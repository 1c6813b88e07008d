# Put this beside mirror.wasm.
allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [get, create, patch, delete]}
    - {apiVersion: v1, kind: Secret, verbs: [get, list, watch, create, patch, delete]}
    # Optional, for the NotMirrored Events.
    - {apiVersion: v1, kind: Event, verbs: [create]}
# `from` is required. It lists the namespaces whose objects may be copied, as names or patterns. The plugin leaves
# alone the copies of objects in other namespaces.
config: {from: [platform]}

# To leave Secrets out, and write nothing to the namespace `payroll`, drop the grant on Secrets and add:
# subscriptions:
#   - {name: configmaps}
#   - {name: namespaces, labelSelector: "kubernetes.io/metadata.name != payroll"}
