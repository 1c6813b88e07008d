tests:
  - name: "`after` counts from creation, to the second"
    objects:
      - &scratch
        apiVersion: v1
        kind: ConfigMap
        metadata: {namespace: shop, name: scratch, annotations: {ttl.kubehook.io/after: 2h30m}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: plain}}
    steps:
      - advance: 2h29m59s
      - expect: {writes: []}
      - advance: 1s
      - expect:
          writes: [delete ConfigMap/shop/scratch]
          logs: [its time was up at 2030-01-01T02:30:00Z]
          metrics: [{name: deleted_total, labels: {kind: ConfigMap}, value: 1}]

  - name: "`at` respects its offset, and counts instead of `after`"
    objects:
      - <<: *scratch
        metadata:
          namespace: shop
          name: scratch
          annotations: {ttl.kubehook.io/at: "2030-01-01T05:00:00+02:00", ttl.kubehook.io/after: 1m}
    steps:
      - advance: 2h59m
      - expect: {writes: []}
      - advance: 1m
      - expect: &deleted {writes: [delete ConfigMap/shop/scratch], absent: [ConfigMap/shop/scratch]}

  - name: a time in the past is acted on at once, and one in the future is not
    objects: [*scratch]
    steps:
      - expect: {writes: []}
      - patch: &overdue
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: shop, name: scratch, annotations: &past {ttl.kubehook.io/at: "2020-01-01T00:00:00Z"}}
      - expect: *deleted

  - name: an object can be given more time, or all the time
    objects: [*scratch]
    steps:
      - advance: 2h
      - patch: &extend
          {<<: *scratch, metadata: {namespace: shop, name: scratch, annotations: {ttl.kubehook.io/after: 5h}}}
      - advance: 2h
      - patch: {<<: *scratch, metadata: {namespace: shop, name: scratch, annotations: {ttl.kubehook.io/after: null}}}
      - advance: 2h
      - expect: {writes: []}

  - name: an extension that the watch has not brought yet still holds
    objects: [*scratch]
    steps:
      - advance: 2h29m
      - dropWatch
      - patch: *extend
      - advance: 2m
      - expect: {writes: [{verb: delete, error: conflict}]}
      - restoreWatch
      - advance: 2h28m
      - expect: {writes: []}
      - advance: 1m
      - expect: *deleted

  - name: an object that is created again has a new lifetime
    objects: [*scratch]
    steps:
      - advance: 2h
      - delete: ConfigMap/shop/scratch
      - apply: *scratch
      - advance: 2h
      - expect: {writes: []}
      - advance: 30m
      - expect: *deleted

  - name: a reload and a restart neither lose nor restart the count
    objects: [*scratch]
    steps:
      - advance: 1h
      - restart
      - advance: 1h
      - reload
      - advance: 29m
      - expect: {writes: []}
      - advance: 1m
      - expect: *deleted

  - name: a time that passed while the host was down is acted on at the start
    objects: [*scratch]
    steps:
      - expect: {writes: []}
      - stop
      - advance: 3h
      - start
      - expect: *deleted

  - name: a value that cannot be read deletes nothing, and is reported once
    objects:
      - {<<: *scratch, metadata: {namespace: shop, name: scratch, annotations: {ttl.kubehook.io/after: "10"}}}
    steps:
      - expect:
          failures: [{message: 'must be a duration, such as 90s, 1h30m or 7d, not "10"', permanent: true}]
          writes: [&warned {verb: create, body: {type: Warning, reason: InvalidTTL}}]
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: scratch}, data: {a: b}}
      - expect: {writes: []}
      - patch: {<<: *scratch, metadata: {namespace: shop, name: scratch, annotations: {ttl.kubehook.io/after: 99999y}}}
      - expect: {failures: [{message: is too long, permanent: true}], writes: [*warned]}
      - patch:
          <<: *scratch
          metadata: {namespace: shop, name: scratch, annotations: {ttl.kubehook.io/at: "2020-01-01T00:00:00"}}
      - expect: {failures: [{message: must be a time with an offset, permanent: true}], writes: [*warned]}
      - patch: *overdue
      - expect: *deleted

  - name: an object that waits for a finalizer is deleted only once
    objects:
      - <<: *scratch
        metadata: {namespace: shop, name: scratch, annotations: *past, finalizers: [example.com/hold]}
    steps:
      - resync
      - expect: {writes: [delete ConfigMap/shop/scratch]}
      - patch: {<<: *scratch, metadata: {namespace: shop, name: scratch, finalizers: null}}
      - expect: {writes: [], absent: [ConfigMap/shop/scratch]}

  - name: only the kinds, namespaces and names of the grant are touched
    objects:
      - {apiVersion: v1, kind: Namespace, metadata: {name: preview-1, annotations: *past}}
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: *past}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-extras, name: scratch, annotations: *past}}
      - &secret {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: scratch, annotations: *past}}
    steps:
      - expect: {writes: [delete Namespace/preview-1], logs: [its time was up]}

  - name: a wider grant brings a kind in, and a narrower one takes it out
    objects: [*secret]
    steps:
      - expect: {writes: []}
      - configure: {allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch, delete]}]}}
      - expect: {writes: [delete Secret/shop/scratch]}
      - apply: *overdue
      - expect: {writes: [], logs: []}

  - name: a kind that is installed later is found, and Secrets are not among all kinds
    settings:
      allow: {kubernetes: [{apiVersion: "*", kind: "*", verbs: [list, watch, delete], namespaces: [shop]}]}
    objects: [*secret]
    steps:
      - apply:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: widgets.example.com}
          spec:
            group: example.com
            scope: Namespaced
            names: {kind: Widget, plural: widgets}
            versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
      - apply: {apiVersion: example.com/v1, kind: Widget, metadata: {namespace: shop, name: old, annotations: *past}}
      - advance: 1m
      - expect: {writes: [delete Widget/shop/old]}

  - name: an annotation that a controller may have copied does not count, and one from a template does
    settings:
      allow: {kubernetes: [{apiVersion: "*", kind: "*", verbs: [list, watch, delete], namespaces: [shop]}]}
    objects:
      - {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}}
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: &owned
          namespace: shop
          name: web-1
          annotations: {ttl.kubehook.io/after: 1h}
          ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
      - {apiVersion: v1, kind: Pod, metadata: *owned}
    steps:
      - advance: 3h
      - expect: {writes: [delete Pod/shop/web-1]}

  - name: a grant without `delete` is pointed out
    settings: {allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [list, watch]}]}}
    objects: [*overdue]
    steps:
      - expect: {writes: [], logs: [{level: warn, message: it watches nothing yet}]}

  - name: a delete that fails is retried
    objects: [*overdue]
    steps:
      - failNextWrite: unavailable
      - expect: {failures: [{object: ConfigMap/shop/scratch, permanent: false}], writes: []}
      - advance: 1s
      - expect: *deleted
