# Put this beside ttl.wasm. The plugin has no `config`. It watches each kind that has list, watch and delete here,
# within the rule's namespaces and names, and looks for newly installed kinds once a minute.
allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: v1, kind: Pod, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: batch/v1, kind: Job, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: v1, kind: Namespace, verbs: [list, watch, delete], names: [preview-*]}
    # Optional, for the InvalidTTL Events.
    - {apiVersion: v1, kind: Event, verbs: [create]}
    # A wildcard covers every kind but Secrets, which need a rule of their own, and Events, which expire by themselves.
    # - {apiVersion: "*", kind: "*", verbs: [list, watch, delete], namespaces: [sandbox]}
