# What is particular to JavaScript. Each ConfigMap's name picks a quirk in plugin.js.
tests:
  - name: an exception is retried, and shows the plugin's own files and lines
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: crash } }
      - expect:
          failures:
            - message: "\n    at readReplicas (crashes.js:5)\n    at crash (plugin.js:41)\n    at onAdd (plugin.js:"
              permanent: false

  - name: so does a promise that is rejected after a wait
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: reject } }
      - expect:
          failures: [{ message: "RangeError: too late\n    at rejectLater (crashes.js:10)", permanent: false }]

  - name: a rejected promise that nothing awaits fails its own call, and no later one
    steps:
      - reply: { status: 503 }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: forget-await } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: forget-await-in-async } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: forget-rejection } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: forget-fetch } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: forget-body } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: good-range } }
      - expect:
          output: [{ newest: 1.9.0 }]
          failures:
            - object: ConfigMap/default/forget-await
              message: "nothing awaits was rejected\ncaused by RangeError: too soon\n    at failSoon (crashes.js:29)"
              permanent: false
            - { object: ConfigMap/default/forget-await-in-async, message: too soon }
            - { object: ConfigMap/default/forget-rejection, message: never, permanent: true }
            - { object: ConfigMap/default/forget-fetch, message: answered 503 }
            - { object: ConfigMap/default/forget-body, message: SyntaxError }

  - name: a rejection that is handled before the call ends fails nothing
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: handle-late } }
      - expect:
          output: [&soon { error: "RangeError: too soon" }, *soon, { chunk: 1, isPromise: true }]

  - name: a cause is shown, and a permanent one fails the call for good
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: wrap } }
      - expect:
          failures: [{ message: "caused by PermanentError: ", permanent: true }]

  - name: endless recursion is an exception, and not a trap
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: recurse } }
      - expect:
          failures: [{ message: "too much recursion\n    at recurse (crashes.js:24)", permanent: false }]

  - name: what is thrown need not be an Error, and an object's fields stay out of the log
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: throw-text } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: throw-object } }
      - expect:
          failures: [plain text (not an Error, an object (not an Error]

  - name: an npm package works, and its frames are shown by its own files
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: good-range } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: bad-range } }
      - expect:
          output: [{ newest: 1.9.0 }]
          failures: [(node_modules/semver/classes/comparator.js]

  - name: a plugin that does not say that it is a policy cannot report
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: report } }
      - expect:
          failures: [{ message: policy, permanent: true }]

  - name: the date and random numbers are not those of the build, nor the same in each instance
    date: 2041-02-03T04:05:06Z
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: now-and-chance } }
      - reload
      - delete: ConfigMap/now-and-chance
      - advance: 24h
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: now-and-chance } }
      - expect:
          output: [{ now: { $contains: 2041-02-03T04:05 } }, { now: { $contains: 2041-02-04T04:05 }, repeats: 0 }]

  - name: an event or an object that is kept past its call throws
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: use-kept } }
      - expect:
          output: [&late { error: { $contains: was used after its call ended } }, *late, *late, *late]

  - name: a call reads more objects than an instance can hold, and keeps those in use
    settings: { limits: { timeout: 60s } }
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: read-many } }
      - expect:
          output: [{ read: 24000, outer: read-many }, { error: { $contains: an object was released } }]

  - name: lists that are dropped half way do not pile up
    settings: { limits: { timeout: 60s } }
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: abandon-lists } }
      - expect:
          output: [{ abandoned: 12000 }]

  - name: a call can sleep, and the timers that it leaves end with it
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: leave-timer } }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: sleep } }
      - expect:
          output: [{ slept: true }]

  - name: a signal shortens a request's time
    steps:
      - reply: { delay: 3s }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: fetch-briefly } }
      - expect:
          output: [{ reason: timeout, isTypeError: true }]

  - name: a combined signal aborts with the first of its parts
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: combine-signals } }
      - expect:
          output: [{ before: false, after: true, reason: sooner, late: later }]

  - name: a request that cannot be sent says so without its secrets
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: fetch-badly } }
      - expect:
          requests: []
          output:
            - &invalid { error: "HttpError: the request's URL, method, headers or body is not valid" }
            - *invalid
            - { error: "Error: called off" }

  - name: fetch takes a Request, a URL and a form, and gives bytes or no body
    steps:
      - reply: { status: 204 }
      - reply: { body: é }
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: fetch-forms } }
      - expect:
          requests:
            - { method: PUT, body: tea=th%C3%A9, headers: { content-type: { $contains: x-www-form-urlencoded } } }
            - GET https://hooks.example.com/secret-path
          output: [{ status: 204, text: "", bytes: [195, 169] }]

  - name: a body that has no JSON fails the call for good
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: write-cycle } }
      - expect:
          failures: [{ message: the patch is not JSON, permanent: true }]

  - name: without a handler, a request is answered with 404
    settings: { inbound: { token: { env: TOKEN } } }
    env: { TOKEN: a-token-of-some-length }
    steps:
      - post: { body: hello, headers: { host: example.com, content-length: "5", connection: close } }
      - expect:
          responses: [{ status: 404, body: { $contains: takes no requests } }]

  - name: files are written, moved, listed and removed, and a refusal names the path
    settings:
      allow: { files: [{ path: /in }, { path: /out, writable: true }] }
    files: { /in/text: kept, /out/old: old }
    steps:
      - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: files } }
      - expect:
          output:
            - { listed: [{ name: logs, isFolder: true }], size: 3, isFolder: false, old: gone }
            - { error: "FileError: cannot read /in/missing: no-entry" }
            - { error: "FileError: cannot write /in/text: not-permitted" }
            - { error: "FileError: cannot read /inner/text: it is in no folder of `allow.files`" }
          files: { /in/text: kept, /out/logs/final: aé, /out/draft: null, /out/old: null }

  - name: instances that run side by side draw different random numbers
    settings: { limits: { concurrency: 2 } }
    objects:
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: draw } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: draw-again } }
    steps:
      - reply: { delay: 3s }
      - reply: { delay: 3s }
      - expect:
          output: [&fresh { calls: 1, fresh: [true, true] }, *fresh]

  - name: a subscription with handlers of its own gets none of the plugin's
    steps:
      - apply: &front { apiVersion: v1, kind: Service, metadata: { name: web, labels: { tier: front } } }
      - apply: { apiVersion: v1, kind: Service, metadata: { name: good-range, labels: { tier: back } } }
      - delete: Service/web
      - delete: Service/good-range
      - expect:
          output: [{ front: web }, { gone: good-range }]

  - name: a subscription that the settings rename is routed by its kind, and another kind goes to the plugin
    settings:
      subscriptions:
        - { apiVersion: v1, kind: ServiceAccount, name: renamed, finalizer: true }
        - { apiVersion: v1, kind: LimitRange }
      allow: { kubernetes: [{ apiVersion: v1, kind: ServiceAccount, verbs: [patch] }] }
    steps:
      - apply: { apiVersion: v1, kind: ServiceAccount, metadata: { name: robot } }
      - delete: ServiceAccount/robot
      - apply: { apiVersion: v1, kind: LimitRange, metadata: { name: good-range } }
      - expect:
          output: [{ finalized: robot }, { newest: 1.9.0 }]

  - name: a subscription that fits several handlers fails permanently
    settings: { subscriptions: [{ apiVersion: v1, kind: Service, name: all }] }
    objects: [*front]
    steps:
      - expect:
          failures: [{ message: name it `front` or `back`, permanent: true }]

  - name: a finalizer needs a handler of its own subscription
    settings:
      subscriptions: [{ name: front, finalizer: true }]
      allow: { kubernetes: [{ apiVersion: v1, kind: Service, verbs: [patch] }] }
    steps:
      - expect:
          failures: [{ handler: load, message: "`front` has a finalizer", permanent: true }]

  - name: mistakes at the top level throw when the plugin is built
    objects: [{ apiVersion: v1, kind: ConfigMap, metadata: { name: refusals } }]
    steps:
      - expect:
          output:
            - error: { $contains: there is no config during the build }
            - error: { $contains: calls `defineConfig` once }
            - error: { $contains: a subscription has no handler `onChnage` }
            - error: { $contains: what a Pod owns is a resync }

  - name: NaN does not scale a workload to zero
    objects: [{ apiVersion: v1, kind: ConfigMap, metadata: { name: scale-to-nan } }]
    steps:
      - expect:
          failures: [{ message: must be an integer, permanent: true }]

  - name: a declared config has its defaults, also in a nested object
    settings: { config: { labels: { team: a }, extra: [1], server: { tls: false } } }
    objects: [{ apiVersion: v1, kind: ConfigMap, metadata: { name: declared-config } }]
    steps:
      - expect:
          output: [{ mode: warn, tags: [], labels: { team: a }, extra: [1], server: { port: 443, tls: false } }]

  - name: a nested config has no unknown keys
    settings: { config: { server: { prot: 1 } } }
    steps:
      - expect:
          failures: [{ handler: load, message: "unknown key `prot` in `config.server`", permanent: true }]

  - name: a config value has the type of its default
    settings: { config: { tags: web } }
    steps:
      - expect:
          failures: [{ handler: load, message: "`config.tags` must be of the type array, not string", permanent: true }]

  - name: an async mutate handler leaves a large integer exact, and may return its body but no other object
    settings:
      admission: { mode: enforce }
      allow: { kubernetes: [{ apiVersion: v1, kind: "*", verbs: [mutate] }] }
    steps:
      - submit:
          apply: &template
            apiVersion: v1
            kind: PodTemplate
            metadata: { name: edited }
            template: { spec: { terminationGracePeriodSeconds: 9007199254740993 } }
      - submit: { apply: { <<: *template, metadata: { name: copied } } }
      - submit: { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: unhandled } } }
      - expect:
          decisions:
            - { allowed: true, patch: [{ op: add, path: /template/spec/hostname, value: web }] }
            - refused
            - { allowed: true, patch: [] }
          failures: [{ handler: mutate, message: must edit its argument in place }]
