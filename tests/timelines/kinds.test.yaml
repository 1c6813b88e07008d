# What a test's own steps do to objects, which must be the same in memory and on a cluster.
plugin: ../../plugins/event-log/event-log
tests:
  - name: a custom resource has a generation and a status of its own
    settings:
      subscriptions: [{apiVersion: timelines.example.com/v1, kind: Gadget}]
      config: {object: true}
    objects:
      - {apiVersion: timelines.example.com/v1, kind: Gadget, metadata: {name: a}, spec: {size: 1}, status: {ready: false}}
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: gadgets.timelines.example.com}
        spec:
          group: timelines.example.com
          scope: Namespaced
          names: {kind: Gadget, plural: gadgets}
          versions:
            - name: v1
              served: true
              storage: true
              subresources: {status: {}}
              schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    steps:
      - patch: {apiVersion: timelines.example.com/v1, kind: Gadget, metadata: {name: a}, status: {ready: true}}
      - apply: {apiVersion: timelines.example.com/v1, kind: Gadget, metadata: {name: a}, spec: {colour: red}}
      - delete: Gadget/default/a
      - expect:
          output:
            - {event: add, object: {metadata: {generation: 1}, status: {ready: false}}}
            - {event: update, object: {metadata: {generation: 1}, status: {ready: true}}}
            - {event: update, object: {metadata: {generation: 2}, spec: {size: null, colour: red}, status: {ready: true}}}
            - {event: delete}
          absent: [Gadget.timelines.example.com/a]

  - name: a selector can speak of a namespace's name
    settings:
      subscriptions:
        - {apiVersion: v1, kind: Namespace, labelSelector: "kubernetes.io/metadata.name in (a, c)"}
        - {apiVersion: v1, kind: Service, fieldSelector: metadata.namespace=b}
        - {apiVersion: v1, kind: ConfigMap, namespaces: [c]}
    steps:
      - apply: {apiVersion: v1, kind: Service, metadata: {namespace: a, name: web}, spec: {ports: [{port: 80}]}}
      - apply: {apiVersion: v1, kind: Service, metadata: {namespace: b, name: web}, spec: {ports: [{port: 80}]}}
      - apply: {apiVersion: v1, kind: Namespace, metadata: {name: c}}
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: c, name: one}}
      - expect:
          output:
            - {kind: Namespace, name: a}
            - {kind: Service, namespace: b}
            - {kind: Namespace, name: c}
            - {kind: ConfigMap, namespace: c, name: one}

  - name: what is in a namespace goes with it
    settings:
      subscriptions: [{apiVersion: v1, kind: ConfigMap}]
    objects: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: old, name: one}}
    steps:
      - delete: Namespace/old
      - expect:
          output: [{event: add}, {event: delete}]
          absent: [Namespace/old]
