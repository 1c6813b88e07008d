plugin: pod-security
tests:
  - name: a Namespace's label raises the level, and never lowers it
    objects:
      - &shop {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - &deployment
        apiVersion: apps/v1
        kind: Deployment
        metadata: {namespace: shop, name: web}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              hostPID: true
              securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
              containers: [{name: app, image: app, securityContext: {allowPrivilegeEscalation: false}}]
      - {<<: *deployment, metadata: {namespace: other, name: web}}
    steps:
      - expect: &baseline {findings: [host-namespaces Deployment/shop/web, host-namespaces Deployment/other/web]}
      - patch: &restricted {<<: *shop, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}}}
      - expect: &raised
          findings: [host-namespaces Deployment/shop/web, capabilities Deployment/shop/web, host-namespaces Deployment/other/web]
      - patch: {<<: *shop, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce-version: v1.21}}}
      - expect: *baseline
      - patch: {<<: *shop, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce-version: latest}}}
      - expect: *raised
      - patch: {<<: *shop, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: privileged}}}
      - expect: *baseline

  - name: a level that is not valid is restricted
    memoryOnly: a cluster refuses the label
    objects:
      - {<<: *shop, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: strict}}}
      - *deployment
    steps:
      - expect: {findings: [host-namespaces Deployment/shop/web, capabilities Deployment/shop/web]}

  - name: both versions apply, and a fault against both is named once
    objects:
      - <<: *shop
        metadata:
          name: shop
          labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/enforce-version: v1.26}
      - <<: *deployment
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              securityContext: {sysctls: [{name: kernel.sem, value: "1"}, {name: net.ipv4.tcp_rmem, value: "1"}]}
              containers: [{name: app, image: app, livenessProbe: {tcpSocket: {host: example.com, port: 80}}}]
    steps:
      - expect:
          findings:
            - {rule: host-probes}
            - {rule: sysctls, message: "`kernel.sem` is not a safe sysctl, `net.ipv4.tcp_rmem` is not a safe sysctl;"}

  - name: settings that leave out the subscription ignore the label
    settings: {subscriptions: [{name: deployments}]}
    objects: [*restricted, *deployment]
    steps:
      - expect: {findings: [host-namespaces Deployment/shop/web], logs: []}
      - configure: {subscriptions: [{name: deployments}, {name: namespaces}]}
      - expect: {findings: [host-namespaces Deployment/shop/web, capabilities Deployment/shop/web]}
