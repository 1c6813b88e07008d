tests:
  - name: an exception is retried, with its cause first and then the plugin's lines
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: traceback}}]
    steps:
      - expect:
          failures:
            - permanent: false
              message: "ZeroDivisionError: division by zero\nTraceback (most recent call last):\n  File \"plugin.py\""

  - name: a traceback shows the source
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: traceback}}]
    steps:
      - expect:
          failures: ["File \"probes.py\", line 28, in divide\n    return numerator / denominator"]

  - name: a foreseen failure is one line with its place
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: foreseen}}]
    steps:
      - expect:
          failures: [{message: "not yet (probes.py:36)", permanent: false}]

  - name: an exception that is raised from a permanent one is permanent
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: wrapped}}]
    steps:
      - expect:
          failures: [{message: "ValueError: cannot read it", permanent: true}]

  - name: sys.exit and endless recursion are failures, not traps
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: leave}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: recurse}}
    steps:
      - expect:
          failures: ["SystemExit: 3\nTraceback", "RecursionError: maximum recursion depth exceeded\nTraceback"]

  - name: a handler can import what the build did not, and so can the standard library
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: late-imports}}]
    steps:
      - expect:
          output: ["hello {'a': 1} 1/2", 2031-02-03 82 xn--9ca.fr]

  - name: a dependency works
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: dependency}}]
    steps:
      - expect:
          output: [1.10.0]

  - name: generators are seeded anew, except one that was given a seed
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: seeds}}]
    steps:
      - expect:
          output: [fresh fresh frozen]

  - name: instances that run side by side draw different random numbers
    settings:
      limits: {concurrency: 2}
      allow:
        http: [https://hooks.example.com]
        kubernetes: [{apiVersion: v1, kind: ServiceAccount, verbs: [patch]}]
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: draw}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: draw-again}}
    steps:
      - reply: {delay: 3s}
      - reply: {delay: 3s}
      - expect:
          output: [&fresh {calls: 1, fresh: [true, true, true]}, *fresh]

  - name: print and logging reach the host
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: output}}]
    steps:
      - expect:
          output: [{last: true}, no newline]
          logs:
            - {level: debug, message: quiet}
            - {level: warn, message: 'half a pair: \ud800'}
            - {level: error, message: return numerator / denominator}

  - name: what is kept past its call raises
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: filler}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: keep}}
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: use-kept}}
      - expect:
          output:
            - &late {$contains: "ReferenceError: an Object or Event was used after the call"}
            - *late
            - *late
            - *late
            - *late

  - name: listed objects do not pile up, and collecting too many raises
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: a}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: b}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: c}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: handles}}
    steps:
      - expect:
          output: ["10400", {$contains: "MemoryError: a call can hold 8000 objects"}]

  - name: a bad argument raises
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: wrong-types}}]
    steps:
      - expect:
          output:
            - "TypeError: the value of a label must be a str, not int"
            - "TypeError: a key must be a Key(namespace, name), not int"
            - $contains: "InvalidError: a label's key holds a lone surrogate"
            - $contains: "InvalidError: the value is not JSON: Object of type datetime"
            - "InvalidError: a duration must be zero or more"
            - $contains: kubehook.declare(policy=True)
            - $contains: declared when the plugin is built
            - "TypeError: `replicas` must be an int, not NoneType"
            - "TypeError: this takes an Object, not NoneType"

  - name: mistakes at the top level raise when the plugin is built
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: refusals}}]
    steps:
      - expect:
          output:
            - $contains: "`coroutine` is async; write a plain `def`"
            - $contains: "`kopf_style` must take (event, obj)"
            - $contains: this decorator takes
            - $contains: a subscription has no option `labels`
            - $contains: "`namespaces` must be a list of str, not one str"
            - $contains: there is no config yet
            - $contains: with no host; move this to a handler
            - $contains: there is no config yet
            - $contains: calls `declare_config` once
            - $contains: "`owns` must be a list such as"

  - name: a coroutine behind a wrapper fails for good
    objects: [{apiVersion: v1, kind: Endpoints, metadata: {name: web}}]
    steps:
      - expect:
          failures: [{message: a handler returned a coroutine, permanent: true}]

  - name: each subscription has its own handlers, which run in order
    objects:
      - &web {apiVersion: v1, kind: Service, metadata: {name: web, labels: {tier: front, color: red}}}
    steps:
      - apply: &db {apiVersion: v1, kind: Service, metadata: {name: db, labels: {tier: back}}}
      - patch: {apiVersion: v1, kind: Service, metadata: {name: web, labels: {color: blue}}}
      - patch: {apiVersion: v1, kind: Service, metadata: {name: db, labels: {color: blue}}}
      - resync
      - expect:
          output:
            - front changed default/web
            - back created default/db
            - front changed default/web
            - front updated red blue
            - front changed default/web

  - name: a subscription that the settings narrow keeps its handlers
    settings: {subscriptions: [{name: back, labelSelector: tier}]}
    objects: [*web]
    steps:
      - expect:
          output: [back created default/web]

  - name: a subscription that the settings rename is routed by its kind
    settings:
      subscriptions:
        - {apiVersion: v1, kind: ConfigMap, name: renamed}
        - {apiVersion: v1, kind: Namespace, name: only-looked-into}
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: dependency}}]
    steps:
      - expect:
          output: [1.10.0]

  - name: a subscription that fits several handlers, or none, fails for good
    settings:
      subscriptions: [{apiVersion: v1, kind: Service, name: all}, {apiVersion: v1, kind: LimitRange}]
    objects: [*db]
    steps:
      - apply: {apiVersion: v1, kind: LimitRange, metadata: {name: modest}}
      - expect:
          failures:
            - {message: name it `front` or `back`, permanent: true}
            - {message: "v1 LimitRange, for which the plugin has no handler", permanent: true}

  - name: on.finalize turns the finalizer on
    objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}]
    steps:
      - delete: ServiceAccount/robot
      - expect:
          output: [finalized default/robot]
          absent: [ServiceAccount/robot]

  - name: decorators set timers
    steps:
      - advance: 61m
      - expect: {output: [tick]}
      - advance: 30m
      - expect: {output: [tick]}

  - name: with no handler for requests, the answer is 404
    settings: {inbound: {token: {env: TOKEN}}}
    env: {TOKEN: a-token-of-some-length}
    steps:
      - post: {body: hello}
      - expect:
          responses: [{status: 404}]

  - name: the bytes that it hands over are freed
    settings: {limits: {memory: 28Mi, timeout: 2m}}
    steps:
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: hand-over-bytes}}
      - expect:
          output: ["True"]

  - name: a million empty strings take no memory
    settings: {limits: {memory: 28Mi, timeout: 2m}}
    steps:
      - apply:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: take-empties, annotations: {a: "", b: "", c: "", d: "", e: "", f: "", g: "", h: ""}}
      - expect:
          output: ["1048576"]

  - name: an empty string, list or body arrives as one
    settings:
      allow:
        http: [https://hooks.example.com]
        kubernetes: [{apiVersion: v1, kind: ServiceAccount, verbs: [patch]}]
    steps:
      - reply: {status: 204}
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: read-empties, annotations: {a: ""}}}
      - expect:
          output: ["('', None, {}, [], b'')"]

  - name: a declared config has its defaults, nested dataclasses, and floats for integers
    settings: {config: {ratio: 1, servers: [{url: a}], labels: {team: b}}}
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: declared-config}}]
    steps:
      - expect:
          output: ["warn 1.0 [Server(url='a', port=443)] {'team': 'b'}"]

  - name: a nested config has no unknown keys
    settings: {config: {servers: [{url: a, prot: 1}]}}
    steps:
      - expect:
          failures: [{handler: load, message: "unknown key `prot` in `config.servers[0]`", permanent: true}]

  - name: a config key with no default is required
    settings: {config: {servers: [{port: 1}]}}
    steps:
      - expect:
          failures: [{handler: load, message: "`config.servers[0]` lacks the key `url`", permanent: true}]

  - name: a boolean in a config is no integer
    settings: {config: {servers: [{url: a, port: true}]}}
    steps:
      - expect:
          failures: [{handler: load, message: "`config.servers[0].port` must be an integer, not a boolean", permanent: true}]

  - name: an optional config value is checked too
    settings: {config: {labels: {team: 1}}}
    steps:
      - expect:
          failures: [{handler: load, message: "`config.labels.team` must be a string, not an integer", permanent: true}]

  - name: a Literal in a config lists its choices
    settings: {config: {mode: loud}}
    steps:
      - expect:
          failures: [{handler: load, message: "`config.mode` must be one of 'warn', 'fail'", permanent: true}]

  - name: a dataclass can refuse its config
    settings: {config: {servers: [{url: a, port: 0}]}}
    steps:
      - expect:
          failures: [{handler: load, message: "`config.servers[0]` is not valid: a port is positive", permanent: true}]

  - name: a mutate handler alone subscribes to creates, and may return its body but no other dict
    settings:
      admission: {mode: enforce}
      allow:
        kubernetes:
          - {apiVersion: v1, kind: ServiceAccount, verbs: [patch]}
          - {apiVersion: v1, kind: PodTemplate, verbs: [mutate]}
    steps:
      - submit: {apply: {apiVersion: v1, kind: PodTemplate, metadata: {name: edited}}}
      - submit: {apply: {apiVersion: v1, kind: PodTemplate, metadata: {name: copied}}}
      - expect:
          decisions: [{allowed: true, patch: [{op: add, path: /metadata/labels, value: {seen: "yes"}}]}, refused]
          failures: [{handler: mutate, message: must edit `body` in place}]
