objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: platform, labels: {team: platform}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {team: web}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other}}

tests:
  - name: a source is copied to the namespaces that match, without its own metadata
    objects:
      - &source
        apiVersion: v1
        kind: ConfigMap
        metadata: {namespace: platform, name: ca, labels: {owner: ops}, annotations: {mirror.kubehook.io/to: team}}
        data: {pem: one, old: x}
        binaryData: {der: AAE=}
    steps:
      - expect:
          writes: [create ConfigMap/web/ca]
          objects:
            - apiVersion: v1
              kind: ConfigMap
              metadata:
                namespace: web
                name: ca
                labels: {owner: null, app.kubernetes.io/managed-by: kubehook-mirror}
                annotations: {mirror.kubehook.io/from: platform/ca, mirror.kubehook.io/to: null}
              data: {pem: one, old: x}
              binaryData: {der: AAE=}
          metrics: [{name: writes_total, labels: {kind: ConfigMap, action: create}, value: 1}]

  - name: a namespace gets a copy when it is created or starts to match, and loses it when it stops
    objects: [*source]
    steps:
      - expect: &copied {writes: [create ConfigMap/web/ca]}
      - apply: {apiVersion: v1, kind: Namespace, metadata: {name: late, labels: {team: late}}}
      - expect: {writes: [create ConfigMap/late/ca]}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: other, labels: {team: other}}}
      - expect: {writes: [create ConfigMap/other/ca]}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {team: null}}}
      - expect: {writes: [delete ConfigMap/web/ca]}

  - name: changed and removed keys reach the copy, and changed labels cause no write
    objects: [*source]
    steps:
      - expect: *copied
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: platform, name: ca, labels: {owner: dev}}}
      - expect: {writes: []}
      - patch: &change
          {apiVersion: v1, kind: ConfigMap, metadata: {namespace: platform, name: ca}, data: {pem: two, old: null}}
      - expect: &changed
          writes: [patch ConfigMap/web/ca]
          objects:
            - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: web, name: ca}, data: {pem: two, old: null}}

  - name: a copy that is edited or deleted is put back
    objects: [*source]
    steps:
      - expect: *copied
      - patch: &edit
          {apiVersion: v1, kind: ConfigMap, metadata: {namespace: web, name: ca}, data: {pem: mine, extra: x}}
      - expect: &repaired
          writes: [patch ConfigMap/web/ca]
          objects:
            - &intact
              {apiVersion: v1, kind: ConfigMap, metadata: {namespace: web, name: ca}, data: {pem: one, extra: null}}
      - delete: ConfigMap/web/ca
      - expect: {writes: [create ConfigMap/web/ca], objects: [*intact]}

  - name: a copy that was edited and made immutable is replaced
    objects: [*source]
    steps:
      - expect: *copied
      - patch: {<<: *edit, immutable: true}
      - expect:
          writes: [&admitted {verb: create, error: conflict}, delete ConfigMap/web/ca, create ConfigMap/web/ca]
          objects: [{<<: *intact, immutable: null}]

  - name: an immutable copy stays while its replacement would be refused
    objects: [*source]
    steps:
      - expect: *copied
      - failNextWrite: forbidden
      - patch: {<<: *edit, immutable: true}
      - expect: {writes: [], failures: [...], objects: [{<<: *edit, immutable: true}]}

  - name: a system namespace gets a copy only when the selector names it
    objects:
      - {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {team: system}}}
      - *source
    steps:
      - expect: *copied
      - patch:
          <<: *source
          metadata:
            namespace: platform
            name: ca
            annotations: {mirror.kubehook.io/to: "kubernetes.io/metadata.name in (kube-system,web)"}
      - expect: {writes: [create ConfigMap/kube-system/ca]}

  - name: it does not load without `from`
    steps:
      - configure: {config: {}}
      - expect: {failures: [{handler: load, message: "as in: config: {from: [platform]}", permanent: true}]}

  - name: a new selector moves the copies, and without the annotation they go
    objects: [*source]
    steps:
      - expect: *copied
      - patch:
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: platform, name: ca, annotations: {mirror.kubehook.io/to: "!team"}}
      - expect: {writes: [create ConfigMap/other/ca, delete ConfigMap/web/ca], anyOrder: true}
      - patch:
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: platform, name: ca, annotations: {mirror.kubehook.io/to: null}}
      - expect: {writes: [delete ConfigMap/other/ca]}

  - name: the copies go with their source
    objects: [*source]
    steps:
      - expect: *copied
      - delete: ConfigMap/platform/ca
      - expect: &removed {writes: [delete ConfigMap/web/ca], absent: [ConfigMap/web/ca]}

  - name: a restart or a reload writes nothing, and new namespaces are still filled
    objects: [*source]
    steps:
      - expect: *copied
      - restart
      - reload
      - expect: {writes: []}
      - apply: {apiVersion: v1, kind: Namespace, metadata: {name: late, labels: {team: late}}}
      - expect: {writes: [create ConfigMap/late/ca]}

  - name: what happened while the host was down is caught up with
    objects: [*source]
    steps:
      - expect: *copied
      - stop
      - patch: *edit
      - start
      - expect: *repaired
      - stop
      - patch: *change
      - start
      - expect: *changed
      - stop
      - delete: ConfigMap/platform/ca
      - start
      - expect: *removed

  - name: a match that ended while the host was down takes its copy along
    objects: [*source]
    steps:
      - expect: *copied
      - stop
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {team: null}}}
      - start
      - expect: *removed

  - name: an object that is not a copy is never touched, and the copy comes once it is gone
    objects:
      - *source
      - &own {apiVersion: v1, kind: ConfigMap, metadata: {namespace: web, name: ca}, data: {pem: mine}}
    steps:
      - patch: *change
      - expect:
          writes: [{verb: create, body: {type: Warning, reason: NotMirrored, involvedObject: {name: ca}}}]
          logs: [{level: warn, message: ConfigMap web/ca exists and is not a copy of platform/ca}]
          objects: [*own]
      - delete: ConfigMap/web/ca
      - expect: *copied

  - name: a copy that loses its annotation outlives the source
    objects: [*source]
    steps:
      - expect: *copied
      - patch:
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: web, name: ca, annotations: {mirror.kubehook.io/from: null}}
      - expect: {writes: [{body: {reason: NotMirrored}}]}
      - delete: ConfigMap/platform/ca
      - expect: {writes: [], objects: [*intact]}

  - name: a clone of a copy under another name is not cleaned up
    objects:
      - &clone
        apiVersion: v1
        kind: ConfigMap
        metadata: {namespace: web, name: backup, annotations: {mirror.kubehook.io/from: platform/ca}}
    steps:
      - expect: {writes: [], objects: [*clone]}

  - name: claiming to be a copy gets nothing in a namespace that does not match
    objects: [*source]
    steps:
      - expect: *copied
      - apply:
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: other, name: ca, annotations: {mirror.kubehook.io/from: platform/ca}}
      - expect: {writes: [delete ConfigMap/other/ca]}

  - name: of two sources with one name the first keeps the place, and the second follows it
    settings: {config: {from: [platform, other]}}
    objects: [*source]
    steps:
      - expect: *copied
      - apply:
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: other, name: ca, annotations: {mirror.kubehook.io/to: team=web}}
          data: {pem: rival}
      - expect: {writes: [create Event/other/ca-*], objects: [*intact]}
      - delete: ConfigMap/platform/ca
      - expect:
          writes: [delete ConfigMap/web/ca, create ConfigMap/web/ca]
          objects: [{<<: *own, data: {pem: rival}}]

  - name: a malformed or empty selector is reported, and the copies stay
    objects: [*source]
    steps:
      - expect: *copied
      - patch:
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: platform, name: ca, annotations: {mirror.kubehook.io/to: team in (web}}
      - expect:
          failures: [{message: bad mirror.kubehook.io/to, permanent: true}]
          writes: [create Event/platform/ca-*]
      - patch:
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: platform, name: ca, annotations: {mirror.kubehook.io/to: ""}}
      - expect:
          failures: [&empty {message: mirror.kubehook.io/to is empty, permanent: true}]
          writes: [create Event/platform/ca-*]
      - restart
      - expect: {failures: [*empty], writes: [create Event/platform/ca-*], objects: [*intact]}

  - name: the selector for every namespace
    objects:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {namespace: platform, name: ca, annotations: {mirror.kubehook.io/to: kubernetes.io/metadata.name}}
    steps:
      - expect: {writes: [create ConfigMap/other/ca, create ConfigMap/web/ca], anyOrder: true}

  - name: a Secret keeps its type, and is replaced when that changes
    objects:
      - &secret
        apiVersion: v1
        kind: Secret
        metadata: {namespace: platform, name: login, annotations: {mirror.kubehook.io/to: team}}
        type: kubernetes.io/basic-auth
        stringData: {password: one, username: ""}
    steps:
      - expect:
          writes: [create Secret/web/login]
          objects: [{<<: *secret, metadata: {namespace: web, name: login}}]
      - stop
      - delete: Secret/platform/login
      - apply: {<<: *secret, type: Opaque}
      - start
      - expect:
          writes: [*admitted, delete Secret/web/login, create Secret/web/login]
          objects: [{<<: *secret, metadata: {namespace: web, name: login}, type: Opaque}]

  - name: the copy of an immutable source follows its replacement in place
    objects: [{<<: *source, immutable: true}]
    steps:
      - expect: {writes: [create ConfigMap/web/ca], objects: [{<<: *intact, immutable: null}]}
      - stop
      - delete: ConfigMap/platform/ca
      - apply: {<<: *source, immutable: true, data: {pem: two}}
      - start
      - expect: *changed

  - name: a bootstrap token is never copied
    objects: [{<<: *secret, type: bootstrap.kubernetes.io/token}]
    steps:
      - expect:
          failures: [{message: of type bootstrap.kubernetes.io/token is never copied, permanent: true}]
          writes: [create Event/platform/login-*]

  - name: a source outside `from` is refused, and its copies are left alone
    settings: {config: {from: [plat*]}}
    objects: [*source]
    steps:
      - expect: *copied
      - configure: {config: {from: [other]}}
      - expect:
          failures: [{message: its namespace is not in the plugin's `from`, permanent: true}]
          writes: [create Event/platform/ca-*]
      - apply: {apiVersion: v1, kind: Namespace, metadata: {name: late, labels: {team: late}}}
      - delete: ConfigMap/platform/ca
      - expect: {writes: [], objects: [*intact]}

  - name: a source that only left the subscription keeps its copies
    objects: [*source]
    steps:
      - expect: *copied
      - configure:
          subscriptions: [{name: configmaps, excludeNamespaces: [platform]}, {name: namespaces}]
      - expect: {writes: [], objects: [*intact]}

  - name: it works without Secrets, and keeps out of a namespace that is not subscribed
    settings:
      subscriptions: [{name: configmaps}, {name: namespaces, labelSelector: team != late}]
      allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [get, create, patch, delete]}]}
    objects:
      - *source
      - *secret
      - {apiVersion: v1, kind: Namespace, metadata: {name: late, labels: {team: late}}}
    steps:
      - expect: {writes: [create ConfigMap/web/ca], logs: []}

  - name: it does not load if it may watch Secrets and not write them
    steps:
      - configure:
          allow:
            kubernetes:
              - {apiVersion: v1, kind: ConfigMap, verbs: [get, create, patch, delete]}
              - {apiVersion: v1, kind: Secret, verbs: [list, watch]}
      - expect:
          failures: [{handler: load, message: "kind: Secret, verbs: [get, create, patch, delete]", permanent: true}]

  - name: a namespace that refuses one copy holds up no other, and is retried
    objects:
      - *source
      - *secret
      - {apiVersion: v1, kind: Namespace, metadata: {name: api, labels: {team: api}}}
    steps:
      - failNextWrite: forbidden
      - expect:
          failures: [{object: Namespace/api, permanent: false}]
          writes: [create Secret/api/login, create ConfigMap/web/ca, create Secret/web/login]
          anyOrder: true
      - advance: 1s
      - expect: {writes: [create ConfigMap/api/ca]}

  - name: nothing is put back into a namespace that is being deleted
    objects: [*source]
    memoryOnly: a bare API server does not empty namespaces
    steps:
      - expect: *copied
      - delete: Namespace/web
      - expect: {writes: [], absent: [ConfigMap/web/ca]}

  - name: a source that is newer than the cache is not copied until the cache has it
    objects: [*source]
    steps:
      - expect: *copied
      - dropWatch
      - patch: *change
      - reload
      - expect: {writes: []}
      - restoreWatch
      - advance: 1m
      - expect: *changed

  # Past a burst of five, each of these writes waits a second for the one before, so the calls overlap.

  - name: namespaces are filled side by side
    memoryOnly: the order of its writes rests on the clock
    settings: &slow {limits: {writes: 1}}
    objects:
      - *source
      - *secret
      - &api {apiVersion: v1, kind: Namespace, metadata: {name: api, labels: {team: api}}}
      - &db {apiVersion: v1, kind: Namespace, metadata: {name: db, labels: {team: db}}}
    steps:
      - expect: {writes: [{verb: create}, ...]}
      - apply:
          - &early {apiVersion: v1, kind: Namespace, metadata: {name: early, labels: {team: early}}}
          - &late {apiVersion: v1, kind: Namespace, metadata: {name: late, labels: {team: late}}}
      - expect:
          writes:
            - create ConfigMap/early/ca
            - create ConfigMap/late/ca
            - create Secret/early/login
            - create Secret/late/login

  - name: two sources that come together make one copy in each namespace
    memoryOnly: its writes wait for the clock
    settings: {<<: *slow, config: {from: [platform, other]}}
    objects: [*secret, *api, *db, *early, *late]
    steps:
      - expect: {writes: [{verb: create}, ...]}
      - apply:
          - <<: *source
            metadata: {namespace: platform, name: ca, annotations: &two {mirror.kubehook.io/to: "team in (api,db)"}}
          - {<<: *source, metadata: {namespace: other, name: ca, annotations: *two}}
      - expect:
          anyOrder: true
          writes: [create ConfigMap/api/ca, create ConfigMap/db/ca, &reported {body: {reason: NotMirrored}}, *reported]

  - name: a namespace that comes with a change of the source gets one copy, with the new data
    memoryOnly: its writes wait for the clock
    settings: *slow
    objects: [*source, *secret, *api, *db]
    steps:
      - expect: {writes: [{verb: create}, ...]}
      - apply: [*late, {<<: *source, data: {pem: two}}]
      - expect:
          anyOrder: true
          writes:
            - create ConfigMap/late/ca
            - create Secret/late/login
            - patch ConfigMap/api/ca
            - patch ConfigMap/db/ca
            - patch ConfigMap/web/ca
          objects: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: late, name: ca}, data: {pem: two}}]
