tests:
  - name: a policy audits what exists, and follows edits of itself, its binding and its parameters
    objects:
      - &policy
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: replicas}
        spec: &spec
          paramKind: {apiVersion: v1, kind: ConfigMap}
          matchConstraints: &deployments
            resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]
          validations:
            - expression: object.spec.replicas <= int(params.data.most)
              messageExpression: "'at most ' + params.data.most"
      - &binding
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: everywhere}
        spec:
          policyName: replicas
          validationActions: [Deny]
          paramRef: {name: limits, parameterNotFoundAction: Deny}
      - &limits {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: limits}, data: {most: "3"}}
      - &web
        apiVersion: apps/v1
        kind: Deployment
        metadata: {namespace: shop, name: web, labels: {team: shop}}
        spec:
          replicas: 5
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "app:latest"}]}}
    steps:
      - expect:
          findings: [{rule: replicas, category: everywhere, object: Deployment/shop/web, result: fail, message: at most 3}]
      - patch: {<<: *limits, data: {most: "5"}}
      - expect: {findings: []}
      - patch: {<<: *policy, spec: {validations: [{expression: object.spec.replicas < int(params.data.most)}]}}
      - expect: {findings: [{result: fail, message: "failed expression: object.spec.replicas < int(params.data.most)"}]}
      - patch: {<<: *binding, spec: {validationActions: [Warn]}}
      - expect: {findings: [{rule: replicas, result: warn}]}
      - delete: ConfigMap/shop/limits
      - expect: {findings: [{result: error, message: no params found}]}
      - delete: ValidatingAdmissionPolicyBinding/everywhere
      - expect: {findings: [{object: ValidatingAdmissionPolicy/replicas, result: warn, message: has no binding}]}
      - apply: [*binding, *limits]
      - expect: {findings: [replicas Deployment/shop/web]}
      - delete: ValidatingAdmissionPolicy/replicas
      - expect: {findings: [{object: ValidatingAdmissionPolicyBinding/everywhere, result: warn, message: which is missing}]}

  - name: an edit while the host is down, or after a reload, takes effect
    objects: [*policy, *binding, *limits, *web]
    steps:
      - expect: {findings: [replicas Deployment/shop/web]}
      - stop
      - patch: {<<: *policy, spec: {validations: [{expression: "false", message: second}]}}
      - start
      - expect: {findings: [{message: second}]}
      - reload
      - patch: {<<: *policy, spec: {validations: [{expression: "false", message: third}]}}
      - expect: {findings: [{message: third}]}

  - name: a policy that stops matching a kind clears its findings, and another's stay
    objects:
      - &never
        <<: *policy
        spec: {matchConstraints: *deployments, validations: [{expression: "false"}]}
      - &bound {<<: *binding, spec: {policyName: replicas, validationActions: [Deny]}}
      - {<<: *never, metadata: {name: other}}
      - {<<: *binding, metadata: {name: other}, spec: {policyName: other, validationActions: [Deny]}}
      - *web
    steps:
      - expect: {findings: [replicas Deployment/shop/web, other Deployment/shop/web]}
      - patch:
          <<: *policy
          spec: {matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}}
      - expect: {findings: [other Deployment/shop/web]}

  - name: a Namespace's labels select its objects
    objects:
      - *never
      - {<<: *binding, spec: {policyName: replicas, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {stage: live}}}}}
      - *web
    steps:
      - expect: {findings: []}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {stage: live}}}
      - expect: {findings: [replicas Deployment/shop/web]}

  - name: what cannot be evaluated is an error, even under failurePolicy Ignore
    objects:
      - {<<: *policy, spec: {matchConstraints: *deployments, failurePolicy: Ignore, validations: [{expression: "true"}, {expression: "1 +\n  )"}]}}
      - *bound
      - *web
    steps:
      - expect:
          findings:
            - {object: ValidatingAdmissionPolicy/replicas, result: error, message: "`replicas` does not compile: spec.validations[1].expression, line 2, column 3"}
            - {object: Deployment/shop/web, result: error, message: "line 2, column 3"}
      - patch: {<<: *policy, spec: {validations: [{expression: "true && authorizer.path('/').check('get').allowed()"}]}}
      - expect:
          findings:
            - {object: ValidatingAdmissionPolicy/replicas, result: error, message: "column 9: `authorizer` is not supported"}
            - {object: Deployment/shop/web, result: error}
      - patch: {<<: *policy, spec: {validations: [{expression: "lists.range(2000).all(a, lists.range(2000).all(b, a + b >= 0)) || true"}]}}
      - expect:
          findings: [{result: error, message: "`replicas` cannot be evaluated: validations[0].expression: operation cancelled: actual cost limit"}]
      - patch: {<<: *policy, spec: {validations: [{expression: object.spec.replicas}]}}
      - expect: {findings: [{result: error, message: must evaluate to a bool}]}
      - patch: {<<: *policy, spec: {validations: [{expression: object.spec.missing == 1}]}}
      - expect: {findings: [{result: skip, message: "no such key: missing"}]}

  - name: a kind, parameters or Namespaces that are not granted are errors
    settings:
      allow:
        kubernetes:
          - {apiVersion: admissionregistration.k8s.io/v1, kind: "*", verbs: [list, watch]}
          - {apiVersion: apps/v1, kind: Deployment, verbs: [list, watch]}
    objects:
      - <<: *policy
        spec:
          <<: *spec
          matchConstraints:
            namespaceSelector: {matchLabels: {stage: live}}
            resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments, statefulsets]}]
      - *binding
      - *web
    steps:
      - expect:
          findings:
            - {object: ValidatingAdmissionPolicy/replicas, result: error, message: "statefulsets of apps/v1, which is not granted"}
            - {object: ValidatingAdmissionPolicy/replicas, result: error, message: "add {apiVersion: v1, kind: ConfigMap, verbs: [list, watch]}"}
            - {object: ValidatingAdmissionPolicy/replicas, result: error, message: Namespaces are not granted}
            - {object: Deployment/shop/web, result: error, message: ConfigMap}

  - name: a wildcard needs a grant for Secrets, and a policy for updates is skipped
    objects:
      - <<: *policy
        spec:
          matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: ["*"]}]}
          validations: [{expression: "object.kind != 'ConfigMap'"}]
      - *bound
      - *limits
    steps:
      - expect:
          findings:
            - {object: ValidatingAdmissionPolicy/replicas, result: error, message: "Secrets, which are not granted"}
            - replicas ConfigMap/shop/limits
      - patch: {<<: *policy, spec: {matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: ["*"]}]}}}
      - expect: {findings: [{object: ValidatingAdmissionPolicy/replicas, result: skip, message: matches no create}]}

  - name: a kind that is installed later joins
    objects:
      - <<: *policy
        spec:
          matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]}
          validations: [{expression: object.spec.size < 3}]
      - *bound
    steps:
      - expect: {findings: [{result: skip, message: "widgets of example.com/v1, which is not served"}]}
      - apply:
          - &widgets
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {name: widgets.example.com}
            spec:
              group: example.com
              scope: Namespaced
              names: {kind: Widget, plural: widgets}
              versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
          - {apiVersion: example.com/v1, kind: Widget, metadata: {namespace: shop, name: big}, spec: {size: 9}}
      - advance: 1m
      - expect: {findings: [replicas Widget/shop/big]}

  - name: parameters can be of a custom kind
    objects:
      - *widgets
      - {apiVersion: example.com/v1, kind: Widget, metadata: {namespace: shop, name: limits}, data: {most: "4"}}
      - {<<: *policy, spec: {<<: *spec, paramKind: {apiVersion: example.com/v1, kind: Widget}}}
      - *binding
      - *web
    steps:
      - expect: {findings: [{rule: replicas, result: fail, message: at most 4}]}

  - name: a rule needs only a subscription, and a bad edit keeps the last good rules
    settings: &rules
      allow: {}
      subscriptions: [{apiVersion: apps/v1, kind: Deployment}]
      config:
        rules:
          - &no-latest
            name: no-latest
            kinds: [Deployment]
            expression: object.spec.template.spec.containers.all(c, !c.image.endsWith(':latest'))
            message: pin each image to a version
    objects: [*web]
    steps:
      - expect: {findings: [{rule: no-latest, result: fail, severity: medium, message: pin each image to a version}]}
      - configure: {config: {rules: [{<<: *no-latest, expression: "object.spec.replicas.isBig()"}]}}
      - expect:
          failures: ["`no-latest` does not compile: expression, line 1, column 22: undeclared reference to `isBig`"]
          findings: [no-latest Deployment/shop/web]
      - configure: {config: {rules: [{<<: *no-latest, kinds: [Deployment, Service]}]}}
      - expect: {failures: ["add {apiVersion: v1, kind: Service} under `subscriptions`"]}
      - configure: {config: {rules: [{<<: *no-latest, severity: high, messageExpression: "'pin ' + object.metadata.name"}]}}
      - expect: {findings: [{severity: high, message: pin web}]}

  - name: a rule can take its kinds from the grants, and read the Namespace
    settings:
      config:
        rules:
          - name: team-of-namespace
            kinds: [Deployment, {apiVersion: v1, kind: ConfigMap}]
            expression: object.metadata.?labels.team == namespaceObject.metadata.?labels.team
    objects: [*web, *limits]
    steps:
      - expect: {findings: [team-of-namespace Deployment/shop/web]}
      - patch: {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: shop}}}
      - expect: {findings: [team-of-namespace ConfigMap/shop/limits]}

  - name: an error on a Secret does not quote it
    settings:
      allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch]}]}
      config: {rules: [{name: known, kinds: [Secret], expression: "{'a': true}[object.data.key]"}]}
    objects: [{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: key}, stringData: {key: example}}]
    steps:
      - expect: {findings: [{result: error, message: "resulted in error: (hidden"}]}

  - name: rules are enforced, and one about the request also stops an old offender
    settings:
      <<: *rules
      admission: {mode: enforce}
      config:
        rules:
          - *no-latest
          - {name: fixed-team, kinds: [Deployment], expression: oldObject == null || object.metadata.labels.team == oldObject.metadata.labels.team}
          - {name: only-admins, kinds: [Deployment], expression: "object.spec.replicas < 5 || 'admins' in request.userInfo.groups"}
    objects: [*web]
    steps:
      - submit: {apply: {<<: *web, metadata: {namespace: shop, name: new}}, groups: [admins]}
      - submit: {patch: {<<: *web, spec: {replicas: 6}}, groups: [admins]}
      - submit: {patch: {<<: *web, spec: {replicas: 7}}}
      - submit: {patch: {<<: *web, metadata: {namespace: shop, name: web, labels: {team: other}}}, groups: [admins]}
      - expect:
          decisions:
            - refused pin each image to a version
            - {allowed: true, warnings: [{$contains: no-latest}]}
            - refused only-admins
            - refused fixed-team
