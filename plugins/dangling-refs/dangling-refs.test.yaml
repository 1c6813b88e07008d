tests:
  - name: a finding goes when its ConfigMap is created, and is back when that is deleted
    objects:
      - &deployment
        apiVersion: apps/v1
        kind: Deployment
        metadata: &web {namespace: shop, name: web}
        spec:
          replicas: 0
          selector: &selector {matchLabels: {app: web}}
          template:
            metadata: &labels {labels: {app: web, tier: front}}
            spec: &uses-settings
              containers: [{name: app, image: app, envFrom: [{configMapRef: {name: settings}}]}]
              volumes: [{name: files, configMap: {name: settings}}]
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: other, name: settings}}
    steps:
      - expect: &missing
          findings:
            - rule: missing-configmap
              object: Deployment/shop/web
              message: ConfigMap `settings`, named by container `app` and volume `files`, does not exist
      - apply: &settings {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}}
      - expect: {findings: []}
      - delete: ConfigMap/shop/settings
      - expect: *missing

  - name: every place that names a ConfigMap counts, unless it is optional or the cluster's own
    objects:
      - &pod
        apiVersion: v1
        kind: Pod
        metadata: *web
        spec:
          initContainers:
            - name: setup
              image: app
              env:
                - {name: PLAIN, value: a}
                - {name: KEY, valueFrom: {configMapKeyRef: {name: key, key: a}}}
                - {name: MAYBE, valueFrom: {configMapKeyRef: {name: maybe, key: a, optional: true}}}
          containers:
            - name: app
              image: app
              envFrom: [{secretRef: {name: token}}, {configMapRef: {name: whole}}, {configMapRef: {name: maybe, optional: true}}]
          volumes:
            - {name: maybe, configMap: {name: maybe, optional: true}}
            - {name: odd, configMap: {name: ../odd}}
            - {name: all, projected: {sources: [{configMap: {name: kube-root-ca.crt}}, {configMap: {name: part}}]}}
    steps:
      - expect:
          findings:
            - {rule: missing-configmap, message: "`key`, named by init container `setup`", container: setup, field: /spec/initContainers/0/env/1/valueFrom/configMapKeyRef/name}
            - {rule: missing-configmap, message: "`whole`, named by container `app`"}
            - {rule: missing-configmap, message: "`../odd`, named by volume `odd`"}
            - {rule: missing-configmap, message: "`part`, named by volume `all`", field: /spec/volumes/2/projected/sources/1/configMap/name}

  - name: a Pod or Job that has ended needs nothing
    objects:
      - {<<: *pod, spec: *uses-settings}
      - &job {apiVersion: batch/v1, kind: Job, metadata: *web, spec: {template: {spec: {<<: *uses-settings, restartPolicy: Never}}}}
    steps:
      - expect: {findings: [missing-configmap Pod/shop/web, missing-configmap Job/shop/web]}
      - patch: {apiVersion: v1, kind: Pod, metadata: *web, status: {phase: Succeeded}}
      - patch: &failed-job
          apiVersion: batch/v1
          kind: Job
          metadata: *web
          status:
            startTime: "2030-01-01T00:00:00Z"
            conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
      - expect: {findings: []}

  - name: an Ingress and a StatefulSet need their Services
    objects:
      - apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata: *web
        spec:
          defaultBackend: {service: {name: fallback, port: {number: 80}}}
          rules:
            - {host: empty.example.com}
            - host: shop.example.com
              http:
                paths:
                  - {path: /cart, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
                  - {path: /icons, pathType: Prefix, backend: {resource: {apiGroup: example.com, kind: Bucket, name: icons}}}
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: *web
        spec: {serviceName: web, selector: *selector, template: &template {metadata: *labels, spec: &plain {containers: [{name: app, image: app}]}}}
    steps:
      - expect:
          findings:
            - &fallback {rule: missing-service, message: "Service `fallback`, named by the default backend"}
            - {rule: missing-service, object: Ingress/shop/web, message: "`web`, named by the path `shop.example.com/cart`", field: /spec/rules/1/http/paths/0/backend/service/name}
            - {rule: missing-service, object: StatefulSet/shop/web, message: "`web`, named by serviceName"}
      - apply: &service {apiVersion: v1, kind: Service, metadata: *web, spec: {clusterIP: None, selector: {app: web, tier: front}}}
      - expect: {findings: [*fallback]}

  - name: a Service needs a Pod in its namespace with all of its labels
    objects:
      - *service
      - {<<: *pod, metadata: {<<: *labels, namespace: other, name: web}, spec: *plain}
      - {<<: *pod, metadata: {<<: *web, labels: {app: web}}, spec: *plain}
      - {apiVersion: v1, kind: PodTemplate, metadata: *web, template: *template}
    steps:
      - expect: &unmatched
          findings: [{rule: selects-no-pod, object: Service/shop/web, message: "the labels `app=web,tier=front`"}]
      - patch: {apiVersion: v1, kind: Pod, metadata: {<<: *web, labels: {tier: front}}}
      - expect: {findings: []}
      - delete: Pod/shop/web
      - expect: *unmatched

  - name: a template will do, whichever labels select it, and an old ReplicaSet's will not
    objects:
      - *service
      - *settings
      - {<<: *service, metadata: {namespace: shop, name: front}, spec: {clusterIP: None, selector: {tier: front}}}
    steps:
      - expect: &both {findings: [selects-no-pod Service/shop/web, selects-no-pod Service/shop/front]}
      - apply: *deployment
      - expect: {findings: []}
      - apply:
          <<: *deployment
          kind: ReplicaSet
          metadata: {<<: *web, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]}
      - patch: {<<: *deployment, spec: {template: {metadata: {labels: {tier: back}}}}}
      - expect: *both

  - name: the label that a StatefulSet gives each Pod counts
    objects:
      - {apiVersion: apps/v1, kind: StatefulSet, metadata: *web, spec: {selector: *selector, template: *template}}
      - {<<: *service, spec: {clusterIP: None, selector: {app: web, statefulset.kubernetes.io/pod-name: web-0}}}
      - <<: *service
        metadata: {namespace: shop, name: db}
        spec: {clusterIP: None, selector: {statefulset.kubernetes.io/pod-name: db-0}}
    steps:
      - expect: {findings: [selects-no-pod Service/shop/db]}

  - name: a Service with no selector, or for an external name, selects nothing on purpose
    objects:
      - {<<: *service, spec: {clusterIP: None, selector: null}}
      - <<: *service
        metadata: {namespace: shop, name: external}
        spec: {type: ExternalName, externalName: example.com, selector: {app: web}}
    steps:
      - expect: {findings: []}

  - name: the example's waiver accepts an operator's Service
    objects: [{<<: *service, metadata: {<<: *web, labels: {operated-prometheus: "true"}}}]
    steps:
      - expect: {findings: [{rule: selects-no-pod, result: skip}]}

  - name: it does without workload kinds, and not without what they refer to
    settings: {subscriptions: [{name: services}, {name: daemonsets}]}
    objects: [*service]
    steps:
      - expect: *unmatched
      - apply: {<<: *deployment, kind: DaemonSet, spec: {selector: *selector, template: {metadata: *labels, spec: *uses-settings}}}
      - expect:
          findings: [{rule: plugin-failed, result: error, object: DaemonSet/shop/web}]
          failures: [{message: there is no subscription `configmaps`, permanent: true}]

  - name: a selector that is not made of labels is an error
    memoryOnly: a cluster refuses these objects
    steps:
      - apply: {<<: *service, spec: {selector: {app: "web,tier"}}}
      - apply: {<<: *service, spec: {selector: {version: 1}}}
      - expect:
          failures:
            - {message: '"web,tier" is not a label value', permanent: true}
            - {message: cannot decode /spec/selector, permanent: true}

  - name: each of several containers that name a ConfigMap has a finding
    settings: {waivers: [{containers: [app], reason: it is not deployed yet}]}
    objects:
      - <<: *pod
        spec:
          containers:
            - {name: app, image: app, envFrom: &settings-source [{configMapRef: {name: settings}}]}
            - {name: proxy, image: proxy, envFrom: *settings-source}
          volumes: [{name: files, configMap: {name: settings}}]
    steps:
      - expect:
          findings:
            - {result: skip, message: "named by container `app`, does"}
            - {result: fail, message: "named by container `proxy`, does", image: proxy}
            - {result: fail, message: "named by volume `files`, does"}

  - name: a Job that names an owner still needs its own ConfigMaps
    objects:
      - apiVersion: batch/v1
        kind: CronJob
        metadata: *web
        spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {<<: *plain, restartPolicy: Never}}}}}
    steps:
      - apply:
          <<: *job
          metadata: {<<: *web, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: web, controller: true}]}
      - expect: {findings: [missing-configmap Job/shop/web]}

  - name: a Pod or Job that has ended serves no Service
    objects:
      - *service
      - {<<: *pod, metadata: {<<: [*web, *labels]}, spec: *plain}
      - {<<: *job, spec: {template: {metadata: *labels, spec: {<<: *plain, restartPolicy: Never}}}}
    steps:
      - patch: {apiVersion: v1, kind: Pod, metadata: *web, status: {phase: Succeeded}}
      - expect: {findings: []}
      - patch: *failed-job
      - expect: *unmatched

  - name: an action is no Service, and those that it forwards to are
    objects:
      - &actions
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata:
          <<: *web
          annotations:
            alb.ingress.kubernetes.io/actions.deny: '{"type": "fixed-response", "fixedResponseConfig": {"statusCode": "404"}}'
            alb.ingress.kubernetes.io/actions.split: '{"type": "forward", "forwardConfig": {"targetGroups": [{"serviceName": "blue"}]}}'
        spec:
          defaultBackend: {service: {name: deny, port: &action {name: use-annotation}}}
          rules:
            - http:
                paths:
                  - {path: /a, pathType: Prefix, backend: {service: {name: split, port: *action}}}
                  - {path: /b, pathType: Prefix, backend: {service: {name: typo, port: *action}}}
    steps:
      - expect:
          findings:
            - &blue {message: "Service `blue`, named by the action `split`", field: /metadata/annotations/alb.ingress.kubernetes.io~1actions.split}
            - {message: "Service `typo`, named by the path `/b`"}
      - patch: {<<: *actions, metadata: {<<: *web, annotations: {alb.ingress.kubernetes.io/actions.typo: "{}"}}}
      - expect: {findings: [*blue]}

  - name: a Service selects the template of an added kind
    settings: &added
      config: {extraKinds: [{apiVersion: example.com/v1, kind: Runner, template: /spec/pod, optional: true}]}
      allow: {kubernetes: [{apiVersion: example.com/v1, kind: Runner, verbs: [list, watch]}]}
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
      - *service
    steps:
      - expect: *unmatched
      - apply: &runner {apiVersion: example.com/v1, kind: Runner, metadata: *web, spec: {pod: *template}}
      - expect: {findings: []}

  - name: a Service selects the template of a kind that is installed later
    settings: *added
    objects: [*service]
    steps:
      - expect: *unmatched
      - apply: *crd
      - apply: *runner
      - advance: 1m
      - expect: {findings: []}

  - name: a Service selects the template of a kind under `subscriptions`
    settings: {subscriptions: [{name: services}, {apiVersion: example.com/v1, kind: Runner, optional: true}]}
    objects: [*service]
    steps:
      - expect: *unmatched
      - apply: *crd
      - apply: {<<: *runner, spec: {template: *template}}
      - advance: 1m
      - expect: {findings: []}

  - name: an unknown key does not load
    steps:
      - configure: {config: {secrets: true}}
      - expect: {failures: [{message: unknown key `secrets`, permanent: true}]}
