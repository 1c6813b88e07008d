settings:
  subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps}]
  config: {}
objects:
  - &prices {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: prices}, data: {tea: "3"}}
tests:
  - name: each event is one line
    steps:
      - patch: &dearer {<<: *prices, data: {tea: "4"}}
      - resync
      - delete: ConfigMap/shop/prices
      - apply: *prices
      - expect:
          output:
            - {event: add, subscription: maps, apiVersion: v1, kind: ConfigMap, namespace: shop, name: prices, initial: true}
            - {event: update, uid: ..., resourceVersion: ..., oldResourceVersion: ..., merged: false}
            - {event: resync, cause: periodic, object: null, tag: null}
            - {event: delete, finalStateUnknown: false}
            - {event: add, initial: false}
          writes: []
          logs: []

  - name: a line can hold the object and a tag
    steps:
      - expect: {output: [{event: add}]}
      - configure: {config: {object: true, tag: audit}}
      - expect:
          output: [{event: resync, cause: reload, tag: audit, object: {data: {tea: "3"}}}]

  - name: a Secret's values are masked
    settings:
      subscriptions: [{apiVersion: v1, kind: Secret}]
      config: {object: true}
      allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch]}]}
    steps:
      - apply: {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: till}, stringData: {code: "1234"}}
      - expect: {output: [{object: {data: {code: "***"}, stringData: null}}]}

  - name: an unknown key in its config keeps the running version
    steps:
      - configure: {config: {objekt: true}}
      - patch: *dearer
      - expect:
          failures: [{handler: load, message: objekt, permanent: true}]
          output: [{event: add}, {event: update}]

  - name: a reload resyncs, and a restart repeats each object as an initial add
    steps:
      - reload
      - restart
      - expect:
          output: [{event: add}, {event: resync, cause: reload}, {event: add, initial: true}]

  - name: a delete that the watch missed has an unknown final state
    steps:
      - dropWatch
      - delete: ConfigMap/shop/prices
      - expect: {output: [{event: add}]}
      - restoreWatch
      - expect: {output: [{event: delete, finalStateUnknown: true}]}

  - name: a resync period brings each object again
    settings:
      subscriptions: [{apiVersion: v1, kind: ConfigMap, resync: 1h}]
    steps:
      - advance: 2h30m
      - expect:
          output: [{event: add}, {event: resync, cause: periodic}, {event: resync, cause: periodic}]

  - name: an update that a relist finds says that it is merged
    steps:
      - dropWatch
      - patch: *dearer
      - patch: {<<: *prices, data: {tea: "5"}}
      - restoreWatch
      - expect: {output: [{event: add}, {event: update, merged: true}]}

  - name: with a finalizer, a deletion is logged before the object goes
    settings:
      subscriptions: [{apiVersion: v1, kind: ConfigMap, finalizer: true}]
      allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [patch]}]}
    steps:
      - delete: ConfigMap/shop/prices
      - expect:
          output: [{event: add}, ..., {event: finalize, name: prices}, {event: delete}]
          absent: [ConfigMap/shop/prices]
