tests:
  - name: a panic shows its cause, and then the plugin's frames alone
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: nil-map}}]
    steps:
      - expect:
          failures:
            - permanent: false
              message: |-
                panic: assignment to entry in nil map
                main.count
                    plugins/quirks/failures.go:21
                main.writeToNilMap
                    plugins/quirks/failures.go:16
                main.main.func1

  - name: a nil pointer that is returned as an error is a failure, and no trap
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: nil-error}}]
    steps:
      - expect:
          failures: [{message: "panic: runtime error: invalid memory address", permanent: false}]

  - name: a panic in a goroutine ends the instance, and the next one goes on
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: stray-panic}}
      - apply: &plain {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}
      - expect:
          failures: [{object: ConfigMap/default/stray-panic, permanent: false}]
          output: ["ConfigMap default/plain cause:"]

  - name: the outermost mark says whether an error is permanent
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: marks}}]
    steps:
      - expect:
          output: ["wrapped: true true", "retried: false true"]

  - name: a field that does not fit fails permanently
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: unfit}, data: {password: hunter2}}]
    steps:
      - expect:
          failures: [{message: "cannot decode /data: found string at password, expected int", permanent: true}]

  - name: a number in the config that does not fit is not quoted
    settings: {config: {port: 31337}}
    steps:
      - expect:
          failures: [{handler: load, message: "found number at Port, expected uint8", permanent: true}]

  - name: nor is a value that a type's own decoder refuses
    settings: {config: {since: hunter2}}
    steps:
      - expect:
          failures: [{handler: load, message: "cannot decode `config`: parsing time ...", permanent: true}]

  - name: an unknown key in the config keeps it from loading
    settings: {config: {prot: 80}}
    steps:
      - expect:
          failures: [{handler: load, message: unknown key `prot`, permanent: true}]

  - name: an object or an event that was kept past its call says so
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: keep}}]
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: stale-object}}
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: stale-event}}
      - expect:
          failures: [an Object was used after its call ended, an Event was used after its call ended]

  - name: a string that is not UTF-8 is no trap
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: not-utf8}}]
    steps:
      - expect:
          logs: [{level: warn, message: "th\uFFFD"}]
          failures: [{message: "th\uFFFD", permanent: true}]

  - name: slog and log reach the host's log, with levels and attributes
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: log}}]
    steps:
      - expect:
          logs:
            - {level: debug, message: quiet}
            - {level: info, message: a "quoted" level=ERROR msg=x object=default/log tea.cups=2}
            - {level: warn, message: thé why="too hot"}
            - {level: error}
            - {level: info, message: from package log}

  - name: a module from elsewhere works, and gets random numbers
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: dependency}}]
    steps:
      - expect:
          output: [cfbff0d1-9375-5685-968c-48ce8b15ae17 true]

  - name: a plugin that never reports is no policy, so a reload does not resync it
    objects: [*plain]
    steps:
      - reload
      - expect:
          output: ["ConfigMap default/plain cause:"]

  - name: a subscription's resync is a duration
    objects: [{apiVersion: v1, kind: Service, metadata: {name: web}}]
    steps:
      - advance: 2m
      - expect:
          output: ["Service default/web cause:", "Service default/web cause:periodic"]

  - name: objects that are out of reach are released during a call, and the others stay
    settings: &patient {limits: {timeout: 1m}}
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: many-objects}}]
    steps:
      - expect:
          output: ["[default/many-objects default/many-objects default/many-objects]"]

  - name: what the host allocates brings collections about
    settings: *patient
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: large-reads}}]
    steps:
      - expect:
          output: [256 MiB]

  - name: goroutines can call the host while the collector runs
    settings: *patient
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: busy}}]
    steps:
      - expect:
          output: ["collected: true"]

  - name: goroutines sleep side by side
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: sleep}}]
    steps:
      - expect:
          output: [1 2 2s]

  - name: a timer that is left behind fires in the first call after it is due
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: leave-timer}}]
    steps:
      - advance: 1m
      - expect: {output: []}
      - apply: *plain
      - expect:
          output: ["ConfigMap default/plain cause:", the timer fired]

  - name: an error of net/http shows only the URL's origin
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: secret-url}}]
    steps:
      - reply: {error: connection reset}
      - expect:
          requests: [{url: "https://hooks.example.com/hunter2?token=hunter2", headers: {authorization: ...}}]
          logs:
            - 'parse "https://hooks.example.com": '
            - 'not sent error="Get \"https://hooks.example.com\": '
          failures: [{message: 'not sent: Get "https://hooks.example.com": ', permanent: true}]

  - name: an http.Client's timeout reaches the host
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: client-limit}}]
    steps:
      - reply: {delay: 3s}
      - expect:
          output: [true 1s]

  - name: a redirect is not followed, and fails permanently
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: redirect}}]
    steps:
      - reply: {status: 302, headers: {location: /moved}}
      - expect:
          output: [302 /moved]
          failures: [{message: answered 302, permanent: true}]

  - name: every option of a write reaches the host
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: options}, data: {tea: green}}
      - {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]}}
      - apiVersion: v1
        kind: ServiceAccount
        metadata: {name: orphan, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: options}]}
    steps:
      - expect:
          output: ["uid: true", "version: true", "force: true", "body: true"]
          writes:
            - {verb: patch, object: Pod/default/web, status: true}
            - {verb: create, body: {type: Warning, reason: Leaving}}
            - delete ConfigMap/default/options
          objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: orphan}}]

  - name: indexes by annotation and by owner, and a lookup of the empty string
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: indexes}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: blank, annotations: {example.com/note: ""}}}
      - apiVersion: v1
        kind: ServiceAccount
        metadata: {name: owned, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: indexes}]}
    steps:
      - expect:
          output: [note default/blank false, owner default/owned true]

  - name: the options of a log, a token and an eviction reach the host, with durations in whole seconds
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: durations}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: durations}}
      - {apiVersion: v1, kind: Pod, metadata: {name: durations}, spec: {containers: [{name: web, image: web}]}}
    steps:
      - clusterReply: {subresource: log, body: teapot}
      - expect:
          output: [tea true]
          writes:
            - {subresource: token, body: {spec: {audiences: [vault], expirationSeconds: 3600}}}
            - {subresource: eviction, body: {deleteOptions: {gracePeriodSeconds: 1}}}

  - name: compare-and-swap ignores the order of keys, and tells large integers apart
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: swap}}]
    steps:
      - expect:
          output: ["swapped: false", "swapped: false", "swapped: true"]

  - name: state that does not fit is retried
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: unfit-state}}]
    steps:
      - expect:
          failures: [{message: "cannot decode the state at `count`: found string, expected int", permanent: false}]

  - name: the handlers for a kind take all of its events
    settings: {subscriptions: [{apiVersion: v1, kind: LimitRange}]}
    objects: [&range {apiVersion: v1, kind: LimitRange, metadata: {name: small}}]
    steps:
      - apply: {<<: *range, metadata: {name: small, labels: {team: a}}}
      - delete: LimitRange/default/small
      - expect:
          output: [add by kind default/small, delete by kind default/small]

  - name: the handlers for a subscription come before those for its kind
    settings: {subscriptions: [{apiVersion: v1, kind: LimitRange, name: named, finalizer: true, events: [add]}]}
    objects: [*range]
    steps:
      - delete: LimitRange/default/small
      - expect:
          output: [change by name default/small, finalize by name default/small]

  - name: a finalizer needs OnFinalize among the handlers that take its objects
    settings: {subscriptions: [{apiVersion: v1, kind: LimitRange, finalizer: true}]}
    steps:
      - expect:
          failures: [{handler: load, message: the plugin has no finalize handler, permanent: true}]

  - name: an edit of a map leaves a large integer exact, and the zero Patch or another kind changes nothing
    settings:
      admission: {mode: enforce}
      subscriptions: [{apiVersion: v1, kind: PodTemplate}, {apiVersion: v1, kind: LimitRange}]
      allow: {kubernetes: [{apiVersion: v1, kind: "*", verbs: [mutate]}]}
    steps:
      - submit:
          apply: &template
            apiVersion: v1
            kind: PodTemplate
            metadata: {name: edited}
            template: {spec: {terminationGracePeriodSeconds: 9007199254740993}}
      - submit: {apply: {<<: *template, metadata: {name: unchanged}}}
      - submit: {apply: *range}
      - expect:
          decisions:
            - {allowed: true, patch: [{op: add, path: /template/spec/hostname, value: web}]}
            - {allowed: true, patch: []}
            - {allowed: true, patch: []}
