# What becomes of findings and patches at admission.
plugin: judge
settings:
  module: ../../target/wasm32-wasip2/plugin/examples/judge.wasm
  admission: {mode: enforce}
tests:
  - name: a failure refuses the request, with the policy, the rule and the way out
    steps:
      - submit:
          apply: &bad
            apiVersion: v1
            kind: ConfigMap
            metadata: &a {namespace: shop, name: a}
            data: {say: "fail owner high no owner\nwarn size low it is large\npass other"}
      - expect:
          decisions:
            - allowed: false
              warnings: ["judge/size: it is large"]
              message: |-
                policy `judge` refuses ConfigMap/shop/a
                  owner: no owner
                to go on, change the object, or ask an administrator to add this under `waivers` in the policy's settings:
                  - {rules: ["owner"], kinds: ["ConfigMap"], namespaces: ["shop"], names: ["a"], reason: WHY}
          absent: [ConfigMap/shop/a]
          findings: []
          output: []

  - name: warn mode and a dry run only warn, also for an error
    settings: {admission: {mode: warn}}
    steps:
      - submit: {apply: *bad, dryRun: true}
      - submit: {apply: &erring {<<: *bad, data: {say: error scan high no scanner}}, dryRun: true}
      - configure: {admission: {mode: enforce}, dryRun: true}
      - submit: {apply: *bad, dryRun: true}
      - expect:
          failures: [&error {handler: validate, permanent: true, message: "scan: no scanner"}]
          decisions:
            - &warned {allowed: true, warnings: ["judge/owner: no owner", judge/size]}
            - &ignored {allowed: true, warnings: ["could not evaluate the request: scan: no scanner"]}
            - *warned
          absent: [ConfigMap/shop/a]

  - name: an error follows failurePolicy, and Ignore lets no failure pass
    steps:
      - submit: {apply: *erring}
      - configure: {admission: {mode: enforce, failurePolicy: Ignore}}
      - submit: {apply: *erring, dryRun: true}
      - submit: {apply: {<<: *bad, data: {say: "error scan high no scanner\nfail owner"}}}
      - expect:
          failures: [*error, *error, *error]
          decisions: [refused its `failurePolicy` is Fail, *ignored, "refused owner: it says so"]

  - name: only a new failure refuses an update
    objects: [&offender {<<: *bad, data: {say: fail owner high no owner}}]
    steps:
      - submit: {patch: {<<: *offender, data: {other: "1"}}}
      - submit: {patch: {<<: *offender, data: {say: fail owner high a wrong owner}}}
      - submit: {patch: {<<: *offender, data: {say: "fail owner high no owner\nfail size"}}}
      - submit: {delete: ConfigMap/shop/a}
      - expect:
          decisions:
            - {allowed: true, warnings: ["judge/owner: no owner (as before this change)"]}
            - refused a wrong owner
            - {allowed: false, message: "ConfigMap/shop/a\n  size: it says so\nto go on"}
            - allowed

  - name: a failure is new if the old object was waived, or outside the subscription
    settings:
      subscriptions: [{name: configmaps, labelSelector: checked=yes}]
      waivers: [{labelSelector: waived=yes, reason: a test}]
    steps:
      - submit: {apply: *offender}
      - submit: {patch: {<<: *offender, metadata: {<<: *a, labels: {checked: "yes"}}}}
      - submit: {patch: {<<: *offender, metadata: {<<: *a, labels: {checked: "yes", waived: "yes"}}}}
      - submit: {patch: {<<: *offender, metadata: {<<: *a, labels: {waived: null}}}}
      - expect: {decisions: [allowed, refused, allowed, refused]}

  - name: overrides apply, and a waiver ends when it expires
    settings:
      overrides: [{rules: [size], result: fail}]
      waivers: [{rules: [owner], reason: a test, expires: 2030-01-02}]
    steps:
      - submit: {apply: *offender, dryRun: true}
      - submit: {apply: *bad}
      - advance: 25h
      - submit: {apply: *offender}
      - expect: {decisions: [allowed, "refused ConfigMap/shop/a\n  size:", refused owner]}

  - name: a broken plugin does not keep a finalizer on a deleted object
    objects: [{<<: *erring, metadata: {<<: *a, finalizers: [example.com/hold]}}]
    steps:
      - delete: ConfigMap/shop/a
      - submit: {patch: {<<: *erring, metadata: {<<: *a, finalizers: null, labels: {a: b}}}}
      - submit: {patch: {<<: *erring, metadata: {<<: *a, finalizers: null}}}
      - expect: {failures: [*error, *error], decisions: [refused, *ignored], absent: [ConfigMap/shop/a]}

  - name: lookups read the caches, on a standby too, and a write is forbidden
    settings: {allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [patch]}]}}
    steps:
      - submit: {apply: &needy {<<: *bad, data: {get: web}}}
      - stop
      - apply: {apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web}, spec: {clusterIP: None}}
      - failover
      - submit: {apply: *needy}
      - submit: {patch: {<<: *needy, data: {write: "yes"}}}
      - submit: {patch: {<<: *needy, data: {exists: "yes"}}}
      - expect:
          failures: [&forbidden {handler: validate, permanent: true, message: cannot write}, *forbidden]
          decisions: [refused no Service for web, allowed, refused cannot write, refused read live]
          writes: []

  - name: the plugin gets the request, and deletes only if it asks for them
    steps:
      - submit: {apply: &asking {<<: *bad, metadata: {<<: *a, annotations: {keep: ""}}, data: {request: "1"}}}
      - submit: {patch: {<<: *asking, data: {request: "2"}}, user: deployer, groups: [ci], dryRun: true}
      - submit: {delete: ConfigMap/shop/a, dryRun: true}
      - configure: {subscriptions: [{name: configmaps, operations: [DELETE]}]}
      - submit: {delete: ConfigMap/shop/a}
      - submit: {patch: *offender}
      - expect:
          decisions:
            - warnings: ['"operation":"CREATE"']
            - warnings: ['[{"dryRun":true,"operation":"UPDATE","subresource":null,"user":{"extra":{},"groups":["ci"],"uid":"","username":"deployer"}},"1"]']
            - allowed
            - refused it must stay
            - allowed

  - name: kube-system is exempt unless the settings name it, and selectors leave out other namespaces
    objects: [{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: prod}}}]
    steps:
      - submit: &system {apply: {<<: *offender, metadata: {namespace: kube-system, name: a}}, dryRun: true}
      - configure: {subscriptions: [{name: configmaps, namespaces: [kube-*]}]}
      - submit: *system
      - submit: &shop {apply: *offender, dryRun: true}
      - configure: {subscriptions: [{name: configmaps, namespaces: ["*", kube-system]}]}
      - submit: *system
      - configure: {subscriptions: [{name: configmaps, namespaceSelector: tier=prod}]}
      - submit: *shop
      - submit: {apply: {<<: *offender, metadata: {namespace: lab, name: a}}}
      - expect: {decisions: [allowed, allowed, allowed, refused, refused, allowed]}

  - name: a Secret is reviewed only within the grant
    settings:
      subscriptions: [{apiVersion: v1, kind: Secret, metadataOnly: true}]
      allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch], names: [a]}]}
    steps:
      - submit: {apply: &secret {apiVersion: v1, kind: Secret, metadata: &said {<<: *a, annotations: {say: fail owner}}}}
      - submit: {apply: {<<: *secret, metadata: {<<: *said, name: b}}}
      - expect: {decisions: [refused, allowed]}

  - name: a change of live configuration reaches admission
    settings: {configFrom: {banned: {secret: {namespace: shop, name: rules, key: banned}}}}
    objects: [&rules {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: rules}, stringData: {banned: first}}]
    steps:
      - submit: &second {apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: second}}, dryRun: true}
      - patch: {<<: *rules, stringData: {banned: second}}
      - submit: *second
      - expect: {decisions: [allowed, refused that name is banned]}

  - name: a patch needs the grant, keeps the identity, and comes before validation
    settings: {allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [mutate], namespaces: [shop]}]}}
    steps:
      - submit: {apply: &mutable {<<: *bad, data: {mutate: once}}}
      - submit: {apply: {<<: *mutable, metadata: {namespace: lab, name: a}}}
      - submit: {patch: {<<: *mutable, data: {mutate: rename}}}
      - submit: {patch: {<<: *mutable, data: {mutate: report}}}
      - expect:
          failures: [&mutating {handler: mutate, permanent: true}, *mutating]
          decisions:
            - {allowed: true, patch: [{op: add, path: /data/mutated, value: "yes"}]}
            - {allowed: true, patch: []}
            - refused it changes /metadata/name
            - refused cannot report
          objects: [{<<: *mutable, data: {mutate: once, mutated: "yes"}}]
