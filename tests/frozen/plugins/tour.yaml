module: rust/dist/tour.wasm   # or that of any other language
config: {hook: "https://hooks.example.com/tour"}
allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [get, list, patch]}
    - {apiVersion: v1, kind: Secret, verbs: [create, patch, delete]}
    - {apiVersion: v1, kind: ServiceAccount, verbs: [list, watch]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
  http: ["https://hooks.example.com"]
