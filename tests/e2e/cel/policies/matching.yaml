# What a policy applies to, and its parameters. `cases.rs` describes the format.
production-namespaces:
  for: Pod
  matchConstraints: {namespaceSelector: {matchLabels: {stage: production}}}
  validations: &never [{expression: "false", messageExpression: "'matched ' + object.metadata.name"}]
namespaces-by-expression:
  for: Pod
  binding:
    matchResources:
      namespaceSelector:
        matchExpressions:
          - {key: stage, operator: NotIn, values: [testing]}
          - {key: kubernetes.io/metadata.name, operator: In, values: [testing, bare]}
  validations: *never
objects-by-expression:
  for: Pod
  matchConstraints:
    objectSelector: {matchExpressions: [{key: team, operator: Exists}, {key: tier, operator: DoesNotExist}]}
  validations: *never
namespace-selector-on-namespaces:
  for: Namespace
  matchConstraints: {namespaceSelector: {matchLabels: {team: shop}}}
  validations: *never
namespace-selector-on-cluster-scope:
  for: ClusterRole
  matchConstraints: {namespaceSelector: {matchLabels: {stage: none}}}
  validations: [{expression: "namespaceObject != null || has(request.namespace) || object.rules.size() > 1"}]
by-name:
  for: Role
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: [roles], resourceNames: [by-name-0, by-name-2]}
  validations: *never
excluded-by-name:
  for: Role
  matchConstraints:
    excludeResourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], resourceNames: [excluded-by-name-1]}
  validations: *never
narrowed-by-the-binding:
  for: [Pod, Service]
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods, services]}]
  binding:
    matchResources: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [services]}]}
  validations: *never
by-scope:
  for: [Role, ClusterRole]
  matchConstraints:
    resourceRules: [{apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: [CREATE], resources: ["*"], scope: Cluster}]
  validations: *never
by-operation-and-subresource:
  for: [Pod, Service, Deployment]
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction, services/*]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments/scale]}
  validations: *never
equivalent-version:
  for: HorizontalPodAutoscaler
  matchConstraints:
    resourceRules: [{apiGroups: [autoscaling], apiVersions: [v1], operations: [CREATE], resources: [horizontalpodautoscalers]}]
  validations:
    - {expression: object.spec.targetCPUUtilizationPercentage < 80, messageExpression: string(object.apiVersion)}
exact-version:
  for: [HorizontalPodAutoscaler, Deployment]
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
      - {apiGroups: [autoscaling], apiVersions: [v2], operations: [CREATE], resources: [horizontalpodautoscalers]}
      - {apiGroups: [apps], apiVersions: [v1beta2], operations: [CREATE], resources: [deployments]}
  validations: *never
match-conditions:
  for: Pod
  matchConditions:
    - {name: not-bare, expression: "request.namespace != 'bare'"}
    - {name: authenticated, expression: "'system:authenticated' in request.userInfo.groups"}
  validations: *never
failing-match-conditions:
  for: Pod
  matchConditions:
    - {name: team, expression: object.metadata.labels.team == 'shop'}
    - {name: tier, expression: object.metadata.labels.tier != 'db'}
  validations: *never
ignored-match-condition:
  for: Pod
  failurePolicy: Ignore
  matchConditions: [{name: team, expression: object.metadata.labels.team == 'shop'}]
  validations: *never
namespace-object:
  for: Deployment
  validations:
    - expression: "namespaceObject.metadata.?labels.stage.orValue('') != 'production' || object.spec.replicas > 2"
      messageExpression: "'too few replicas for ' + namespaceObject.metadata.name"
    - expression: namespaceObject.metadata.labels.stage != 'testing'
the-request:
  for: [Deployment, Namespace]
  probes:
    - request.operation
    - request.name
    - request.namespace
    - "[request.kind.group, request.kind.version, request.kind.kind]"
    - "[request.resource.group, request.resource.resource, request.requestResource.resource, request.requestKind.kind]"
    - request.subResource
    - has(request.subResource)
    - oldObject == null
    - oldObject.metadata
    - request.options.kind
only-warns:
  for: Deployment
  binding: {validationActions: [Audit]}
  validations: [{expression: object.spec.replicas > 1}, {expression: object.metadata.labels.team == 'shop'}]
params-by-name:
  for: Deployment
  paramKind: &config-maps {apiVersion: v1, kind: ConfigMap}
  binding: {paramRef: {namespace: production, name: limits, parameterNotFoundAction: Deny}}
  validations: &within-limit
    - expression: object.spec.replicas <= int(params.data.maxReplicas)
      messageExpression: "params.metadata.name + ' allows ' + params.data.maxReplicas"
params-of-each-namespace:
  for: Deployment
  paramKind: *config-maps
  binding: {paramRef: {name: limits, parameterNotFoundAction: Deny}}
  validations: *within-limit
params-that-may-be-missing:
  for: Deployment
  paramKind: *config-maps
  binding: {paramRef: {name: limits, parameterNotFoundAction: Allow}}
  validations: *within-limit
missing-params-ignored:
  for: Deployment
  failurePolicy: Ignore
  paramKind: *config-maps
  binding: {paramRef: {name: strict-limits, parameterNotFoundAction: Deny}}
  validations: *within-limit
params-by-selector:
  for: Deployment
  paramKind: *config-maps
  binding: {paramRef: {selector: {matchLabels: {role: limits}}, parameterNotFoundAction: Allow}}
  validations: *within-limit
all-params-of-a-namespace:
  for: Deployment
  paramKind: *config-maps
  binding: {paramRef: {namespace: production, selector: {}, parameterNotFoundAction: Deny}}
  matchConditions: [{name: has-limit, expression: has(params.data.maxReplicas)}]
  validations: *within-limit
no-param-reference:
  for: Deployment
  paramKind: *config-maps
  validations: [{expression: params != null, message: no parameters}]
cluster-scoped-params:
  for: Pod
  paramKind: &namespaces {apiVersion: v1, kind: Namespace}
  binding: {paramRef: {name: production, parameterNotFoundAction: Deny}}
  validations: [{expression: object.metadata.namespace == params.metadata.labels.stage}]
cluster-scoped-params-in-a-namespace:
  for: Pod
  paramKind: *namespaces
  binding: {paramRef: {namespace: production, name: production, parameterNotFoundAction: Allow}}
  validations: *never
namespaced-params-for-cluster-scope:
  for: ClusterRole
  paramKind: *config-maps
  binding: {paramRef: {name: limits, parameterNotFoundAction: Allow}}
  validations: *never
