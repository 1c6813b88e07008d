# Policies in the styles of public libraries. `cases.rs` describes the format.
no-latest-tag:
  for: Pod
  validations:
    - expression: "object.spec.containers.all(c, c.image.contains(':') && !c.image.endsWith(':latest'))"
      message: "  pin each image to a tag other than latest  "
pinned-by-digest:
  for: Pod
  validations:
    - expression: object.spec.containers.exists(c, c.image.matches('@sha256:[0-9a-f]{8,}$'))
trusted-registries:
  for: Pod
  variables:
    - {name: containers, expression: "object.spec.containers + object.spec.?initContainers.orValue([])"}
    - {name: foreign, expression: "variables.containers.filter(c, !c.image.startsWith('registry.example.com/')).map(c, c.image)"}
  validations:
    - {expression: size(variables.foreign) == 0, messageExpression: "'untrusted images: ' + variables.foreign.join(', ')"}
no-host-namespaces:
  for: Pod
  validations:
    - {expression: "!has(object.spec.hostNetwork) || object.spec.hostNetwork == false", message: no host network, reason: Forbidden}
    - {expression: "!object.spec.?hostPID.orValue(false)", message: no host PID}
non-root:
  for: Pod
  validations:
    - expression: >-
        object.spec.containers.all(c, c.?securityContext.?runAsNonRoot.or(object.spec.?securityContext.?runAsNonRoot) ==
        optional.of(true))
      message: run as non-root
high-user-ids:
  for: Pod
  validations:
    - expression: "object.spec.containers.all(c, c.?securityContext.runAsUser.optMap(id, id >= 1000).orValue(true))"
      messageExpression: "'user ids: %s'.format([object.spec.containers.map(c, c.?securityContext.?runAsUser).unwrapOpt()])"
drop-all-capabilities:
  for: Pod
  validations:
    - expression: >-
        object.spec.containers.all(c, has(c.securityContext) && has(c.securityContext.capabilities) &&
        has(c.securityContext.capabilities.drop) && 'ALL' in c.securityContext.capabilities.drop)
allowed-capabilities:
  for: Pod
  variables:
    - {name: added, expression: "object.spec.containers.map(c, c.?securityContext.?capabilities.?add.orValue([]))"}
  validations:
    - {expression: "variables.added.all(list, sets.contains(['NET_BIND_SERVICE', 'CHOWN'], list))", message: capability not allowed}
    - {expression: "!variables.added.exists(list, sets.intersects(list, ['SYS_ADMIN']))", message: never SYS_ADMIN}
memory-limits:
  for: Pod
  validations:
    - expression: >-
        object.spec.containers.all(c, has(c.resources.limits) && 'memory' in c.resources.limits &&
        quantity(c.resources.limits['memory']).isLessThan(quantity('2Gi')))
      message: set a memory limit below 2Gi
total-cpu:
  for: Pod
  variables:
    - {name: cores, expression: "object.spec.containers.map(c, quantity(c.resources.?requests.?cpu.orValue('0')).asApproximateFloat()).sum()"}
  validations:
    - {expression: variables.cores <= 1, messageExpression: "'it asks for %.2f cores, or %s'.format([variables.cores, variables.cores])"}
defaulted-pull-policy:
  for: Pod
  validations:
    - expression: object.spec.containers.all(c, c.imagePullPolicy == 'IfNotPresent')
      messageExpression: "object.spec.containers.map(c, c.name + '=' + c.imagePullPolicy).join(' ')"
defaulted-requests:
  for: Pod
  validations:
    - expression: "object.spec.containers[0].resources.?requests.memory.hasValue()"
      messageExpression: "object.spec.dnsPolicy + ' ' + string(object.spec.terminationGracePeriodSeconds)"
no-host-paths:
  for: Pod
  validations:
    - expression: "!has(object.spec.volumes) || object.spec.volumes.all(v, !has(v.hostPath))"
      messageExpression: "'volume ' + object.spec.volumes.filter(v, has(v.hostPath))[0].name + ' is a host path'"
unprivileged-ports:
  for: Pod
  validations:
    - expression: "object.spec.containers.all(c, c.?ports.orValue([]).all(p, p.containerPort > 1023 && p.protocol == 'TCP'))"
one-app-container:
  for: Pod
  validations:
    - {expression: "object.spec.containers.exists_one(c, c.image.contains('app'))", message: exactly one app}
    - {expression: "object.spec.containers.existsOne(i, c, i == 0 && has(c.ports))", message: the first container serves}
no-secrets-in-env:
  for: Pod
  validations:
    - expression: "object.spec.containers.all(c, c.?env.orValue([]).all(e, !e.name.lowerAscii().matches('(?i)pass|token') || has(e.valueFrom)))"
recent-version:
  for: Pod
  variables:
    - {name: tags, expression: "object.spec.containers.map(c, c.image.split(':').last().value()).filter(tag, isSemver(tag, true))"}
  validations:
    - {expression: "variables.tags.all(tag, semver(tag, true).isGreaterThan(semver('1.5.0')))", messageExpression: "'old: %s'.format([variables.tags])"}
unguarded-field:
  for: Pod
  validations:
    - expression: object.spec.containers.all(c, c.securityContext.runAsNonRoot == true)
unguarded-and-ignored:
  for: Pod
  failurePolicy: Ignore
  validations:
    - expression: object.metadata.labels.team == 'shop'
error-absorbed:
  for: Pod
  validations:
    - expression: object.spec.hostNetwork == true || object.spec.containers.size() > 1
    - expression: object.spec.hostPID == true && object.spec.containers.size() > 1
failing-variable:
  for: Pod
  variables:
    - {name: team, expression: object.metadata.labels.team}
    - {name: unused, expression: object.spec.missing}
    - {name: shout, expression: variables.team.upperAscii()}
  validations:
    - expression: variables.shout == 'SHOP'
unusable-messages:
  for: Pod
  validations:
    - {expression: has(object.metadata.labels.team), messageExpression: "string(object.spec.missing)", message: after an error}
    - {expression: has(object.metadata.labels.tier), messageExpression: "'  '", message: after a blank}
    - {expression: has(object.spec.volumes), messageExpression: "'two\\nlines'"}
    - {expression: has(object.spec.hostNetwork), messageExpression: "'  trimmed '"}
failing-annotation:
  for: Pod
  auditAnnotations:
    - {key: team, valueExpression: string(object.metadata.labels.team)}
min-replicas:
  for: Deployment
  validations:
    - {expression: object.spec.replicas >= 2, messageExpression: "'%s has %d replicas'.format([object.metadata.name, object.spec.replicas])"}
odd-replicas:
  for: Deployment
  validations:
    - expression: object.spec.replicas % 2 == 1 && 10 / object.spec.replicas < 3.5
defaulted-strategy:
  for: Deployment
  validations:
    - expression: "object.spec.strategy.type == 'RollingUpdate' && type(object.spec.strategy.rollingUpdate.maxSurge) == string"
      messageExpression: "'%s'.format([object.spec.strategy])"
required-labels:
  for: Deployment
  variables:
    - {name: missing, expression: "['team', 'tier'].filter(key, !(key in object.metadata.labels))"}
  validations:
    - {expression: "variables.missing == []", messageExpression: "'add the labels ' + variables.missing.join(' and ')"}
label-values:
  for: Deployment
  validations:
    - expression: "object.metadata.labels.all(key, value, key == 'case' || value.size() <= 4)"
template-of-any-kind:
  for: Deployment
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps, batch], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, cronjobs]}
  variables:
    - {name: pod, expression: "object.kind == 'CronJob' ? object.spec.jobTemplate.spec.template.spec : object.spec.template.spec"}
  validations:
    - expression: variables.pod.containers.all(c, has(c.resources.limits))
no-node-ports:
  for: Service
  validations:
    - {expression: "object.spec.type in ['ClusterIP', 'ExternalName']", messageExpression: "'type ' + object.spec.type + ' is not allowed'"}
private-external-ips:
  for: Service
  validations:
    - expression: "object.spec.?externalIPs.orValue([]).all(address, cidr('10.0.0.0/8').containsIP(address) || ip(address).family() == 6)"
sorted-ports:
  for: Service
  validations:
    - expression: object.spec.ports.map(p, int(p.port)).isSorted()
      messageExpression: "'from %d to %d'.format([object.spec.ports.map(p, int(p.port)).min(), object.spec.ports.map(p, int(p.port)).max()])"
    - expression: object.spec.ports.all(p, p.targetPort == p.port)
no-wildcard-verbs:
  for: Role
  validations:
    - expression: "object.rules.all(rule, !('*' in rule.verbs))"
read-only-secrets:
  for: Role
  validations:
    - expression: "object.rules.filter(rule, rule.resources.indexOf('secrets') >= 0).all(rule, sets.equivalent(rule.verbs, ['get']))"
