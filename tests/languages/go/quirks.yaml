allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [patch, delete]}
    - {apiVersion: v1, kind: Pod, subresource: status, verbs: [patch]}
    - {apiVersion: v1, kind: Pod, subresource: log, verbs: [get]}
    - {apiVersion: v1, kind: Pod, subresource: eviction, verbs: [create]}
    - {apiVersion: v1, kind: ServiceAccount, subresource: token, verbs: [create]}
    - {apiVersion: v1, kind: LimitRange, verbs: [patch]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
  http: ["https://hooks.example.com"]
