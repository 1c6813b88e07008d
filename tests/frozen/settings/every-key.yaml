module: event-log.wasm
subscriptions:
  - apiVersion: v1
    kind: ConfigMap
    name: maps
    namespaces: [team-*]
    excludeNamespaces: [team-sandbox]
    labelSelector: app in (web, api), !legacy
    fieldSelector: metadata.name=settings
    resync: 10m
    changes: [/data]
    events: [add, update, delete, resync]
    keep: [/data]
  - {apiVersion: v1, kind: Secret, metadataOnly: true}
config: {tag: audit}
configFrom:
  token: {secret: {namespace: ops, name: hooks, key: token}}
  /sink/region: {env: REGION}
configMaps:
  - {namespace: ops, name: rules, optional: true}
allow:
  kubernetes:
    - {apiVersion: v1, kind: Secret, verbs: [list, watch], namespaces: [team-a]}
  http: ["https://hooks.example.com"]
  files:
    - {path: /etc/hooks, as: /rules}
serviceAccount: ops/audit
dryRun: false
http: {timeout: 5s}
limits: {memory: 128Mi, timeout: 10s, queue: 10000, writes: 200}
