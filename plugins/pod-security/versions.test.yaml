# Each change to the standards, at the last version without it and the first with it.
plugin: pod-security
tests:
  - name: v1.8 forbids privilege escalation
    settings: {config: {level: restricted, version: v1.0}}
    objects:
      - &pod
        apiVersion: v1
        kind: Pod
        metadata: &web {namespace: shop, name: web}
        spec: {securityContext: {runAsNonRoot: true}, containers: [&app {name: app, image: app}]}
    steps:
      - expect: &clean {findings: []}
      - configure: {config: {level: restricted, version: v1.7}}
      - expect: *clean
      - configure: {config: {level: restricted, version: v1.8}}
      - expect: {findings: [privilege-escalation Pod/shop/web]}

  - name: v1.19 reads the seccomp fields in place of the annotations
    settings: {config: {version: v1.18}}
    objects:
      - <<: *pod
        spec: {securityContext: {seccompProfile: {type: Unconfined}}, containers: [*app]}
      - <<: *pod
        metadata:
          namespace: shop
          name: unconfined
          annotations:
            seccomp.security.alpha.kubernetes.io/pod: unconfined
            container.seccomp.security.alpha.kubernetes.io/app: unconfined
      - <<: *pod
        metadata:
          namespace: shop
          name: confined
          annotations:
            seccomp.security.alpha.kubernetes.io/pod: runtime/default
            container.seccomp.security.alpha.kubernetes.io/app: docker/default
            container.seccomp.security.alpha.kubernetes.io/proxy: localhost/proxy
            container.seccomp.security.alpha.kubernetes.io/absent: unconfined
        spec: {containers: [*app, {name: proxy, image: app}]}
    steps:
      - expect:
          findings:
            - rule: seccomp
              object: Pod/shop/unconfined
              message: >-
                the annotation seccomp.security.alpha.kubernetes.io/pod is `unconfined`,
                the annotation container.seccomp.security.alpha.kubernetes.io/app is `unconfined`;
      - configure: {config: {version: v1.19}}
      - expect: {findings: [seccomp Pod/shop/web]}

  - name: v1.19 requires a seccomp profile
    settings: {config: {level: restricted, version: v1.18}}
    objects:
      - <<: *pod
        spec:
          securityContext: {runAsNonRoot: true}
          containers: [{<<: *app, securityContext: {allowPrivilegeEscalation: false}}]
    steps:
      - expect: *clean
      - configure: {config: {level: restricted, version: v1.19}}
      - expect: {findings: [seccomp Pod/shop/web]}

  - name: v1.22 requires dropping ALL, where the baseline's capabilities applied
    settings: {config: {level: restricted, version: v1.21}}
    objects:
      - <<: *pod
        spec:
          securityContext: &confined {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers: [{<<: *app, securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [CHOWN, NET_RAW]}}}]
    steps:
      - expect: {findings: [{rule: capabilities, message: "container `app` adds NET_RAW;"}]}
      - configure: {config: {level: restricted, version: v1.22}}
      - expect: {findings: [{rule: capabilities, message: "adds CHOWN and NET_RAW, container `app` does not drop ALL;"}]}

  - name: v1.23 forbids user 0
    settings: {config: {level: restricted, version: v1.22}}
    objects:
      - <<: *pod
        spec:
          securityContext: {<<: *confined, runAsUser: 0}
          containers:
            - &restricted-app
              <<: *app
              securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    steps:
      - expect: *clean
      - configure: {config: {level: restricted, version: v1.23}}
      - expect: {findings: [run-as-user Pod/shop/web]}

  - name: v1.25 exempts a Windows Pod from three controls
    settings: {config: {level: restricted, version: v1.24}}
    objects:
      - <<: *pod
        spec: {os: {name: windows}, securityContext: {runAsNonRoot: true}, containers: [*app]}
    steps:
      - expect: {findings: [privilege-escalation Pod/shop/web, seccomp Pod/shop/web, capabilities Pod/shop/web]}
      - configure: {config: {level: restricted, version: v1.25}}
      - expect: *clean

  - name: v1.27 and v1.29 add safe sysctls
    settings: {config: {version: v1.26}}
    objects:
      - <<: *pod
        spec:
          containers: [*app]
          securityContext:
            sysctls:
              - {name: net.ipv4.ip_local_reserved_ports, value: "1"}
              - {name: net.ipv4.tcp_fin_timeout, value: "1"}
              - {name: net.ipv4.tcp_keepalive_intvl, value: "1"}
              - {name: net.ipv4.tcp_keepalive_probes, value: "1"}
              - {name: net.ipv4.tcp_keepalive_time, value: "1"}
      - <<: *pod
        metadata: {namespace: shop, name: ports}
        spec: {containers: [*app], securityContext: {sysctls: [{name: net.ipv4.ip_local_reserved_ports, value: "1"}]}}
    steps:
      - expect: {findings: [sysctls Pod/shop/web, sysctls Pod/shop/ports]}
      - configure: {config: {version: v1.27}}
      - expect: {findings: [sysctls Pod/shop/web]}
      - configure: {config: {version: v1.28}}
      - expect:
          findings:
            - message: >-
                `net.ipv4.tcp_fin_timeout` is not a safe sysctl, `net.ipv4.tcp_keepalive_intvl` is not a safe sysctl,
                `net.ipv4.tcp_keepalive_probes` is not a safe sysctl, `net.ipv4.tcp_keepalive_time` is not a safe sysctl;
      - configure: {config: {version: v1.29}}
      - expect: *clean

  - name: v1.31 allows the SELinux type container_engine_t
    settings: {config: {version: v1.30}}
    objects:
      - <<: *pod
        spec: {containers: [*app], securityContext: {seLinuxOptions: {type: container_engine_t}}}
    steps:
      - expect: {findings: [{rule: selinux, message: "no type but container_t, container_init_t or container_kvm_t"}]}
      - configure: {config: {version: v1.31}}
      - expect: *clean

  - name: v1.32 adds safe sysctls
    settings: {config: {version: v1.31}}
    objects:
      - <<: *pod
        spec:
          containers: [*app]
          securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}, {name: net.ipv4.tcp_wmem, value: "1"}]}
    steps:
      - expect: {findings: [{message: "`net.ipv4.tcp_rmem` is not a safe sysctl, `net.ipv4.tcp_wmem` is not"}]}
      - configure: {config: {version: v1.32}}
      - expect: *clean

  - name: v1.34 forbids a host in a probe
    settings: {config: {version: v1.33}}
    objects:
      - <<: *pod
        spec: {containers: [{<<: *app, livenessProbe: {tcpSocket: {host: example.com, port: 80}}}]}
    steps:
      - expect: *clean
      - configure: {config: {version: v1.34}}
      - expect: {findings: [host-probes Pod/shop/web]}

  - name: v1.35 allows root in a user namespace, and the default version does not
    settings: {config: {level: restricted}}
    objects:
      - <<: *pod
        spec: &as-root
          hostUsers: false
          securityContext: {<<: *confined, runAsNonRoot: false, runAsUser: 0}
          containers: [*restricted-app]
      - {apiVersion: v1, kind: PodTemplate, metadata: *web, template: {spec: *as-root}}
    steps:
      - expect: &root-fails
          findings:
            - run-as-non-root Pod/shop/web
            - run-as-user Pod/shop/web
            - run-as-non-root PodTemplate/shop/web
            - run-as-user PodTemplate/shop/web
      - configure: {config: {level: restricted, version: v1.34}}
      - expect: *root-fails
      - configure: {config: {level: restricted, version: v1.35}}
      - expect: *clean
      - patch: {apiVersion: v1, kind: PodTemplate, metadata: *web, template: {spec: {hostUsers: true}}}
      - expect: {findings: [run-as-non-root PodTemplate/shop/web, run-as-user PodTemplate/shop/web]}

  - name: v1.35 allows any procMount in a user namespace, but only at baseline
    settings: {config: {version: v1.34}}
    objects:
      - <<: *pod
        spec:
          hostUsers: false
          securityContext: *confined
          containers: [{<<: *app, securityContext: {<<: *restricted, procMount: Unmasked}}]
    steps:
      - expect: {findings: [proc-mount Pod/shop/web]}
      - configure: {config: {version: v1.35}}
      - expect: *clean
      - configure: {config: {level: restricted, version: v1.35}}
      - expect: {findings: [proc-mount Pod/shop/web]}

  - name: v1.35 allows no other procMount outside a user namespace
    memoryOnly: a cluster refuses this Pod
    settings: {config: {version: v1.35}}
    objects:
      - {<<: *pod, spec: {containers: [{<<: *app, securityContext: {procMount: Unmasked}}]}}
    steps:
      - expect: {findings: [proc-mount Pod/shop/web]}

  - name: v1.37 adds safe sysctls, which latest and an unknown newer version have too
    settings: {config: {version: v1.36}}
    objects:
      - <<: *pod
        spec:
          containers: [*app]
          securityContext:
            sysctls: [{name: net.ipv4.tcp_notsent_lowat, value: "1"}, {name: net.ipv4.tcp_slow_start_after_idle, value: "1"}]
    steps:
      - expect:
          findings: [{message: "tcp_notsent_lowat` is not a safe sysctl, `net.ipv4.tcp_slow_start_after_idle` is not"}]
      - configure: {config: {version: v1.37}}
      - expect: *clean
      - configure: {config: {version: v1.38}}
      - expect: *clean
      - configure: {config: {version: latest}}
      - expect: {findings: [], logs: []}
      - configure: {config: {version: v1.100}}
      - expect:
          findings: []
          logs: [{level: warn, message: "`version` v1.100 is newer than this plugin knows, so it evaluates by v1.38"}]

  - name: the cgroup fields of 1.38 are checked at every version
    memoryOnly: an older cluster does not have these fields
    settings: {config: {version: v1.0}}
    objects:
      - <<: *pod
        spec:
          securityContext: *confined
          initContainers: [{<<: *restricted-app, name: setup, hostCgroupNamespace: true}]
          containers:
            - {<<: *app, securityContext: {<<: *restricted, cgroupOptions: {mountMode: ReadWrite}}}
            - {<<: *app, name: reader, securityContext: {<<: *restricted, cgroupOptions: {mountMode: ReadOnly}}}
            - {<<: *app, name: unset, hostCgroupNamespace: false, securityContext: {<<: *restricted, cgroupOptions: {}}}
    steps:
      - expect:
          findings:
            - &shared {rule: host-namespaces, severity: high, message: "init container `setup` sets hostCgroupNamespace to true;"}
      - configure: {config: {level: restricted, version: v1.0}}
      - expect: &both
          findings: [*shared, {rule: cgroup-options, message: "container `app` has the cgroup mountMode `ReadWrite`;"}]
      - configure: {config: {level: restricted, version: latest}}
      - expect: *both

  - name: a version that the label would refuse does not load
    steps:
      - configure: {config: {version: 1.30}}
      - expect: &refused
          failures: [{message: "`version` must be `latest` or `v1.MINOR`, such as `v1.34`", permanent: true}]
      - configure: {config: {version: "1.30"}}
      - expect: *refused
      - configure: {config: {version: v1.34.2}}
      - expect: *refused
      - configure: {config: {version: v1.034}}
      - expect: *refused
      - configure: {config: {version: v1.+34}}
      - expect: *refused
      - configure: {config: {version: v2.0}}
      - expect: *refused
      - configure: {config: {version: v1.}}
      - expect: *refused
      - configure: {config: {version: Latest}}
      - expect: *refused
      - configure: {config: {version: null}}
      - expect: *refused
      - configure: {config: {version: v1.99999999999999999999}}
      - expect: *refused
