# How findings come and go, on a policy that reports what its ConfigMaps say.
settings:
  module: ../../target/wasm32-wasip2/plugin/examples/judge.wasm
tests:
  - name: the findings of the latest call replace the earlier ones, and go with the object
    objects: &sour {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {say: fail sour high too sour}}
    steps:
      - expect:
          findings: [{rule: sour, result: fail, severity: high, message: too sour, category: Said, object: ConfigMap/default/a}]
      - patch: {<<: *sour, data: {say: "warn salty\npass sweet\npass sweet"}}
      - expect: {findings: [{rule: salty, result: warn, severity: medium}, {rule: sweet, result: pass}]}
      - patch: {<<: *sour, data: {say: null}}
      - expect: {findings: []}
      - patch: *sour
      - delete: ConfigMap/a
      - expect: {findings: []}

  - name: a call that fails leaves the earlier findings, and from its third try an error
    objects: *sour
    steps:
      - patch: {<<: *sour, data: {say: fail bitter, trouble: retry}}
      - expect: {failures: [not now], findings: [sour ConfigMap/default/a]}
      - advance: 1s
      - expect:
          failures: [not now, ...]
          findings: [sour ConfigMap/default/a, {rule: plugin-failed, result: error, message: not now}]
      - patch: {<<: *sour, data: {trouble: null}}
      - advance: 5m
      - expect: {findings: [bitter ConfigMap/default/a]}

  - name: a finding that cannot be taken fails its call
    steps:
      - apply: {<<: *sour, data: {say: fail no/slashes}}
      - apply: {<<: *sour, metadata: {name: b}, data: {sayMany: "1001"}}
      - expect:
          failures: [{message: "a rule's name has", permanent: true}, {message: one call may report 1000, permanent: true}]
          findings: [{rule: plugin-failed}, {rule: plugin-failed}]

  - name: a policy that is set to adds alone still gets updates and reloads
    settings:
      subscriptions: [{name: configmaps, events: [add]}]
    objects: *sour
    steps:
      - patch: {<<: *sour, data: {say: fail bitter}}
      - expect: {output: [a changed, a changed], findings: [bitter ConfigMap/default/a]}
      - reload
      - expect: {output: [a reload], findings: [bitter ConfigMap/default/a]}

  - name: findings go with their object even if the plugin wants no deletes, and with their subscription
    settings:
      subscriptions: [{name: configmaps, events: [add]}]
    objects: [*sour, {<<: *sour, metadata: {name: b}}]
    steps:
      - resync
      - delete: ConfigMap/b
      - expect: {output: [a changed, b changed], findings: [sour ConfigMap/default/a]}
      - configure: {subscriptions: [{name: services}]}
      - expect: {findings: []}

  - name: a miss is judged again when the object comes, and a hit when it goes
    objects:
      - {<<: *sour, data: {get: web}}
      - {<<: *sour, metadata: {name: b}, data: {get: other}}
    steps:
      - expect: {output: [a changed, b changed], findings: [get ConfigMap/default/a, get ConfigMap/default/b]}
      - apply: &web {apiVersion: v1, kind: Service, metadata: {name: web, labels: {app: web, tier: front}}, spec: {ports: [{port: 80}]}}
      - expect: {output: [a lookup], findings: [get ConfigMap/default/b]}
      - apply: {<<: *web, metadata: {name: other, namespace: elsewhere}}
      - expect: {output: []}
      - delete: Service/web
      - expect: {output: [a lookup], findings: [get ConfigMap/default/a, get ConfigMap/default/b]}

  - name: a list is matched against the old and the new object
    objects:
      - {<<: *sour, data: {select: "app=web,tier=front"}}
      - {<<: *sour, metadata: {name: b}, data: {select: "app=web,tier=back"}}
      - {<<: *sour, metadata: {name: c}, data: {select: "app,tier notin (front, back)"}}
    steps:
      - expect: {output: [a changed, b changed, c changed]}
      - apply: *web
      - expect: {output: [a lookup], findings: [select ConfigMap/default/b, select ConfigMap/default/c]}
      - patch: {apiVersion: v1, kind: Service, metadata: {name: web, labels: {tier: back}}}
      - expect: {output: [a lookup, b lookup], findings: [select ConfigMap/default/a, select ConfigMap/default/c]}
      - patch: {apiVersion: v1, kind: Service, metadata: {name: web, labels: {tier: null}}}
      - expect: {output: [b lookup, c lookup], findings: [select ConfigMap/default/a, select ConfigMap/default/b]}

  - name: an index lookup is matched in every namespace, and only the latest call's lookups count
    objects: {<<: *sour, data: {port: "80"}}
    steps:
      - apply: {<<: *web, metadata: {name: web, namespace: elsewhere}}
      - expect: {output: [a changed, a lookup], findings: []}
      - patch: {<<: *sour, data: {port: "443"}}
      - delete: Service/elsewhere/web
      - expect: {output: [a changed], findings: [port ConfigMap/default/a]}

  - name: a verdict with more lookups than are kept rests on the whole subscription
    objects: {<<: *sour, data: {getMany: "1500"}}
    steps:
      - apply: {<<: *web, metadata: {name: s1499}}
      - expect: {output: [a changed, a lookup]}

  - name: what a dropped watch missed is judged after the relist
    objects: {<<: *sour, data: {get: web}}
    steps:
      - dropWatch
      - apply: *web
      - restoreWatch
      - expect: {findings: []}

  - name: a change to the subscription that was looked into is a change to its objects
    objects: [*web, {<<: *sour, data: {get: web}}]
    steps:
      - expect: {findings: []}
      - configure: {subscriptions: [{name: configmaps}, {name: services, labelSelector: tier=back}]}
      - expect: {findings: [get ConfigMap/default/a]}
      - patch: {apiVersion: v1, kind: Service, metadata: {name: web, labels: {tier: back}}}
      - expect: {findings: []}

  - name: admitting an object to a filtered subscription is a change, and admitting it again is none
    settings:
      allow: {kubernetes: [{apiVersion: v1, kind: Service, verbs: [list, watch]}]}
    objects: [*web, {<<: *sour, data: {admit: other, getAdmitted: web}}]
    steps:
      - expect: {output: [a changed, a lookup], findings: [getAdmitted ConfigMap/default/a]}
      - apply: {<<: *sour, metadata: {name: b}, data: {admit: web}}
      - expect: {output: [b changed, a lookup], findings: []}

  - name: a waiver covers what all its keys agree on, and never an error
    settings:
      waivers:
        - {rules: [s*], namespaces: [team-*], reason: the teams know}
        - {kinds: [ConfigMap], names: [old], reason: on its way out}
        - {kinds: [Secret], reason: not this kind}
    objects:
      - *sour
      - {<<: *sour, metadata: {namespace: team-a, name: a}, data: {say: "fail sour\nwarn salty\nfail bitter\nerror sick"}}
      - {<<: *sour, metadata: {name: old}}
    steps:
      - expect:
          findings:
            - sour ConfigMap/default/a
            - {object: ConfigMap/default/old, result: skip, waiver: on its way out}
            - {rule: sour, result: skip, waiver: the teams know}
            - {rule: salty, result: skip}
            - bitter ConfigMap/team-a/a
            - {rule: sick, result: error}

  - name: a waiver follows labels that the plugin does not hear of, and the settings
    settings:
      subscriptions: [{name: configmaps, changes: [/data]}]
      waivers: [{labelSelector: legacy, reason: it is old}]
    objects: *sour
    steps:
      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {legacy: "yes"}}}
      - expect: {output: [a changed], findings: [{result: skip}]}
      - configure: {waivers: []}
      - expect: {findings: [{result: fail}]}

  - name: a waiver ends at its expiry, with no event
    settings:
      waivers:
        - {rules: [sour], reason: until the move, expires: 2030-01-03}
        - {rules: [sour], reason: over already, expires: 2029-12-31T12:00:00Z}
    objects: *sour
    steps:
      - advance: 47h59m59s
      - expect: {output: [a changed], findings: [{result: skip, waiver: until the move}]}
      - advance: 1s
      - expect: {output: [], findings: [sour ConfigMap/default/a]}

  - name: an override changes only failures and warnings, comes before the waivers, and follows the settings
    settings:
      overrides:
        - {rules: [sour], result: warn}
        - {rules: [salty], result: fail}
        - {rules: [stale], result: skip}
        - {rules: [s*], result: fail, severity: critical}
      waivers: [{rules: [salty, stale], reason: known}]
    objects: {<<: *sour, data: {say: "warn salty low\nerror sick low\nfail sour low\nfail stale low\npass sweet low"}}
    steps:
      - expect:
          findings:
            - {rule: salty, result: skip, severity: critical, waiver: known}
            - &sick {rule: sick, result: error, severity: low}
            - {rule: sour, result: warn, severity: critical}
            - {rule: stale, result: skip, severity: critical}
            - &sweet {rule: sweet, result: pass, severity: low}
      # The plugin now fails, so only the host can have changed the findings back.
      - patch: {<<: *sour, data: {trouble: retry}}
      - configure: {overrides: [], waivers: []}
      - expect:
          failures: [not now, ...]
          findings:
            - {rule: salty, result: warn, severity: low}
            - *sick
            - {rule: sour, result: fail, severity: low}
            - {rule: stale, result: fail, severity: low}
            - *sweet

  - name: a waiver follows the labels of its object's Namespace, with no event
    settings:
      waivers: [{namespaceSelector: env=test, reason: it is a test}]
    objects: {<<: *sour, metadata: {namespace: lab, name: a}}
    steps:
      - expect: {output: [a changed], findings: [sour ConfigMap/lab/a]}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {env: test}}}
      - expect: {output: [], findings: [{result: skip, waiver: it is a test}]}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {env: prod}}}
      - expect: {output: [], findings: [sour ConfigMap/lab/a]}

  - name: findings and lookups follow a namespaceSelector
    settings:
      subscriptions: [{name: configmaps, namespaceSelector: "!exempt"}, {name: services, namespaceSelector: served}]
    objects:
      - {<<: *sour, metadata: {namespace: lab, name: a}, data: {get: web}}
      - {apiVersion: v1, kind: Service, metadata: {namespace: lab, name: web}, spec: {clusterIP: None}}
    steps:
      - expect: {output: [a changed], findings: [get ConfigMap/lab/a]}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {served: ""}}}
      - expect: {output: [a lookup], findings: []}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {served: null}}}
      - expect: {output: [a lookup], findings: [get ConfigMap/lab/a]}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {exempt: ""}}}
      - expect: {findings: []}
