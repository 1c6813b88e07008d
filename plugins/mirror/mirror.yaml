# Put this beside mirror.wasm.
allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [get, create, patch, delete]}
    - {apiVersion: v1, kind: Secret, verbs: [get, list, watch, create, patch, delete]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
# The namespaces whose objects may be copied.
config: {from: [platform]}
