# A running Pod of a Deployment, with a sidecar.
metadata:
  name: checkout-6d5f8c7b94-x7k2p9q
  generateName: checkout-6d5f8c7b94-
  namespace: team-042
  uid: "74bf20f8-60fd-71e9-a729-371176ffc474"
  resourceVersion: "100000001"
  generation: 1
  creationTimestamp: "2026-03-02T09:14:07Z"
  labels:
    app.kubernetes.io/name: checkout
    app.kubernetes.io/part-of: shop
    pod-template-hash: 6d5f8c7b94
    team: payments
  annotations:
    checksum/config: "c0251908fcdce4b314f68d9dcbd7a085"
    prometheus.io/port: "9090"
    prometheus.io/scrape: "true"
  ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: checkout-6d5f8c7b94
      uid: 3b9d61f2-0a4c-4e77-8c15-d20f6a7be042
      controller: true
      blockOwnerDeletion: true
spec:
  containers:
    - name: app
      image: registry.example.com/shop/checkout:2.14.3
      imagePullPolicy: IfNotPresent
      ports:
        - {name: http, containerPort: 8080, protocol: TCP}
      env:
        - {name: LOG_LEVEL, value: info}
        - name: DATABASE_URL
          valueFrom: {secretKeyRef: {name: checkout, key: database-url}}
      resources:
        limits: {memory: 512Mi}
        requests: {cpu: 250m, memory: 256Mi}
      readinessProbe:
        httpGet: {path: /ready, port: http, scheme: HTTP}
        timeoutSeconds: 1
        periodSeconds: 10
        successThreshold: 1
        failureThreshold: 3
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: settings, mountPath: /etc/checkout, readOnly: true}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    - name: proxy
      image: registry.example.com/mesh/proxy:1.9.0
      imagePullPolicy: IfNotPresent
      args: [--listen=:15001, --upstream=localhost:8080]
      resources:
        requests: {cpu: 50m, memory: 64Mi}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
  volumes:
    - name: settings
      configMap: {name: checkout, defaultMode: 420}
  nodeName: worker-042
  serviceAccount: checkout
  serviceAccountName: checkout
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  terminationGracePeriodSeconds: 30
status:
  phase: Running
  qosClass: Burstable
  startTime: "2026-03-02T09:14:07Z"
  hostIP: 10.0.12.41
  podIP: 10.244.37.118
  podIPs: [{ip: 10.244.37.118}]
  conditions:
    - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: "2026-03-02T09:14:09Z"}
    - {type: Initialized, status: "True", lastTransitionTime: "2026-03-02T09:14:07Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-03-02T09:14:21Z"}
    - {type: ContainersReady, status: "True", lastTransitionTime: "2026-03-02T09:14:21Z"}
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-03-02T09:14:07Z"}
  containerStatuses:
    - name: app
      image: registry.example.com/shop/checkout:2.14.3
      imageID: registry.example.com/shop/checkout@sha256:5f0c2e9ab7d14863c0be72a91d4f6e38a5b7c90d12e3f4867a9b0c1d2e5f7a83
      containerID: containerd://a368932ff2b2d409dd311ca871902316d9841aab4ccec38d79d89a0da0c41aeb
      ready: true
      started: true
      state: {running: {startedAt: "2026-03-02T09:14:10Z"}}
    - name: proxy
      image: registry.example.com/mesh/proxy:1.9.0
      imageID: registry.example.com/mesh/proxy@sha256:c81d47e0a3f95b26d7e1084c6a2f9b35e0d7c4a1f86b3d92057e4c1a8b6f30d9
      containerID: containerd://b8f010b8e9a5b5ab89c3049787a5d33aa7e52a6e87316a58a2b4d98ebd9dd1d4
      ready: true
      started: true
      state: {running: {startedAt: "2026-03-02T09:14:11Z"}}
