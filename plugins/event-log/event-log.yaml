# Put this beside event-log.wasm. Without it, the plugin logs every ConfigMap.
subscriptions:
  - apiVersion: apps/v1
    kind: Deployment
    excludeNamespaces: [kube-*]
    changes: [/spec]
  - apiVersion: v1
    kind: Namespace
    metadataOnly: true
config:
  # Whether each line holds the whole object, with a Secret's values masked. The default is false.
  # A line with `partial: true` has only the fields that the host knows.
  object: false
  # A value to copy to each line, to tell several instances apart. The default is none.
  tag: audit
