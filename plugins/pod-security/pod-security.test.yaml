tests:
  - name: a plain Pod meets the baseline, which is the default
    settings: {config: {}}
    objects:
      - &plain
        apiVersion: v1
        kind: Pod
        metadata: {namespace: shop, name: web}
        spec: {containers: [&app {name: app, image: app}]}
    steps:
      - expect: {findings: []}

  - name: each privileged container is a finding, which a waiver can name
    memoryOnly: a cluster may not allow privileged containers, and takes ephemeral ones only later
    objects:
      - <<: *plain
        spec:
          initContainers: [{name: setup, image: app, securityContext: {privileged: true}}]
          containers: [*app, {name: proxy, image: app, securityContext: {privileged: true}}]
          ephemeralContainers: [{name: debug, image: app, securityContext: {privileged: true}}]
    steps:
      - expect:
          findings:
            - rule: privileged
              severity: high
              object: Pod/shop/web
              message: init container `setup` is privileged; remove securityContext.privileged
              field: /spec/initContainers/0/securityContext/privileged
              container: setup
              image: app
            - {message: "container `proxy` is privileged;", field: /spec/containers/1/securityContext/privileged}
            - {message: "ephemeral container `debug`", field: /spec/ephemeralContainers/0/securityContext/privileged}
      - configure: {waivers: [{containers: [proxy], reason: it programs the network}]}
      - expect:
          findings: [{container: setup, result: fail}, {container: proxy, result: skip}, {container: debug, result: fail}]

  - name: a fault of the Pod is no container's
    objects:
      - <<: *plain
        spec: {securityContext: &unconfined {seccompProfile: {type: Unconfined}}, containers: [{<<: *app, securityContext: *unconfined}]}
    settings: {waivers: [{containers: [app], reason: it traces itself}]}
    steps:
      - expect:
          findings:
            - result: fail
              message: "the Pod has the seccomp profile `Unconfined`, container `app` has the seccomp profile `Unconfined`;"
              field: /spec/securityContext/seccompProfile/type

  - name: each container has the severity of its own faults
    settings: {config: {level: restricted}}
    objects:
      - <<: *plain
        spec:
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers:
            - {<<: *app, securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [SYS_ADMIN]}}}
            - {name: proxy, image: proxy, securityContext: {allowPrivilegeEscalation: false}}
    steps:
      - expect:
          findings:
            - {container: app, severity: high, message: "container `app` adds SYS_ADMIN, container `app` does not drop ALL;"}
            - {container: proxy, image: proxy, severity: medium, field: /spec/containers/1/securityContext/capabilities/drop}

  - name: each baseline control says what is at fault
    objects:
      - <<: *plain
        metadata:
          namespace: shop
          name: web
          annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}
        spec:
          hostNetwork: true
          hostPID: true
          securityContext:
            seLinuxOptions: {type: spc_t}
            sysctls: [{name: kernel.shm_rmid_forced, value: "1"}, {name: kernel.sem, value: "1"}]
          volumes: [{name: logs, hostPath: {path: /var/log}}]
          containers:
            - <<: *app
              ports: [{containerPort: 80}]
              lifecycle: {preStop: {httpGet: {host: example.com, port: 80}}}
              securityContext: {capabilities: {add: [CHOWN, SYS_ADMIN]}, seccompProfile: {type: Unconfined}}
      - <<: *plain
        metadata: {namespace: shop, name: builder}
        spec: {hostUsers: false, containers: [{<<: *app, securityContext: {procMount: Unmasked}}]}
    steps:
      - expect:
          findings:
            - rule: host-namespaces
              severity: high
              message: "hostNetwork is true, hostPID is true;"
              field: /spec/hostNetwork
            - {rule: capabilities, severity: high, message: "container `app` adds SYS_ADMIN;"}
            - rule: host-path-volumes
              severity: high
              message: "volume `logs` is of type hostPath;"
              field: /spec/volumes/0/hostPath
            - rule: host-ports
              message: "container `app` has host port 80"
              field: /spec/containers/0/ports/0/hostPort
            - rule: host-probes
              message: "container `app` aims its preStop hook at example.com;"
              field: /spec/containers/0/lifecycle/preStop/httpGet/host
            - rule: apparmor
              message: "container.apparmor.security.beta.kubernetes.io/app is `unconfined`;"
              container: app
            - rule: selinux
              message: "the Pod has the SELinux type `spc_t`;"
              field: /spec/securityContext/seLinuxOptions/type
            - {rule: seccomp, message: "container `app` has the seccomp profile `Unconfined`;"}
            - rule: sysctls
              message: "`kernel.sem` is not a safe sysctl;"
              field: /spec/securityContext/sysctls/1
            - {rule: proc-mount, object: Pod/shop/builder, message: "container `app` has the procMount `Unmasked`;"}

  - name: raising the level judges again, and what was high stays high
    objects:
      - <<: *plain
        spec: {containers: [*app], securityContext: {runAsUser: 0}, volumes: [{name: logs, hostPath: {path: /var/log}}]}
    steps:
      - expect: {findings: [host-path-volumes Pod/shop/web]}
      - configure: &restricted {config: {level: restricted}}
      - expect:
          findings:
            - {rule: volume-types, severity: high, message: "volume `logs` is of type hostPath;"}
            - {rule: capabilities, severity: medium, message: "container `app` does not drop ALL;"}
            - {rule: seccomp, message: "container `app` has no seccomp profile;"}
            - {rule: privilege-escalation, message: "container `app` can gain privileges;"}
            - {rule: run-as-non-root, message: "container `app` may run as root;"}
            - {rule: run-as-user, message: "the Pod runs as user 0;"}

  - name: restricted takes what a container inherits, a volume with no source, and a Windows Pod
    settings: *restricted
    objects:
      - <<: *plain
        spec:
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          volumes: [{name: scratch}, {name: cache, emptyDir: null}]
          containers:
            - <<: *app
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}
      - <<: *plain
        metadata: {namespace: shop, name: windows}
        spec: {os: {name: windows}, securityContext: {runAsNonRoot: true}, containers: [*app]}
    steps:
      - expect: {findings: []}

  - name: the template of every kind is judged, until it is mended
    objects:
      - &deployment
        apiVersion: apps/v1
        kind: Deployment
        metadata: &web {namespace: shop, name: web}
        spec:
          selector: {matchLabels: {app: web}}
          template: &template {metadata: {labels: {app: web}}, spec: {hostIPC: true, containers: [*app]}}
      - {<<: *deployment, kind: StatefulSet}
      - {<<: *deployment, kind: DaemonSet}
      - {<<: *deployment, kind: ReplicaSet}
      - {apiVersion: v1, kind: ReplicationController, metadata: *web, spec: {template: *template}}
      - {apiVersion: v1, kind: PodTemplate, metadata: *web, template: *template}
      - apiVersion: batch/v1
        kind: Job
        metadata: *web
        spec: &job {template: {spec: {hostIPC: true, restartPolicy: Never, containers: [*app]}}}
      - &cron-job {apiVersion: batch/v1, kind: CronJob, metadata: *web, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
    steps:
      - expect:
          findings:
            - host-namespaces Deployment/shop/web
            - host-namespaces StatefulSet/shop/web
            - host-namespaces DaemonSet/shop/web
            - host-namespaces ReplicaSet/shop/web
            - host-namespaces ReplicationController/shop/web
            - host-namespaces PodTemplate/shop/web
            - host-namespaces Job/shop/web
            - host-namespaces CronJob/shop/web
      - configure: {subscriptions: [{name: deployments}]}
      - patch:
          <<: *deployment
          spec: {template: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}}}
      - expect: {findings: [host-namespaces Deployment/shop/web, apparmor Deployment/shop/web]}
      - patch: {<<: *deployment, spec: {template: {spec: {hostIPC: null}}}}
      - expect: {findings: [apparmor Deployment/shop/web]}

  - name: a ReplicaSet or Job is left to a controller that is judged, and a Pod never is
    objects: [*deployment, *cron-job]
    steps:
      - apply:
          - <<: *deployment
            kind: ReplicaSet
            metadata: {<<: *web, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]}
          - apiVersion: batch/v1
            kind: Job
            metadata: {<<: *web, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: web, controller: true}]}
            spec: *job
          - <<: *plain
            metadata: {<<: *web, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]}
            spec: {hostIPC: true, containers: [*app]}
      - expect:
          findings: [host-namespaces Deployment/shop/web, host-namespaces CronJob/shop/web, host-namespaces Pod/shop/web]
      - configure: {subscriptions: [{name: replicasets}, {name: jobs}, {name: cronjobs, labelSelector: other}]}
      - expect: {findings: [host-namespaces ReplicaSet/shop/web, host-namespaces Job/shop/web]}

  - name: a null is a field that is not set
    memoryOnly: a cluster would not keep the nulls
    objects:
      - <<: *plain
        spec:
          hostPID: true
          hostIPC: null
          initContainers: null
          securityContext: {sysctls: null, seccompProfile: null}
          volumes: [null, {name: logs, hostPath: null}]
          containers: [{name: app, ports: [null], livenessProbe: {httpGet: null}, securityContext: {capabilities: {add: null}}}]
    steps:
      - expect: {findings: [host-namespaces Pod/shop/web]}

  - name: what cannot be read is an error
    memoryOnly: a cluster refuses these objects
    steps:
      - apply: {<<: *plain, spec: {containers: [{<<: *app, securityContext: {privileged: "true"}}]}}
      - apply: {<<: *deployment, spec: {containers: [*app]}}
      - apply: {<<: *deployment, kind: DaemonSet, spec: {template: {spec: {containers: [app]}}}}
      - expect:
          findings: [&error {rule: plugin-failed, result: error}, *error, *error]
          failures:
            - {object: Pod/shop/web, message: expected a boolean, permanent: true}
            - {message: there are no containers at /spec/template/spec/containers, permanent: true}
            - {message: a container in /spec/template/spec has no name, permanent: true}

  - name: a long list of faults leaves room for the way out
    objects:
      - <<: *plain
        spec:
          securityContext:
            sysctls: [{name: net.a}, {name: net.b}, {name: net.c}, {name: net.d}, {name: net.e}, {name: net.f}, {name: net.g}]
          containers: [*app]
    steps:
      - expect:
          findings: [{rule: sysctls, message: "`net.f` is not a safe sysctl, and 1 more; remove each"}]

  - name: a finding goes when its subscription stops delivering events
    settings: {subscriptions: [{name: pods}]}
    objects:
      - <<: *plain
        spec: {hostPID: true, containers: [*app]}
    steps:
      - expect: {findings: [{rule: host-namespaces}]}
      - configure: {subscriptions: [{name: pods, events: []}]}
      - expect: {findings: []}

  - name: an unknown level or key does not load
    steps:
      - configure: {config: {level: strict}}
      - configure: {config: {profile: restricted}}
      - expect:
          failures:
            - {message: expected `baseline` or `restricted`, permanent: true}
            - {message: unknown key `profile`, permanent: true}
