# A policy whose findings would go stale if the host gave it only what it asks for.
settings:
  module: ../../target/wasm32-wasip2/plugin/examples/add_only.wasm
  allow:
    kubernetes: [{apiVersion: v1, kind: Service, verbs: [get]}]
tests:
  - name: its add handler evaluates a change and a reload
    objects: &map {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {service: web}}
    steps:
      - patch: {<<: *map, data: {service: api}}
      - expect: {findings: [{message: no Service api}]}
      - reload
      - expect: {findings: [{message: no Service api}]}

  - name: a finding that rests on a live read is checked again every five minutes
    objects: *map
    steps:
      - apply: {apiVersion: v1, kind: Service, metadata: {name: web}}
      - advance: 4m
      - expect: {findings: [{message: no Service web}]}
      - advance: 1m
      - expect: {findings: []}
      - delete: Service/web
      - advance: 5m
      - expect: {findings: [{message: no Service web}]}
