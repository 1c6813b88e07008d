# A subscription with a `namespaceSelector`, while Namespaces change and the host restarts.
plugin: durable
settings:
  subscriptions: [{name: configmaps, namespaceSelector: watched=yes}]
objects:
  - &shop {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {watched: "yes"}}}
  - &tea {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: tea}, data: {price: "1"}}
  - &flask {apiVersion: v1, kind: ConfigMap, metadata: {namespace: lab, name: flask}}
tests:
  - name: objects arrive and leave with their Namespace's labels, and are not finalized
    settings: &finalizing
      subscriptions: [{name: configmaps, namespaceSelector: {matchLabels: {watched: "yes"}}, finalizer: true}]
      allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [patch]}]}
    steps:
      - expect: &first-with-finalizer {output: [&initial {event: add, name: tea, initial: true}, {event: update}]}
      - patch: &watch-lab {<<: *shop, metadata: {name: lab, labels: {watched: "yes"}}}
      - expect: {output: [&flask-added {event: add, name: flask, initial: false}, {event: update}]}
      - patch: &leave-shop {<<: *shop, metadata: {name: shop, labels: {watched: "no"}}}
      - expect: {output: [&left {event: delete, name: tea, reason: unsubscribed}]}
      - delete: ConfigMap/shop/tea
      - expect: {output: [], objects: [{<<: *tea, metadata: {namespace: shop, name: tea, finalizers: [...]}}]}
      - patch: *shop
      - expect: {output: [&finalized {event: finalize, name: tea}, &deleted {event: delete, name: tea, reason: deleted}]}

  - name: a namespace that matches again shows what happened meanwhile
    objects: &cake {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: cake}}
    steps:
      - patch: *leave-shop
      - expect: {anyOrder: true, output: [*initial, {event: add}, *left, {event: delete, reason: unsubscribed}]}
      - delete: ConfigMap/shop/cake
      - patch: {<<: *tea, data: {price: "2"}}
      - expect: {output: []}
      - patch: *shop
      - expect: {output: [{event: add, name: cake}, {event: delete, name: cake, reason: deleted}, *initial, {event: update}]}

  - name: deleting a namespace gives the real deletes of its objects
    memoryOnly: a cluster takes seconds to delete a namespace
    settings: *finalizing
    steps:
      - expect: *first-with-finalizer
      - delete: Namespace/shop
      - delete: Namespace/lab
      - expect: {output: [*finalized, *deleted], absent: [Namespace/shop]}

  - name: the deletes are real even if the Namespace is seen to go first
    steps:
      - dropWatch
      - delete: Namespace/shop
      - restoreWatch
      - expect: {output: [*initial, *deleted]}

  - name: a relabel while the host is down destroys nothing, and a newly matching namespace arrives
    settings: *finalizing
    steps:
      - stop
      - expect: *first-with-finalizer
      - patch: *leave-shop
      - delete: ConfigMap/shop/tea
      - patch: *watch-lab
      - start
      - expect: {output: [*flask-added, {event: update, name: flask}]}
      - patch: *shop
      - expect: {output: [*finalized, *deleted]}

  - name: a namespace that is deleted while the host is down gives its deletes
    memoryOnly: a cluster takes seconds to delete a namespace
    steps:
      - stop
      - expect: &first {output: [*initial]}
      - delete: Namespace/shop
      - delete: Namespace/lab
      - start
      - expect: {output: [*deleted]}
      - restart
      - expect: {output: []}

  - name: those deletes need no history
    steps:
      - stop
      - expect: *first
      - delete: Namespace/shop
      - compact
      - failover
      - expect: {output: [{<<: *deleted, finalStateUnknown: true}]}

  - name: a namespace that came and went while the host was down gives its events, if it matched
    memoryOnly: a cluster takes seconds to delete a namespace
    steps:
      - stop
      - expect: *first
      - apply: [{<<: *shop, metadata: {name: fair, labels: {watched: "yes"}}}, {<<: *tea, metadata: {namespace: fair, name: stall}}]
      - apply: {<<: *tea, metadata: {namespace: other, name: unseen}}
      - delete: Namespace/fair
      - delete: Namespace/other
      - start
      - expect: {output: [{event: add, name: stall, initial: false}, {event: delete, name: stall, reason: deleted}, *initial]}

  - name: a namespace that stopped matching and then went, while the host was down, gives nothing
    memoryOnly: a cluster takes seconds to delete a namespace
    steps:
      - stop
      - expect: *first
      - patch: *leave-shop
      - delete: Namespace/shop
      - start
      - expect: {output: []}

  - name: what a wider selector adds after a restart is initial, and what is new is not
    memoryOnly: the tests above restart on a cluster
    steps:
      - stop
      - expect: *first
      - configure: {subscriptions: [{name: configmaps}]}
      - apply: *cake
      - start
      - expect:
          anyOrder: true
          output: [*initial, {event: add, name: flask, initial: true}, {event: add, name: cake, initial: false}]
