# Put this beside cloudevents.wasm.
# The objects to send. The default is every ConfigMap.
subscriptions:
  - {apiVersion: apps/v1, kind: Deployment, excludeNamespaces: [kube-*]}
config:
  # Required. The receiver's URL. Its origin must be in `allow.http`.
  sink: http://broker-ingress.knative-eventing.svc.cluster.local/default/default
  # `knative` (the default) or `ocm`: whose types and extensions the events have.
  profile: knative
  # `binary` (the default) puts the attributes in `ce-` headers, percent-encoded. `structured` sends one JSON document.
  # The CloudEvents SDK for Go does not percent-decode headers. Use `structured` with such a receiver if names can hold
  # a space, a quote or a character beyond ASCII, as the names of Roles can.
  mode: binary

  # `object` (the default) sends all that the subscription caches. `reference` sends only `apiVersion`, `kind`,
  # `namespace` and `name`, as Knative's ApiServerSource does by default.
  # data: object

  # Whether to send an add for every existing object at each start. The default is true for `ocm`, and otherwise false.
  # initial: false

  # The `source` attribute. The default is the API server's URL. That leaves out port 443, which Knative includes, so
  # set this key if a Trigger filters on it.
  # source: https://10.96.0.1:443

  # More HTTP headers. The default is none. Give a secret one through `configFrom`, at `/headers/authorization`.
  # headers: {x-cluster: production}
allow:
  http: ["http://broker-ingress.knative-eventing.svc.cluster.local"]
