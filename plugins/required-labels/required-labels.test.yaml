tests:
  - name: each label that is missing or wrong is a finding, until it is set
    objects:
      - &deployment
        apiVersion: apps/v1
        kind: Deployment
        metadata: {namespace: shop, name: web, labels: {environment: prod}}
        spec:
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: &pod {containers: [{name: app, image: app}]}}
    steps:
      - expect:
          findings:
            - {rule: missing-label, severity: low, message: "the label `app.kubernetes.io/name` is missing", field: /metadata/labels/app.kubernetes.io~1name}
            - {rule: missing-label, message: "`team` is missing; set it to a value that matches `[a-z]+(-[a-z]+)*`"}
            - {rule: label-value, message: "is `prod`; set it to one of [development, staging, production]"}
      - patch:
          <<: *deployment
          metadata: {namespace: shop, name: web, labels: {app.kubernetes.io/name: "", environment: staging, team: web-shop}}
      - expect: {findings: []}

  - name: a pattern must match the whole value, of any kind that is subscribed to
    settings:
      subscriptions: [{apiVersion: v1, kind: ConfigMap, metadataOnly: true}]
      config: {labels: {tier: {pattern: web|db}}}
    objects:
      - *deployment
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: exact, labels: {tier: db}}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: start, labels: {tier: website}}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: end, labels: {tier: mongodb}}}
    steps:
      - expect: {findings: [label-value ConfigMap/shop/start, label-value ConfigMap/shop/end]}

  - name: with no config it requires a name, on a Deployment and its Pods but not its ReplicaSets
    settings: {config: {}}
    objects: [*deployment]
    steps:
      - apply:
          - <<: *deployment
            kind: ReplicaSet
            metadata:
              namespace: shop
              name: web
              ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
          - {apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web}, spec: *pod}
          - {apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: db, labels: {app.kubernetes.io/name: db}}, spec: *pod}
      - expect: {findings: [missing-label Deployment/shop/web, missing-label Pod/shop/web]}

  - name: a Job is left to its CronJob only with the labels that the CronJob gives it
    settings: {config: {labels: {team: {values: [shop]}}}}
    objects:
      - &cron-job
        apiVersion: batch/v1
        kind: CronJob
        metadata: {namespace: shop, name: web, labels: {team: shop}}
        spec: {schedule: "@daily", jobTemplate: {spec: &job {template: {spec: {<<: *pod, restartPolicy: Never}}}}}
    steps:
      - apply:
          apiVersion: batch/v1
          kind: Job
          metadata:
            namespace: shop
            name: web
            ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: web, controller: true}]
          spec: *job
      - expect: {findings: []}
      - patch: {<<: *cron-job, spec: {jobTemplate: {metadata: {labels: {team: shop}}}}}
      - expect: {findings: [missing-label Job/shop/web]}

  - name: an added kind is evaluated beside the workloads
    settings:
      config: {extraKinds: [{apiVersion: v1, kind: ConfigMap}]}
      allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [list, watch]}]}
    objects: [*deployment, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: prices}}]
    steps:
      - expect: {findings: [missing-label Deployment/shop/web, missing-label ConfigMap/shop/prices]}

  - name: workloads can be cached as metadata only
    settings: {config: {}, subscriptions: [{name: replicasets, metadataOnly: true}, {name: cronjobs, metadataOnly: true}]}
    objects: [*cron-job]
    steps:
      - expect: {findings: [missing-label CronJob/shop/web]}

  - name: a label with nothing after its key is required
    settings: {config: {labels: {team: null}}}
    objects: [*deployment]
    steps:
      - expect: {findings: [{rule: missing-label, message: "`team` is missing"}]}

  - name: a requirement that makes no sense does not load
    steps:
      - configure: {config: {labels: {}}}
      - configure: {config: {labels: {team=web: {}}}}
      - configure: {config: {labels: {team: {values: []}}}}
      - configure: {config: {labels: {team: {values: [a], pattern: a}}}}
      - configure: {config: {labels: {team: {pattern: "a)|(b"}}}}
      - configure: {config: {labels: {team: {regex: a}}}}
      - configure: {config: {label: team}}
      - expect:
          failures:
            - {message: "`config.labels` is empty", permanent: true}
            - {message: "`team=web` is not a label's key", permanent: true}
            - {message: "`team` has empty `values`", permanent: true}
            - {message: "`team` has both `values` and `pattern`", permanent: true}
            - {message: "`team` has a bad `pattern`", permanent: true}
            - {message: "unknown key `regex`", permanent: true}
            - {message: "unknown key `label`", permanent: true}
