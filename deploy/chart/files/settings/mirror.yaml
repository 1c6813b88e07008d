# Copies annotated ConfigMaps and Secrets to other namespaces. Requires `config.from`.
allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [get, create, patch, delete]}
    - {apiVersion: v1, kind: Secret, verbs: [get, list, watch, create, patch, delete]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
