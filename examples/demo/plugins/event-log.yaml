subscriptions:
  - {apiVersion: v1, kind: ConfigMap, namespaces: [shop]}
config:
  tag: before
