objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: {mode: a}}
  - {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: token}, stringData: {token: a}}

tests:
  - name: first sight records a baseline, and each change of data rolls once
    objects:
      - &web
        apiVersion: apps/v1
        kind: Deployment
        metadata: &enabled {namespace: shop, name: web, annotations: {reloader.kubehook.io/enabled: "true"}}
        spec:
          selector: &selector {matchLabels: {app: web}}
          template:
            metadata: &labels {labels: {app: web}}
            spec:
              containers: [{name: app, image: app, envFrom: [{configMapRef: {name: settings}}]}]
              volumes: [{name: scratch, emptyDir: {}}, {name: token, secret: {secretName: token}}]
    steps:
      - expect: &recorded
          writes: [{verb: patch, object: Deployment/shop/web, body: {spec: null}}]
      - patch: &change {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: {mode: b}}
      - expect:
          writes:
            - &first-roll
              verb: patch
              object: Deployment/shop/web
              body: {spec: {template: {metadata: {annotations: {reloader.kubehook.io/rolls: "1"}}}}}
            - {verb: create, body: {reason: Rolled, message: the data of ConfigMap/settings changed}}
      - patch: &rotate {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: token}, stringData: {token: b}}
      - expect:
          writes:
            - {body: {spec: {template: {metadata: {annotations: {reloader.kubehook.io/rolls: "2"}}}}}}
            - {verb: create, body: {reason: Rolled, message: the data of Secret/token changed}}
          metrics: [{name: rolls_total, labels: {kind: Deployment}, value: 2}]

  - name: the digest of a ConfigMap is the one that deployed workloads carry
    objects: [*web]
    steps:
      - expect:
          objects:
            - apiVersion: apps/v1
              kind: Deployment
              metadata:
                namespace: shop
                name: web
                # The start of the SHA-256 of ["",{"mode":"a"},{}]
                annotations: {reloader.kubehook.io/baseline: {ConfigMap/settings: "fa36b220efa1dc71"}}

  - name: labels, a resync, a reload and a restart roll nothing
    objects: [*web]
    steps:
      - expect: *recorded
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings, labels: {a: b}}}
      - patch: {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: token, annotations: {a: b}}}
      - resync
      - reload
      - restart
      - expect: {writes: []}

  - name: changes while the host was down are one roll
    objects: [*web]
    steps:
      - expect: *recorded
      - stop
      - patch: *change
      - patch: *rotate
      - start
      - expect:
          writes: [*first-roll, {body: {message: the data of ConfigMap/settings and Secret/token changed}}]

  - name: every way to name a ConfigMap or Secret counts, in every kind of workload
    objects:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: *enabled
        spec:
          selector: *selector
          template:
            metadata: *labels
            spec:
              containers: [{name: app, image: app, envFrom: [{secretRef: {name: token}}]}]
              volumes: [{name: settings, configMap: {name: settings}}]
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: *enabled
        spec:
          selector: *selector
          template:
            metadata: *labels
            spec:
              containers: [{name: app, image: app}]
              volumes: [{name: both, projected: {sources: [{configMap: {name: settings}}, {secret: {name: token}}]}}]
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata: *enabled
        spec:
          selector: *selector
          template:
            metadata: *labels
            spec:
              containers: [{name: app, image: app}]
              initContainers:
                - name: prepare
                  image: app
                  env:
                    - {name: PLAIN, value: text}
                    - {name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode}}}
                    - {name: TOKEN, valueFrom: {secretKeyRef: {name: token, key: token}}}
    steps:
      - patch: *change
      - patch: *rotate
      - expect:
          objects:
            - &twice
              apiVersion: apps/v1
              kind: Deployment
              metadata: *enabled
              spec: {template: {metadata: {annotations: {reloader.kubehook.io/rolls: "2"}}}}
            - {<<: *twice, kind: StatefulSet}
            - {<<: *twice, kind: DaemonSet}

  - name: binary data counts
    objects: [*web]
    steps:
      - expect: *recorded
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, binaryData: {logo: AAE=}}
      - expect: &rolled {writes: [*first-roll, create Event/shop/web-*]}

  - name: the same name in another namespace or kind rolls nothing
    objects:
      - *web
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: other, name: settings}, data: {mode: a}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: token}, data: {mode: a}}
    steps:
      - expect: *recorded
      - patch: {<<: *change, metadata: {namespace: other, name: settings}}
      - patch: {<<: *change, metadata: {namespace: shop, name: token}}
      - expect: {writes: []}

  - name: a workload that has not opted in is left alone, unless `all` is set
    objects:
      - {<<: *web, metadata: {namespace: shop, name: web}}
      - {<<: *web, metadata: {namespace: shop, name: pinned, annotations: {reloader.kubehook.io/enabled: "false"}}}
    steps:
      - patch: *rotate
      - expect: {writes: []}
      - configure: {config: {all: true}}
      - expect: *recorded
      - patch: *change
      - expect: *rolled

  - name: an annotation that is neither true nor false is reported
    objects: [{<<: *web, metadata: {namespace: shop, name: web, annotations: {reloader.kubehook.io/enabled: always}}}]
    steps:
      - expect:
          failures: [{message: 'must be "true" or "false", not "always"', permanent: true}]
          writes: []

  - name: a ConfigMap that is deleted rolls nothing, until it is back with other data
    objects: [*web]
    steps:
      - expect: *recorded
      - delete: ConfigMap/shop/settings
      - restart
      - apply: {<<: *change, data: {mode: a}}
      - delete: ConfigMap/shop/settings
      - expect: {writes: []}
      - apply: *change
      - expect: *rolled

  - name: a Secret's digest depends on its UID
    objects: [*web]
    steps:
      - expect: *recorded
      - delete: Secret/shop/token
      - apply: {<<: *rotate, stringData: {token: a}}
      - expect: *rolled

  - name: a reference that is added, and an input that arrives late, are only recorded
    objects: [*web]
    steps:
      - expect: *recorded
      - patch:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {namespace: shop, name: web}
          spec: {template: {spec: {volumes: [{name: late, configMap: {name: late}}]}}}
      - expect: *recorded
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: late}, data: {mode: a}}
      - expect: *recorded
      - patch: *rotate
      - expect: {writes: []}
      - patch: {<<: *change, metadata: {namespace: shop, name: late}}
      - expect: *rolled

  - name: an optional input that appears rolls, and one that a baseline does not name yet is only recorded
    objects:
      - <<: *web
        metadata:
          namespace: shop
          name: web
          annotations: {reloader.kubehook.io/enabled: "true", reloader.kubehook.io/baseline: "{}"}
        spec:
          selector: *selector
          template:
            metadata: *labels
            spec:
              containers: [{name: app, image: app, envFrom: [{secretRef: {name: token, optional: true}}]}]
              volumes: [{name: late, configMap: {name: late, optional: true}}]
    steps:
      - expect: *recorded
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: late}, data: {mode: a}}
      - expect: *rolled

  - name: a workload that loses its annotations gets its last roll back, and rolls for a change meanwhile
    objects: [*web]
    steps:
      - patch: *change
      - expect: {writes: [..., *first-roll, ...]}
      - patch: &strip
          apiVersion: apps/v1
          kind: Deployment
          metadata: {namespace: shop, name: web, annotations: {reloader.kubehook.io/baseline: null}}
          spec: {template: {metadata: {annotations: null}}}
      - expect: {writes: [*first-roll]}
      - stop
      - patch: *strip
      - patch: *rotate
      - start
      - expect: {objects: [*twice]}

  - name: a reference that can be no object's name does not hide the others
    objects:
      - <<: *web
        spec:
          selector: *selector
          template:
            metadata: *labels
            spec:
              containers: [{name: app, image: app, envFrom: [{configMapRef: {name: settings}}]}]
              volumes: [{name: token, secret: {secretName: ../other/token}}]
    steps:
      - expect: *recorded
      - patch: *change
      - expect: *rolled

  - name: a baseline that cannot be read starts again without a roll
    objects: [*web]
    steps:
      - expect: *recorded
      - patch:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {namespace: shop, name: web, annotations: {reloader.kubehook.io/baseline: garbage}}
      - expect: {<<: *recorded, logs: [{level: warn, message: reloader.kubehook.io/baseline cannot be read}]}

  - name: a change of status does not get in the way of a roll
    objects: [*web]
    steps:
      - expect: *recorded
      - patch: {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}, status: {replicas: 1}}
      - patch: *change
      - expect: *rolled

  - name: a patch that loses a race is repeated, and rolls once
    objects: [*web]
    steps:
      - expect: *recorded
      - failNextWrite: conflict
      - patch: *change
      - expect: {failures: [{object: Deployment/shop/web, permanent: false}], writes: []}
      - advance: 1m
      - expect: *rolled

  - name: it works with Deployments and ConfigMaps alone
    settings:
      subscriptions: [{name: deployments}, {name: configmaps}]
      allow:
        kubernetes:
          - {apiVersion: apps/v1, kind: Deployment, verbs: [patch]}
          - {apiVersion: v1, kind: ConfigMap, verbs: [get]}
    objects: [*web]
    steps:
      - expect: *recorded
      - patch: *rotate
      - patch: *change
      - expect: {writes: [*first-roll]}
