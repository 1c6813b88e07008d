module: rust/dist/tour.wasm   # or that of any other language
config: {hook: "https://hooks.example.com/tour"}
# Most tests want only ConfigMaps, one call at a time. Without these two lines, the manifest decides.
subscriptions: [{name: maps}]
limits: {concurrency: 1}
allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [get, list, patch]}
    - {apiVersion: v1, kind: Secret, verbs: [create, patch, delete]}
    - {apiVersion: v1, kind: ServiceAccount, verbs: [list, watch]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
    - {apiVersion: apps/v1, kind: Deployment, verbs: [patch, delete]}
    - {apiVersion: apps/v1, kind: Deployment, subresource: status, verbs: [patch]}
    - {apiVersion: apps/v1, kind: Deployment, subresource: scale, verbs: [get, patch]}
    - {apiVersion: v1, kind: Pod, subresource: log, verbs: [get]}
    - {apiVersion: v1, kind: Pod, subresource: eviction, verbs: [create]}
    - {apiVersion: v1, kind: ServiceAccount, subresource: token, verbs: [create]}
    - {apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, verbs: [create]}
    - {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, subresource: approval, verbs: [update]}
  http: ["https://hooks.example.com"]
