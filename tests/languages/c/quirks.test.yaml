tests:
  - name: only the config's own keys are checked, and a kind has its handler
    settings: {config: {port: {other: ['}', '", "x": 1']}, thé: null}}
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}]
    steps:
      - expect:
          output: ["by kind: plain, Pod spec: null"]

  - name: an unknown key after a known one keeps it from loading
    settings: {config: {port: [1, {a: 2}], prot: hunter2}}
    steps:
      - expect:
          failures: [{handler: load, message: "bad `config`: unknown key `prot`", permanent: true}]

  - name: the handler for a subscription comes before the one for its kind
    settings: {subscriptions: [{name: labelled}]}
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: tea, labels: {team: a}}}]
    steps:
      - expect:
          output: ["by subscription: tea"]

  - name: an object with no route fails permanently
    objects: [{apiVersion: v1, kind: Service, metadata: {name: web}}]
    steps:
      - expect:
          failures: [{message: "no handler for the subscription `services` or the kind Service", permanent: true}]

  - name: the controller need not be the first owner, and wrapping no failure gives none
    objects:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: first}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: second}}
      - &pod
        apiVersion: v1
        kind: Pod
        metadata:
          name: owners
          ownerReferences:
            - {apiVersion: v1, kind: ServiceAccount, name: first, controller: false}
            - {apiVersion: v1, kind: ServiceAccount, name: second, controller: true}
        spec: {containers: [{name: web, image: web}]}
    steps:
      - expect:
          output: [{controller: second, reference: {apiVersion: v1, kind: Pod, name: owners, uid: ...}}]

  - name: a partial object lacks its generation
    objects: [{<<: *pod, metadata: {name: read}}]
    steps:
      - expect:
          failures: [{message: cannot read /metadata/generation, permanent: true}]

  - name: a partial object lacks its conditions
    objects: [{<<: *pod, metadata: {name: read, annotations: {part: condition}}}]
    steps:
      - expect:
          failures: [{message: cannot read /status/conditions, permanent: true}]

  - name: a partial object lacks its owners
    objects: [{<<: *pod, metadata: {name: read, annotations: {part: owners}}}]
    steps:
      - expect:
          failures: [{message: cannot read /metadata/ownerReferences, permanent: true}]

  - name: no status, subresource or strategic patch is written after a read of a missing part
    objects: [{<<: *pod, metadata: {name: write}}]
    steps:
      - expect:
          output: [invalid, invalid, invalid, invalid]
          writes: [apply ServiceAccount/default/robot]
          failures: [{message: the object is partial, permanent: true}]

  - name: a read of a missing part is retried if the handler wraps it so
    objects: [{<<: *pod, metadata: {name: retry}}]
    steps:
      - expect:
          failures: [{message: the object is partial, permanent: false}]

  - name: another failure does not hide a read of a missing part
    objects: [{<<: *pod, metadata: {name: other-failure}}]
    steps:
      - expect:
          failures: [{message: the object is partial, permanent: true}]

  - name: JSON is set and removed at a pointer
    objects: [{<<: *pod, metadata: {name: edits}}]
    steps:
      - expect:
          output:
            - 'gives {"a": [7, {"b": null}], "c": { }}'
            - 'gives {"a": [1, {"b": null},7], "c": { }}'
            - 'gives {"a": [1, {"b": {"x":7}}], "c": { }}'
            - 'gives {"a": [1, {"b": null}], "c": { "~/\"":7}}'
            - 'gives {"a": [1, {"b": null}], "c": { },"d":[{"e":7}]}'
            - gives 7
            - gives NULL
            - gives NULL
            - gives NULL
            - gives NULL
            - 'gives {"a": [ {"b": null}], "c": { }}'
            - 'gives {"a": [1], "c": { }}'
            - 'gives {"a": [1, {}], "c": { }}'
            - 'gives {"a": [1, {"b": null}]}'
            - 'gives {"a": [1, {"b": null}], "c": { }}'

  - name: a mutation that leaves NULL, or text that is not JSON, refuses the request
    settings:
      admission: {mode: enforce}
      allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [mutate]}]}
    steps:
      - submit: {apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: none}}}
      - submit: {apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: unquoted, annotations: {value: tea}}}}
      - expect:
          decisions: [refused, refused]
          failures: [set `json` to NULL, the edited object is not JSON]
