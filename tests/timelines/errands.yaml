module: ../../target/wasm32-wasip2/plugin/examples/errands.wasm
config: {hook: "https://hooks.example.com/maps"}
allow:
  kubernetes:
    - {apiVersion: v1, kind: Secret, verbs: [create, patch, delete]}
    - {apiVersion: v1, kind: ConfigMap, verbs: [patch]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, verbs: [create]}
  http: ["https://hooks.example.com"]
  files:
    - {path: /in}
    - {path: /out, writable: true}
