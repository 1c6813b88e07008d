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
  object: false
  tag: audit
