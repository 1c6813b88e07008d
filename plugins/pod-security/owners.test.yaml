plugin: pod-security
tests:
  - name: a Job that differs from its CronJob is evaluated
    objects:
      - &cron-job
        apiVersion: batch/v1
        kind: CronJob
        metadata: &web {namespace: shop, name: web}
        spec:
          schedule: "@daily"
          jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [&app {name: app, image: app}]}}}}
    steps:
      - apply: &job
          apiVersion: batch/v1
          kind: Job
          metadata: {<<: *web, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: web, controller: true}]}
          spec: &tracing
            template: {spec: {restartPolicy: Never, containers: [{<<: *app, securityContext: &ptrace {capabilities: {add: [SYS_PTRACE]}}}]}}
      - expect: {findings: [{object: Job/shop/web, field: /spec/template/spec/containers/0/securityContext/capabilities/add}]}
      - patch: &tracing-cron-job {<<: *cron-job, spec: {schedule: "@daily", jobTemplate: {spec: *tracing}}}
      - expect: {findings: [capabilities CronJob/shop/web]}
      - patch:
          <<: *cron-job
          spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: app, image: other, securityContext: *ptrace}]}}}}}
      - expect: {findings: [{object: CronJob/shop/web, image: other}, {object: Job/shop/web, image: app}]}

  - name: an owner that is only cached stands in for nothing
    settings: {subscriptions: [{name: jobs}, {name: cronjobs, events: []}]}
    objects: [*tracing-cron-job]
    steps:
      - apply: *job
      - expect: {findings: [capabilities Job/shop/web]}

  - name: a Job is not left to another Job
    objects: [{<<: *job, metadata: {namespace: shop, name: first}}]
    steps:
      - apply:
          <<: *job
          metadata: {<<: *web, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: first, controller: true}]}
      - expect: {findings: [capabilities Job/shop/first, capabilities Job/shop/web]}

  - name: an old ReplicaSet fails until it is scaled to zero, and then warns
    objects:
      - &deployment
        apiVersion: apps/v1
        kind: Deployment
        metadata: *web
        spec: {selector: &selector {matchLabels: {app: web}}, template: {metadata: &labels {labels: {app: web}}, spec: {containers: [*app]}}}
    steps:
      - apply: &replica-set
          apiVersion: apps/v1
          kind: ReplicaSet
          metadata: {<<: *web, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]}
          spec: {replicas: 1, selector: *selector, template: {metadata: *labels, spec: {hostPID: true, containers: [*app]}}}
      - expect: &fails {findings: [host-namespaces ReplicaSet/shop/web]}
      - patch: {<<: *replica-set, metadata: *web, spec: {replicas: 0}}
      - expect: {findings: [{object: ReplicaSet/shop/web, result: warn, message: only a rollback would run}]}
      - patch: {<<: *replica-set, metadata: {<<: *web, ownerReferences: null}, spec: {}}
      - expect: *fails
