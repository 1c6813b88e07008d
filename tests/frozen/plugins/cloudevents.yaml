# Put this beside cloudevents.wasm.
subscriptions:
  - {apiVersion: apps/v1, kind: Deployment, excludeNamespaces: [kube-*]}
config:
  sink: http://broker-ingress.knative-eventing.svc.cluster.local/default/default
  profile: knative
  mode: binary
allow:
  http: ["http://broker-ingress.knative-eventing.svc.cluster.local"]
