# The conformance suite. The tour passes it unchanged in every language:
#
#   kubehook test examples/tour/tour.test.yaml --module examples/tour/python/dist/tour.wasm
tests:
  - name: all four events, with the old and the new object
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: prices, annotations: {note: before}}}
    steps:
      - expect:
          output: [{event: add, subscription: maps, name: prices, note: before, initial: true, attempt: 1, calls: 1}]
          logs: [{level: info, message: synced}]
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: prices, annotations: {note: after}}}
      - resync
      - delete: ConfigMap/shop/prices
      - apply: &plain {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: plain}}
      - expect:
          output:
            - {event: update, oldNote: before, oldPartial: false, note: after, merged: false, reason: null}
            - {event: resync, note: after, cause: periodic}
            - {event: delete, note: after, partial: false, finalStateUnknown: false, stillExists: false, reason: deleted}
            - {event: add, name: plain, note: null, initial: false}

  - name: a delete that was missed has an unknown final state
    objects: [*plain]
    steps:
      - dropWatch
      - delete: ConfigMap/shop/plain
      - restoreWatch
      - expect:
          output: [{event: add}, {event: delete, finalStateUnknown: true}]

  - name: every part of an object can be read, with text outside ASCII
    objects:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          namespace: shop
          name: prices
          labels: {team: a}
          annotations: &odd {do: describe, note: "thé ☕ 𝄞 \"茶\"\\\n\t<&>"}
        data: &data {tea: "3 € 🍵", empty: ""}
    steps:
      - expect:
          output:
            - {event: add, note: "thé ☕ 𝄞 \"茶\"\\\n\t<&>"}
            - apiVersion: v1
              kind: ConfigMap
              plural: configmaps
              namespace: shop
              uid: {$contains: "-"}
              resourceVersion: ...
              team: a
              labels: {team: a}
              annotations: *odd
              matches: [true, false]
              data: *data
              absent: null
              whole: {kind: ConfigMap, metadata: {name: prices}, data: *data}
              cluster: {$contains: "https://"}

  - name: a failure is retried until the call succeeds
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: shaky, annotations: {do: flake, note: ☕}}}
    steps:
      - advance: 1m
      - expect:
          output: [{attempt: 1}, {attempt: 2}, {attempt: 3}]
          failures:
            - {handler: add, message: "not yet: ☕", permanent: false}
            - {handler: add, message: "not yet: ☕", permanent: false}

  - name: a retry waits for a stated delay, even if the object changes or goes, and for at most 10 minutes
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: busy, annotations: {do: postpone, note: "60"}}}
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: busy, annotations: {note: "86400"}}}
      - advance: 59s
      - expect: {output: [{attempt: 1}], failures: [postponed]}
      - advance: 2s
      - expect: {output: [{attempt: 2, note: "86400"}], failures: [postponed]}
      - delete: ConfigMap/busy
      - advance: 598s
      - expect: {output: []}
      - advance: 2s
      - expect: {output: [{event: delete}]}

  - name: a permanent failure is not retried
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: doomed, annotations: {do: refuse, note: ☕}}}
    steps:
      - advance: 1m
      - expect:
          output: [{attempt: 1}]
          failures: [{handler: add, message: "never: ☕", permanent: true}]

  - name: a crash is a failure with its message, and the plugin goes on
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: fragile, annotations: {do: crash, note: ☕}}}
      - apply: *plain
      - expect:
          output: [{name: fragile, calls: 1}, {name: plain, calls: 2}]
          failures: [{object: ConfigMap/default/fragile, message: "boom: ☕", permanent: false}]

  - name: a config that it cannot use keeps it from loading
    settings: {config: {}}
    steps:
      - expect:
          failures: [{handler: load, message: hook, permanent: true}]

  - name: a key that its config does not declare keeps it from loading
    settings: {config: {hook: "https://hooks.example.com/tour", hoook: 1}}
    steps:
      - expect:
          failures: [{handler: load, message: unknown key `hoook`, permanent: true}]

  - name: it does not load without the grant for a subresource that it needs
    settings:
      subscriptions: [{name: workloads}]
      allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [patch]}]}
    steps:
      - expect:
          failures: [{handler: load, message: "subresource: scale", permanent: true}]

  - name: it does not load without the grants that it needs
    settings: {allow: {}}
    steps:
      - expect:
          failures: [{handler: load, message: "kind: Secret, verbs: [patch]", permanent: true}]

  - name: state outlives a reload
    objects: [*plain]
    steps:
      - reload
      - expect:
          output: [{event: add, calls: 1}, {event: resync, cause: reload, calls: 2}]

  - name: state has keys and values of any text
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: memo, annotations: {do: remember, note: 茶🍵}}}
    steps:
      - expect:
          output: [{event: add}, {keys: [note/茶🍵], kept: 茶🍵}]

  - name: a finding follows what was looked up
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: needy, annotations: {needs: plain}}}
    steps:
      - expect:
          findings:
            - rule: needs
              object: ConfigMap/shop/needy
              result: fail
              severity: high
              category: références
              field: /metadata/annotations/needs
              container: app
              image: web:1
              message: plain is missing
      - apply: *plain
      - expect:
          output: [{event: add, name: plain}, {event: resync, name: needy, cause: lookup}]
          anyOrder: true
          findings: [{rule: needs, result: pass, message: plain is there}]

  - name: a lookup of what cannot be a name finds nothing
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: needy, annotations: {needs: ../a%b}}}
    steps:
      - expect:
          findings: [{rule: needs, result: fail, message: ../a%b is missing}]

  - name: lists go through every page, of a cache and of the cluster
    objects: &teams
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: first, labels: {team: a}}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: second, labels: {team: a}}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: third, labels: {team: a}}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: rival, labels: {team: b}}}
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: lister, annotations: {do: list}}}
      - expect:
          output:
            - ...
            - {indexed: [rival], cached: &all [first, second, third], live: *all, itself: lister, nobody: null}

  - name: a write makes an owned object, with an Event, a log line and metrics
    objects:
      - &copied
        apiVersion: v1
        kind: ConfigMap
        metadata: {namespace: shop, name: prices, annotations: {do: copy, note: thé 🍵}}
    steps:
      - expect:
          writes:
            - apply Secret/shop/prices
            - {verb: create, object: Event/shop/prices-*, body: {type: Normal, reason: Copied, message: thé 🍵}}
          objects:
            - apiVersion: v1
              kind: Secret
              metadata:
                namespace: shop
                name: prices
                ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: prices, uid: ..., controller: true}]
              stringData: {note: thé 🍵}
          logs: [{level: warn, message: copied thé 🍵}, synced]
          metrics: [{name: copies_total, labels: {kind: Secret}, value: 1}, {name: copy_ratio, value: 0.5}]

  - name: a write that the cluster refuses is retried
    objects: [*copied]
    steps:
      - failNextWrite: conflict
      - advance: 1s
      - expect:
          failures: [{handler: add, permanent: false}]
          writes: [apply Secret/shop/prices, create Event/shop/prices-*]

  - name: create, both patches and delete, with a precondition
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: draft, annotations: {do: edit, note: ☕}}}
    steps:
      - expect:
          output: [{event: add}, conflict]
          writes:
            - create Secret/shop/draft
            - {verb: patch, body: {metadata: {annotations: {note: ☕}}}}
            - {verb: patch, body: [..., {op: remove, path: /metadata/annotations/note}, ...]}
            - delete Secret/shop/draft
          absent: [Secret/shop/draft]

  - name: without a grant for get, a write returns a partial object whose known fields can be read
    objects:
      - {<<: *plain, metadata: {namespace: shop, name: spy, annotations: {do: peek, note: /metadata/name}}}
    steps:
      - expect:
          output:
            - {event: add}
            - partial: true
              lacks: [false, true]
              known: {kind: Secret, metadata: {name: spy, uid: ..., ownerReferences: null}, data: null}
            - {peeked: spy}
          writes: [apply Secret/shop/spy, delete Secret/shop/spy]

  - name: reading a missing part fails the call permanently before it acts, and the next call starts afresh
    steps:
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: /data}}}
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: /metadata}}}
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: label}}}
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: labels}}}
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: annotation}}}
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: annotations}}}
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: matches}}}
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: terminating}}}
      - apply: {<<: *plain, metadata: {name: spy, annotations: {do: peek, note: whole}}}
      - apply: *plain
      - expect:
          failures:
            - {message: "cannot read /data of Secret default/spy: the object is partial", permanent: true}
            - {message: "cannot read /metadata of Secret default/spy: the object is partial", permanent: true}
            - {message: "cannot read /metadata/labels/example.com~1team of", permanent: true}
            - {message: "cannot read /metadata/labels of Secret default/spy: the object is partial", permanent: true}
            - {message: "cannot read /metadata/annotations/note of", permanent: true}
            - {message: "cannot read /metadata/annotations of Secret default/spy: the object is partial", permanent: true}
            - {message: "cannot read /metadata/labels of Secret default/spy: the object is partial", permanent: true}
            - {message: "cannot read /metadata/deletionTimestamp of", permanent: true}
            - {message: "cannot read all of Secret default/spy: the object is partial", permanent: true}
          objects: [{apiVersion: v1, kind: Secret, metadata: {name: spy}}]

  - name: a denied call can be caught, and an invalid one fails for good
    objects:
      - &bold {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: bold, annotations: {do: trespass}}}
    steps:
      - expect:
          output: [{event: add}, forbidden]
          logs: [{level: warn, message: may not delete}, ...]
          failures: [{message: no-such-subscription, permanent: true}]
          objects: [*bold]

  - name: an HTTP request, and its response
    objects:
      - &posted {apiVersion: v1, kind: ConfigMap, metadata: {name: news, annotations: {do: post, note: thé 🍵}}}
    steps:
      - reply: {status: 201, headers: {x-id: "7"}, body: {thanks: 謝謝}}
      - expect:
          requests:
            - method: POST
              url: https://hooks.example.com/tour
              headers: {x-from: tour, content-type: {$contains: application/json}}
              body: {note: thé 🍵}
          output: [{event: add}, {status: 201, id: "7", body: {thanks: 謝謝}}]

  - name: a 503, a broken connection and a timeout are retried, and a 404 is not
    objects: [*posted]
    steps:
      - reply: {status: 503}
      - reply: {error: connection reset}
      - reply: {delay: 1m}
      - reply: {status: 404}
      - advance: 5m
      - expect:
          failures:
            - {message: https://hooks.example.com answered 503, permanent: false}
            - {message: connection reset, permanent: false}
            - {message: did not answer in time, permanent: false}
            - {message: https://hooks.example.com answered 404, permanent: true}

  - name: a request to another origin is denied for good
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: leak, annotations: {do: post-elsewhere}}}
    steps:
      - expect:
          requests: []
          failures: [{message: allow.http, permanent: true}]

  - name: resyncs, a requeue and timers
    objects: *teams
    steps:
      - expect: {output: [{event: add}, {event: add}, {event: add}, {event: add}]}
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: alarm, annotations: {do: later}}}
      - expect:
          output: [{event: add, name: alarm}, {name: first, cause: requested}, {name: rival, cause: requested}]
      - advance: 119m
      - expect:
          output: [{name: alarm, cause: requeue}, {timer: soon}]
      - advance: 48h
      - expect:
          output: [{timer: nightly}]

  - name: a subscription is opened, filtered and closed at run time
    objects:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: robot}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: other}}
      - &following {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: robot, annotations: {do: follow}}}
    steps:
      - expect:
          output:
            - {event: add, subscription: maps}
            - {following: serviceaccounts, namespaced: true}
            - {event: add, subscription: accounts, name: robot}
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: robot, annotations: {do: dismiss}}}
      - expect:
          output: [{event: update}, {event: delete, subscription: accounts, stillExists: true}]
      - patch: *following
      - expect:
          output: [{event: update}, {following: serviceaccounts}, {event: add, subscription: accounts}]
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: robot, annotations: {do: unfollow}}}
      - delete: ServiceAccount/shop/robot
      - expect:
          output: [{event: update, subscription: maps}]

  - name: it lists the subscriptions of its settings, and those that it has opened
    settings:
      subscriptions:
        - {apiVersion: v1, kind: ConfigMap, name: maps}
        - {apiVersion: v1, kind: Node, events: []}
        - {apiVersion: example.com/v1, kind: Widget, optional: true}
    objects: [*following]
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: curious, annotations: {do: subscriptions}}}
      - expect:
          output:
            - ...
            - {name: maps, apiVersion: v1, kind: ConfigMap, plural: configmaps, namespaced: true, dynamic: false, coverage: [false, true, true]}
            - {name: nodes, plural: nodes, namespaced: false, finalizer: false}
            - {name: widgets, apiVersion: example.com/v1, plural: null, namespaced: null, coverage: [false, false, false]}
            - {name: accounts, kind: ServiceAccount, plural: serviceaccounts, dynamic: true, coverage: [true, false, true]}

  - name: a finalizer is called before the object goes
    settings:
      subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, finalizer: true}]
    objects: [*plain]
    steps:
      - delete: ConfigMap/shop/plain
      - expect:
          output: [{event: add}, ..., {event: finalize, terminating: true, reason: null}, ..., {event: delete}]
          absent: [ConfigMap/shop/plain]

  - name: live configuration comes before any event, and on each change
    settings:
      subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, labelSelector: team}]
      configMaps: [{namespace: shop, name: plain}]
    objects: [*plain]
    steps:
      - expect:
          output: [{configured: plain, data: {}}]
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: plain}, data: {greeting: grüß}}
      - expect:
          output: [{configured: plain, data: {greeting: grüß}}]

  - name: a request to the plugin is answered
    settings: {inbound: {token: {env: TOKEN}}}
    env: {TOKEN: a-token-of-some-length}
    steps:
      - post: {query: a=1, headers: {x-from: afar}, body: thé 🍵}
      - expect:
          responses: [{status: 201, headers: {x-query: a=1, x-to: afar}, body: thé 🍵}]

  - name: files are read and written in granted folders
    settings:
      allow:
        kubernetes: [{apiVersion: v1, kind: Secret, verbs: [patch]}]
        files: [{path: /in}, {path: /out, writable: true}]
    files: {/in/text.txt: "thé "}
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: scribe, annotations: {do: file, note: 🍵}}}
    steps:
      - expect:
          files: {/out/copy.txt: thé 🍵}

  # The errand catches the problem `invalid`, and wraps it as each word of the note says, from the inside out.
  - name: the outermost error that is marked as permanent or as retried decides
    steps:
      - apply: {<<: *plain, metadata: {name: a, annotations: {do: wrap, note: context}}}
      - apply: {<<: *plain, metadata: {name: b, annotations: {do: wrap, note: retry context}}}
      - apply: {<<: *plain, metadata: {name: c, annotations: {do: wrap, note: retry permanent context}}}
      - expect:
          failures:
            - {object: ConfigMap/default/a, message: no-such-subscription, permanent: true}
            - {object: ConfigMap/default/b, message: no-such-subscription, permanent: false}
            - {object: ConfigMap/default/c, message: no-such-subscription, permanent: true}

  - name: a response that cannot be decoded is retried
    objects: [*posted]
    steps:
      - reply: {body: <html>}
      - expect:
          failures: [{handler: add, permanent: false}]

  - name: a quantity has a value, and text that is not one is invalid
    steps:
      - apply: {<<: *plain, metadata: {name: a, annotations: {do: measure, note: 250m}}}
      - apply: {<<: *plain, metadata: {name: b, annotations: {do: measure, note: plenty}}}
      - expect:
          output: [{event: add}, {quantity: 0.25}, {event: add}]
          failures: [{object: ConfigMap/default/b, permanent: true}]

  - name: compare-and-swap sets a key that is absent, refuses a wrong guess, and removes the key
    objects:
      - {<<: *plain, metadata: {name: lock, annotations: {do: swap, note: 茶}}}
    steps:
      - expect:
          output: [{event: add}, {swapped: [true, false, true], keys: []}]

  - name: the manifest's concurrency lets a call finish while another waits
    settings: {limits: {}}
    objects:
      - *posted
      - {<<: *plain, metadata: {name: other, annotations: {do: post}}}
    steps:
      - reply: {status: 201, body: {}, delay: 3s}
      - reply: {status: 202, body: {}}
      - expect:
          output: [..., {status: 202}, ..., {status: 201}]

  - name: a reconciler has its own handler, writes a status that differs, and is woken by what it owns
    memoryOnly: a cluster's own controller would write the Deployment's status
    # The tour is a policy, so without `changes` its own writes of the status would wake it.
    settings: {subscriptions: [{name: workloads, changes: [/spec]}]}
    objects:
      - &web
        apiVersion: apps/v1
        kind: Deployment
        metadata: {namespace: shop, name: web}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: &podSpec {containers: [{name: app, image: "web:1"}, {name: proxy, image: "proxy:1"}]}
      - &pod {apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web}, spec: *podSpec}
    steps:
      - expect:
          output:
            - reconciled: web
              cause: null
              generation: 1
              condition: null
              podSpec: *podSpec
              selector: app=web
              pods: [{name: web, owned: false, controller: null}]
              changed: true
          writes:
            - &status {verb: patch, object: Deployment/shop/web, status: true}
      - patch:
          <<: *pod
          metadata:
            namespace: shop
            name: web
            ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
      - expect:
          output:
            - cause: owned
              condition: &counted {type: Counted, status: "True", reason: PodsListed, message: thé, lastTransitionTime: ...}
              pods: [{name: web, owned: true, controller: web}]
              changed: false
          writes: [*status]
          objects:
            - {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}, status: {replicas: 1, conditions: [*counted]}}

  - name: a workload is patched strategically, scaled, and deleted in the foreground
    memoryOnly: a cluster's own controller would act on the Deployment
    objects:
      - *web
      - {<<: *plain, metadata: {namespace: shop, name: web, annotations: {do: scale}}}
    steps:
      - expect:
          output: [{event: add}, {replicas: 4}]
          writes:
            - patch Deployment/shop/web
            - {verb: patch, subresource: scale, body: {spec: {replicas: 3}}}
            - {verb: patch, subresource: scale, body: {spec: {replicas: 4}}}
          objects:
            - <<: *web
              spec: {replicas: 4, template: {spec: {containers: [{name: app, image: "web:2"}, {name: proxy}]}}}
      - apply: {<<: *plain, metadata: {namespace: shop, name: web, annotations: {do: retire}}}
      - expect:
          writes:
            - {verb: delete, object: Deployment/shop/web, body: {propagationPolicy: Foreground, gracePeriodSeconds: 7}}

  - name: a Pod's log is read, and the Pod is evicted
    objects:
      - *pod
      - {<<: *plain, metadata: {namespace: shop, name: web, annotations: {do: drain}}}
    steps:
      - clusterReply: {subresource: log, object: Pod/shop/web, body: "thé\n"}
      - expect:
          output: [{event: add}, {log: "thé\n", truncated: false}]
          writes: [create Pod/shop/web eviction]
          absent: [Pod/shop/web]

  - name: tokens are issued, a review is answered, and a subresource is replaced
    objects:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: robot}}
      - {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: robot}}
      - {<<: *plain, metadata: {namespace: shop, name: robot, annotations: {do: authorize}}}
    steps:
      - clusterReply: {review: SubjectAccessReview, body: {status: {allowed: true}}}
      - expect:
          output: [{event: add}, {hasToken: true, created: TokenRequest, allowed: true}]
          reviews: [{kind: SubjectAccessReview, spec: {user: robot}}]
          writes:
            - create ServiceAccount/shop/robot token
            - {verb: create, subresource: token, body: {spec: {audiences: [tour]}}}
            - {verb: update, subresource: approval, body: {status: {conditions: [{type: Approved, status: "True"}]}}}

  - name: a subscription selects namespaces by their labels
    settings: {subscriptions: [{name: workloads, changes: [/spec]}]}
    objects: [{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {frozen: "true"}}}, *web]
    steps:
      - expect: {output: []}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {frozen: null}}}
      - expect: {output: [{reconciled: web}, ...]}

  - name: at admission it sees the request, and a finding refuses an update or a delete
    # With no adds, updates or deletes, only admission calls the handlers.
    settings: &admission {admission: {mode: enforce}, subscriptions: [{name: maps, events: [resync]}]}
    steps:
      - submit:
          apply: {<<: *plain, metadata: {namespace: shop, name: vault, labels: {protected: "true"}, annotations: {note: old}}}
          user: ada
          groups: [admins]
      - submit:
          patch: {<<: *plain, metadata: {namespace: shop, name: vault, annotations: {note: new, needs: key}}}
          dryRun: true
      - submit: {delete: ConfigMap/shop/vault}
      - expect:
          decisions: [allowed, "refused needs: key is missing", "refused protected: it must stay"]
          # The operation, the dry run, the user, the groups, and the note of the old object.
          logs:
            - synced
            - '["CREATE",false,"ada",["admins"],null]'
            - '["UPDATE",true,"kubehook-test",[],"old"]'
            - no request   # the old object, since only new failures refuse an update
            - '["DELETE",false,"kubehook-test",[],null]'

  - name: at admission a write is forbidden despite its grant, and a failed call refuses the request
    settings:
      <<: *admission
      allow:
        kubernetes:
          - &secrets {apiVersion: v1, kind: Secret, verbs: [patch]}
          - &scales {apiVersion: apps/v1, kind: Deployment, subresource: scale, verbs: [patch]}
          - {apiVersion: v1, kind: ConfigMap, verbs: [delete]}
    steps:
      - submit: {apply: *bold}
      - expect:
          decisions: [refused could not evaluate]
          # The errand gets as far as its lookup only if it has caught `forbidden`.
          logs: [..., {level: warn, message: cannot write}, ...]
          failures: [{handler: validate, message: no-such-subscription, permanent: true}]
          writes: []

  - name: a mutation adds and removes fields, and those that it does not know stay
    settings:
      <<: *admission
      allow: {kubernetes: [*secrets, *scales, {apiVersion: v1, kind: ConfigMap, verbs: [mutate]}]}
    steps:
      - submit: {apply: {<<: *plain, data: {draft: thé 🍵}, binaryData: {logo: AAE=}}, user: ada}
      - expect:
          decisions: [allowed]
          objects:
            - <<: *plain
              metadata: {namespace: shop, name: plain, labels: {example.com/by: ada}}
              data: {draft: null, text: thé 🍵}
              binaryData: {logo: AAE=}
