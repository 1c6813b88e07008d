settings:
  config:
    labels: {team: unassigned}
    annotations: {example.com/scrape: "true"}
    requests: {cpu: 50m, memory: 64Mi}
    securityContext: {allowPrivilegeEscalation: false, runAsNonRoot: true, capabilities: {drop: [ALL]}}
    podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
    registries: {docker.io: registry.example.com/hub, docker.io/shop: registry.example.com/shop}
tests:
  - name: a bare Pod gets every default, and keeps them when it is applied again
    steps:
      - submit:
          apply: &pod
            apiVersion: v1
            kind: Pod
            metadata: &web {namespace: shop, name: web}
            spec: &bare {containers: [{name: app, image: "nginx:1.29"}]}
      - submit: {apply: *pod}
      - expect:
          decisions: [allowed, allowed]
          objects:
            - <<: *pod
              metadata: {<<: *web, labels: {team: unassigned}, annotations: {example.com/scrape: "true"}}
              spec: &filled
                securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
                containers:
                  - image: registry.example.com/hub/library/nginx:1.29
                    resources: {requests: {cpu: 50m, memory: 64Mi}}
                    securityContext: {allowPrivilegeEscalation: false, runAsNonRoot: true, capabilities: {drop: [ALL]}}

  - name: what is written stays, and no default contradicts it
    steps:
      - submit:
          apply: &deployment
            apiVersion: apps/v1
            kind: Deployment
            metadata: {<<: *web, labels: {team: shop}}
            spec:
              selector: &selector {matchLabels: {app: web}}
              template:
                metadata: &labelled {labels: {app: web}}
                spec:
                  securityContext: {seccompProfile: {type: Unconfined}}
                  containers:
                    - {name: limited, image: shop/web@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef, resources: {limits: {cpu: 10m}, requests: {memory: 1Gi}}}
                    - {name: root, image: registry.example.com/hub/a, securityContext: {runAsUser: 0, capabilities: {drop: [KILL]}}}
                    - {name: admin, image: images.example.org/a, securityContext: {capabilities: {add: [SYS_ADMIN]}}}
      - expect:
          decisions:
            - object:
                metadata: {labels: {team: shop}}
                spec:
                  template:
                    metadata: {labels: {app: web, team: unassigned}}
                    spec:
                      securityContext: {runAsNonRoot: null, seccompProfile: {type: Unconfined}}
                      containers:
                        - image: registry.example.com/shop/web@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
                          resources: {requests: {cpu: null, memory: 1Gi}}
                        - image: registry.example.com/hub/a
                          securityContext: {runAsNonRoot: null, capabilities: {drop: [KILL]}}
                        - image: images.example.org/a
                          securityContext: {allowPrivilegeEscalation: null, capabilities: {add: [SYS_ADMIN], drop: [ALL]}}

  - name: a Pod for Windows gets no security context
    steps:
      - submit: {apply: {<<: *pod, spec: {<<: *bare, os: {name: windows}}}}
      - expect:
          decisions: [{object: {spec: {securityContext: {}, containers: [{securityContext: null, resources: {requests: {cpu: 50m}}}]}}}]

  - name: an update starts no rollout of its own
    objects:
      - &old {<<: *deployment, spec: {selector: *selector, template: &template {metadata: *labelled, spec: *bare}}}
    steps:
      - submit: {patch: {<<: *old, spec: {replicas: 3}}}
      - expect:
          decisions: [{object: {spec: {template: {metadata: {annotations: null}, spec: {containers: [{image: "nginx:1.29"}]}}}}}]
      - submit: {patch: {<<: *old, spec: {template: {metadata: {labels: {version: "2"}}}}}}
      - expect: {objects: [{<<: *old, spec: {template: {spec: *filled}}}]}

  - name: an old Pod can still be edited, and its new images and ephemeral containers are filled in
    objects: [*pod]
    steps:
      - submit: {patch: {<<: *pod, metadata: {<<: *web, labels: {a: b}}, spec: {}}}
      - expect:
          decisions: [{object: {spec: {containers: [{image: "nginx:1.29", resources: {}, securityContext: null}]}}}]
      - submit: {apply: {<<: *pod, spec: {containers: [{name: app, image: "nginx:1.30"}]}}}
      - submit:
          subresource: ephemeralcontainers
          patch: {<<: *pod, spec: {ephemeralContainers: [{name: debug, image: busybox}]}}
      - expect:
          objects:
            - <<: *pod
              spec:
                containers: [{image: "registry.example.com/hub/library/nginx:1.30", securityContext: null}]
                ephemeralContainers:
                  - {image: registry.example.com/hub/library/busybox, resources: {}, securityContext: {runAsNonRoot: true}}

  - name: a Deployment's ReplicaSet stays as its controller made it
    objects: [*old]
    steps:
      - submit:
          apply:
            apiVersion: apps/v1
            kind: ReplicaSet
            metadata: {<<: *web, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]}
            spec: {selector: *selector, template: *template}
      - expect: {decisions: [{allowed: true, patch: []}]}

  - name: a CronJob's template is filled in, and another kind gets labels
    settings:
      subscriptions: [{name: cronjobs}, {apiVersion: v1, kind: ConfigMap, events: [], operations: [CREATE]}]
    steps:
      - submit:
          apply:
            apiVersion: batch/v1
            kind: CronJob
            metadata: *web
            spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {<<: *bare, restartPolicy: Never}}}}}
      - submit: {apply: {apiVersion: v1, kind: ConfigMap, metadata: *web}}
      - expect:
          decisions:
            - object: {spec: {jobTemplate: {spec: {template: {spec: *filled}}}}}
            - object: {metadata: {labels: {team: unassigned}}}

  - name: in warn mode it says what it would change
    settings: {admission: {mode: warn}, config: {labels: {team: unassigned}}}
    steps:
      - submit: {apply: *pod}
      - expect: {decisions: [{allowed: true, patch: [], warnings: [defaults would change /metadata/labels]}]}

  - name: settings that would break every Pod do not load
    steps:
      - configure: {config: {}}
      - configure: {config: {labels: {team: "a b"}}}
      - configure: {config: {annotations: {"a b": c}}}
      - configure: {config: {requests: {memroy: 1Mi}}}
      - configure: {config: {requests: {memory: 1MB}}}
      - configure: {config: {securityContext: {runAsNonroot: true}}}
      - configure: {config: {registries: {docker.io: a.example.com, a.example.com/b: c.example.com}}}
      - expect:
          failures:
            - {permanent: true, message: no default to set}
            - {permanent: true, message: is not a label value}
            - {permanent: true, message: is not a label key}
            - {permanent: true, message: takes only cpu}
            - {permanent: true, message: is not a quantity}
            - {permanent: true, message: runAsNonroot}
            - {permanent: true, message: both to a.example.com/b and away from it}
