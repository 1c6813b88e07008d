# Each step and each expectation, on a plugin that does as its ConfigMaps say.
tests:
  - name: a write shows in writes, objects, logs and metrics
    objects: manifests
    steps:
      - expect:
          writes:
            - {verb: apply, object: Secret/shop/prices, body: {stringData: {tea: "3"}}}
            - {verb: create, object: Event/shop/prices-*, body: {reason: Copied}}
          objects:
            - apiVersion: v1
              kind: Secret
              metadata: {namespace: shop, name: prices, labels: null, ownerReferences: [{name: prices, uid: ...}]}
              data: {tea: Mw==}
              stringData: {tea: "3"}
          logs: [copied prices]
          metrics: [{name: copies_total, labels: {namespace: shop}, value: 1}]
          output: []
          requests: []
      - resync
      - expect:
          writes: [apply Secret/shop/prices, ...]
          logs: [{level: debug}, {level: info, message: copied}]
          anyOrder: true

  - name: an object goes with its owner
    steps:
      - apply: manifests/copied.yaml
      - apply:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            namespace: shop
            name: child
            ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: prices}]
      - delete: ConfigMap/shop/prices
      - expect:
          absent: [Secret/shop/prices, ConfigMap/shop/child]

  - name: a write that fails is retried when its backoff is over
    objects: manifests
    steps:
      - failNextWrite: conflict
      - expect:
          failures: [{handler: add, object: ConfigMap/shop/prices, permanent: false}]
          writes: [{verb: apply, error: conflict}]
          absent: [Secret/shop/prices]
      - advance: 1s
      - expect:
          writes: [apply Secret/shop/prices, create Event/shop/prices-*]

  - name: a request gets the reply that the test gives
    settings:
      configFrom: {hook: {env: HOOK}}
    env: {HOOK: "https://hooks.example.com/from-env"}
    steps:
      - reply: {url: from-env, body: {ok: true}}
      - apply: &posted {apiVersion: v1, kind: ConfigMap, metadata: {name: news, annotations: {do: post}}}
      - expect:
          requests:
            - {method: POST, url: "https://hooks.example.com/from-env", headers: {X-Map: news}, body: {name: news}}
          output: [{ok: true}]

  - name: a reply can be an error, a broken connection or late
    steps:
      - reply: {status: 503, times: 2}
      - reply: {error: connection reset}
      - reply: {delay: 1m}
      - reply: {body: at last}
      - apply: *posted
      - advance: 1m
      - expect:
          failures: ["503", "503", connection reset, {handler: add}]
          requests: [..., POST https://hooks.example.com/maps]
          output: [at last]

  - name: granted folders are scratch folders
    files: {/in/seed: grow}
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: plant, annotations: {do: file}}}
      - expect:
          files: {/out/plant: grow!, /out/weed: null}

  - name: the plugin's own clock and its sleep are virtual
    date: 2001-09-09T01:46:40Z
    steps:
      - advance: 1h
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: bed, annotations: {do: nap}}}
      - expect:
          output: [woke at 1000003605]

  - name: a timer that is due at the end of an advance has fired
    settings:
      config: {cron: 0 9 * * *}
    steps:
      - advance: 7h59m59s
      - expect: {output: []}
      - advance: 1s
      - expect: {output: [tick at 1893484800]}
      - advance: 365d
      - expect: {output: [tick at 1893571200, ..., tick at 1925020800]}

  - name: a deletion that began while the host was down is finalized
    settings:
      subscriptions: [{name: configmaps, finalizer: true}]
    objects: {apiVersion: v1, kind: ConfigMap, metadata: {name: lease}}
    steps:
      - stop
      - delete: ConfigMap/lease
      - expect:
          objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: lease, deletionTimestamp: ...}}]
      - start
      - expect:
          output: [finalized lease]
          absent: [ConfigMap/lease]
          writes: []

  - name: a load that fails can be expected, and can recover
    settings:
      configMaps: [{namespace: ops, name: rules}]
    steps:
      - expect:
          failures: [{handler: load, message: ops/rules, permanent: true}]
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: rules}, data: {a: b}}
      - expect: {output: [[{a: b}]]}
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: rules}, data: {a: null, c: d}}
      - expect: {output: [[{a: null, c: d}]]}

  - name: a failure for good can be expected
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: lost, annotations: {do: give-up}}}
      - expect:
          failures: [{message: no use, permanent: true}]

  - name: a dry run writes nothing
    settings: {dryRun: true}
    objects: manifests
    steps:
      - expect:
          output: [{$contains: would apply Secret shop/prices}, ...]
          writes: []
          absent: [Secret/shop/prices]

  - name: a post gets its answer, and one that fails is not repeated
    settings:
      inbound: {token: {env: TOKEN}, maxBody: 20}
    env: {TOKEN: open}
    steps:
      - post: {headers: {X-From: here}, body: {a: 1}}
      - post: {query: retry}
      - post: {body: more than twenty bytes of it}
      - expect:
          responses:
            - {status: 202, headers: {X-Cluster: "https://kubernetes.default.svc"}, body: {headers: {x-from: here}, body: {a: 1}}}
            - {status: 503}
            - larger than the limit of 20 bytes
          failures: [{handler: request, message: come back later, permanent: true}]
          output: ["asked ", asked retry]

  - name: posts past the rate are refused until time has passed
    settings:
      inbound: {token: {env: TOKEN}, rate: 2}
    env: {TOKEN: open}
    steps:
      - post: {}
      - post: {}
      - post: {}
      - advance: 500ms
      - post: {}
      - post: {}
      - expect:
          responses: [{status: 202}, {status: 202}, {status: 429, headers: {retry-after: "1"}}, {status: 202}, {status: 429}]
