# Sends each change to a Deployment. Requires `config.sink`.
subscriptions:
  - {apiVersion: apps/v1, kind: Deployment, excludeNamespaces: [kube-*]}
