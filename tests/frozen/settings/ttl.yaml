# Put this beside ttl.wasm. It watches each kind that has list, watch and delete here.
allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: v1, kind: Pod, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: batch/v1, kind: Job, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: v1, kind: Namespace, verbs: [list, watch, delete], names: [preview-*]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
