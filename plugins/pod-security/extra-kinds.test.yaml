plugin: pod-security
settings:
  allow: {kubernetes: [{apiVersion: example.com/v1, kind: Runner, verbs: [list, watch]}]}
tests:
  - name: an added kind is evaluated beside the built-in ones, until the config drops it
    settings: &added {config: {extraKinds: [&runners {apiVersion: example.com/v1, kind: Runner, template: /spec/pod}]}}
    objects:
      - &crd
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: runners.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {kind: Runner, plural: runners}
          versions:
            - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      - &runner
        apiVersion: example.com/v1
        kind: Runner
        metadata: &web {namespace: shop, name: web}
        spec: {pod: {spec: &spec {hostPID: true, restartPolicy: Never, containers: [{name: app, image: app}]}}}
      - &pod {apiVersion: v1, kind: Pod, metadata: *web, spec: *spec}
    steps:
      - expect: &both
          findings: [{object: Runner/shop/web, result: fail, field: /spec/pod/spec/hostPID}, host-namespaces Pod/shop/web]
      - reload
      - restart
      - expect: *both
      - configure: {config: {}}
      - expect: {findings: [host-namespaces Pod/shop/web]}

  - name: a Job is left to an added kind
    settings: *added
    objects: [*crd, *runner]
    steps:
      - apply:
          apiVersion: batch/v1
          kind: Job
          metadata: {<<: *web, ownerReferences: [{apiVersion: example.com/v1, kind: Runner, name: web, controller: true}]}
          spec: {template: {spec: *spec}}
      - expect: {findings: [host-namespaces Runner/shop/web]}

  - name: a kind under `subscriptions` needs no grant, and takes its template from the config
    settings: {<<: *added, allow: {}, subscriptions: [{apiVersion: example.com/v1, kind: Runner}]}
    objects: [*crd, *runner]
    steps:
      - expect: {findings: [host-namespaces Runner/shop/web]}

  - name: a template in the wrong place is an error
    settings: {config: {extraKinds: [{apiVersion: example.com/v1, kind: Runner}]}}
    objects: [*crd, *runner]
    steps:
      - expect:
          findings: [{rule: plugin-failed, result: error, object: Runner/shop/web}]
          failures: [{message: there are no containers at /spec/template/spec/containers, permanent: true}]

  - name: an optional kind joins when it is installed
    settings: {config: {extraKinds: [{<<: *runners, optional: true}]}}
    objects: [*pod]
    steps:
      - expect: {findings: [host-namespaces Pod/shop/web], logs: [{level: warn, message: Runner}]}
      - apply: *crd
      - apply: *runner
      - advance: 1m
      - expect: *both

  - name: an entry that cannot work does not load
    objects: [*crd]
    steps:
      - configure: {config: {extraKinds: [{apiVersion: example.com/v1, kind: Builder}]}}
      - configure: {config: {extraKinds: [*runners, {<<: *runners, apiVersion: example.com/v2}]}}
      - configure: {config: {extraKinds: [{apiVersion: apps/v1, kind: Deployment}]}}
      - configure: {config: {extraKinds: [{<<: *runners, template: spec.pod}]}}
      - configure: {config: {extraKinds: [{<<: *runners, path: /spec/pod}]}}
      - expect:
          failures:
            - {message: "add {apiVersion: example.com/v1, kind: Builder, verbs: [list, watch]} under allow", permanent: true}
            - {message: Runner is listed twice, permanent: true}
            - {message: Deployment is built in, permanent: true}
            - {message: needs a `template` that is a JSON pointer, permanent: true}
            - {message: unknown key `path`, permanent: true}
