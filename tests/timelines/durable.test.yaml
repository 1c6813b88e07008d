# What a plugin sees after a restart, a crash and a failover.
objects:
  - &tea {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: tea, labels: {sold: "yes"}}, data: {price: "1"}}
tests:
  - name: an unchanged object is an initial add again
    steps:
      - apply: &cake {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: cake}, data: {price: "5"}}
      - expect: {output: [&again {event: add, name: tea, initial: true}, &new {event: add, name: cake, initial: false}]}
      - restart
      - expect: &both {anyOrder: true, output: [*again, {event: add, name: cake, initial: true}]}
      - failover
      - expect: *both

  - name: a changed object is an initial add, and then an update from the remembered version
    steps:
      - stop
      - expect: &first {output: [*again]}
      - patch: &dearer {<<: *tea, data: {price: "2"}}
      - start
      - expect: &changed
          output:
            - {event: add, initial: true, merged: false, data: {price: "2"}}
            - {event: update, oldData: {price: "1"}, data: {price: "2"}}
      - restart
      - expect: *first

  - name: a new object is an add that is not initial
    steps:
      - stop
      - expect: *first
      - apply: *cake
      - start
      - expect: {anyOrder: true, output: [*again, *new]}

  - name: an object that has gone is a delete, once
    steps:
      - stop
      - expect: *first
      - delete: ConfigMap/shop/tea
      - start
      - expect: {output: [&gone {event: delete, name: tea, reason: deleted, partial: false, data: {price: "1"}}]}
      - restart
      - expect: {output: []}

  - name: a recreated object is a delete, and then an add that is not initial
    steps:
      - stop
      - expect: *first
      - delete: ConfigMap/shop/tea
      - apply: *dearer
      - start
      - expect: &recreated {output: [*gone, {event: add, name: tea, initial: false, data: {price: "2"}}]}

  - name: an object that came and went is its add and its delete
    steps:
      - delete: ConfigMap/shop/tea
      - stop
      - expect: {output: [*again, *gone]}
      - apply: *cake
      - delete: ConfigMap/shop/cake
      - start
      - expect: &passed {output: [*new, {event: delete, name: cake, finalStateUnknown: false, data: {price: "5"}}]}

  - name: an object outside changed settings gets nothing, and is not finalized
    settings: &in-shop
      subscriptions: [{name: configmaps, namespaces: [shop], finalizer: true}]
      allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [patch]}]}
    objects: [&flask {apiVersion: v1, kind: ConfigMap, metadata: {namespace: lab, name: flask}}]
    steps:
      - stop
      - expect: {output: [*again, ...]}
      - configure: {subscriptions: [{name: configmaps, namespaces: [lab], finalizer: true}]}
      - start
      - expect:
          objects: &held
            - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: tea, finalizers: [{$contains: durable}]}}
          output: [&covered {event: add, name: flask, initial: true}, {event: update, name: flask}]

  - name: a typo in the namespaces of a running plugin finalizes no live object
    settings: *in-shop
    steps:
      - expect: {output: [*again, ...]}
      - configure: {subscriptions: [{name: configmaps, namespaces: [shpo], finalizer: true}]}
      - advance: 10m
      - expect:
          objects: *held
          output: [{event: delete, name: tea, reason: unsubscribed}]

  - name: undoing a typo in the settings within a day loses nothing
    steps:
      - stop
      - expect: *first
      - configure: &typo {subscriptions: [{name: configmaps, namespaces: [shpo]}]}
      - start
      - delete: ConfigMap/shop/tea
      - advance: 23h
      - stop
      - expect: {output: []}
      - configure: &undone {subscriptions: [{name: configmaps}]}
      - start
      - expect: {output: [*gone]}

  - name: the record of an object outside the settings expires after a day
    steps:
      - stop
      - expect: *first
      - configure: *typo
      - start
      - delete: ConfigMap/shop/tea
      - advance: 26h
      - stop
      - compact
      - configure: *undone
      - start
      - expect: {output: []}

  - name: an object that changed settings newly cover is an initial add
    settings: {subscriptions: [{name: configmaps, namespaces: [shop]}]}
    objects: [*flask]
    steps:
      - stop
      - expect: *first
      - configure: {subscriptions: [{name: configmaps, namespaces: [shop, lab]}]}
      - start
      - expect: {anyOrder: true, output: [*again, *covered]}

  - name: an object that lost its label while the host was down is unselected
    settings: {subscriptions: [{name: configmaps, labelSelector: sold}]}
    steps:
      - stop
      - patch: {<<: *tea, metadata: {namespace: shop, name: tea, labels: {sold: null}}}
      - start
      - expect: {output: [*again, {event: delete, name: tea, reason: unselected}]}

  - name: a Secret is remembered without its data
    settings:
      subscriptions: [{name: configmaps, events: []}, {apiVersion: v1, kind: Secret}]
      allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch]}]}
    objects: [{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: till}, stringData: {code: "1234"}}]
    steps:
      - stop
      - delete: Secret/shop/till
      - compact
      - start
      - expect:
          output: [{event: add, partial: false, data: {code: ...}}, {event: delete, name: till, partial: true, data: null}]

  # Compaction

  - name: after a compaction a delete has the remembered object, and what came and went is lost
    steps:
      - stop
      - expect: *first
      - patch: *dearer
      - delete: ConfigMap/shop/tea
      - apply: *cake
      - delete: ConfigMap/shop/cake
      - compact
      - start
      - expect: {output: [{<<: *gone, finalStateUnknown: true}]}

  - name: after a compaction a changed object and a recreated one are still found
    steps:
      - stop
      - expect: *first
      - patch: *dearer
      - compact
      - start
      - expect: *changed
      - patch: *tea
      - stop
      - expect: {output: [{event: update}]}
      - delete: ConfigMap/shop/tea
      - apply: *dearer
      - compact
      - start
      - expect: *recreated

  - name: a compaction does not disturb a host that runs
    steps:
      - compact
      - delete: ConfigMap/shop/tea
      - expect: {output: [*again, {<<: *gone, finalStateUnknown: false}]}

  - name: a host that starts while the watch is dropped compares its checkpoint with a list
    steps:
      - dropWatch
      - delete: ConfigMap/shop/tea
      - restart
      - expect: {output: [*again, {<<: *gone, finalStateUnknown: true}]}

  # Crashes

  - name: a call from the last second before a crash repeats, with its id
    steps:
      - advance: 2s
      - delete: ConfigMap/shop/tea
      - expect: {output: [*again, &identified {<<: *gone, id: 9a292b13-89f4-8292-bfd9-d861f3cc6152}]}
      - crash
      - start
      - expect: {output: [*identified]}

  - name: an earlier call does not repeat after a crash
    steps:
      - delete: ConfigMap/shop/tea
      - advance: 2s
      - crash
      - start
      - expect: {output: [*again, *gone]}

  - name: an object that was added just before a crash gets its delete
    steps:
      - delete: ConfigMap/shop/tea
      - advance: 2s
      - apply: *cake
      - crash
      - expect: {output: [*again, *gone, *new]}
      - delete: ConfigMap/shop/cake
      - start
      - expect: *passed

  - name: an event that was waiting for a retry is delivered after a restart
    steps:
      - configure: {config: {failing: true}}
      - delete: ConfigMap/shop/tea
      - stop
      - expect: {output: [*again], failures: [not now]}
      - configure: {config: {}}
      - compact
      - start
      - expect: {output: [*gone]}

  - name: durable state outlives a restart and a failover, and a crash loses its last second
    steps:
      - restart
      - failover
      - advance: 2s
      - patch: *dearer
      - expect: {output: [{calls: 1}, {calls: 2}, {calls: 3}, {event: update, calls: 4}]}
      - crash
      - start
      - expect: {output: [{event: add, calls: 4}, {event: update, calls: 5}]}

  # Failovers

  - name: a standby calls nothing until it takes over, and then delivers what the leader missed
    steps:
      - stop
      - expect: *first
      - patch: *dearer
      - expect: {output: []}
      - failover
      - expect: *changed

  - name: a standby delivers what came and went after its leader crashed
    steps:
      - delete: ConfigMap/shop/tea
      - advance: 2s
      - crash
      - expect: {output: [*again, *gone]}
      - apply: *cake
      - delete: ConfigMap/shop/cake
      - advance: 15s
      - failover
      - expect: *passed
