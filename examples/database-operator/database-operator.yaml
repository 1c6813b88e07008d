module: dist/database-operator.wasm
config: {api: "https://databases.example.com/v1"}
allow:
  kubernetes:
    - {apiVersion: example.com/v1, kind: Database, verbs: [patch]}   # for the finalizer
    - {apiVersion: example.com/v1, kind: Database, subresource: status, verbs: [patch]}
    - {apiVersion: v1, kind: Secret, verbs: [list, watch, create]}
    - {apiVersion: v1, kind: Service, verbs: [create, patch]}
    - {apiVersion: apps/v1, kind: StatefulSet, verbs: [create, patch]}
    - {apiVersion: v1, kind: Event, verbs: [create]}   # shows failures in `kubectl describe`
  http: ["https://databases.example.com"]
