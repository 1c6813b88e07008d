# Templates of valid objects. A key that ends in `?` is left out half of the time. `{$one: LIST}` is one entry of the
# list, and `{$some: LIST}` is a list of some. The fields of `$with` join those beside it. `@NAME` is one of the parts.
parts:
  flag: {$one: [true, false, null]}
  labels: {$one: [{app: web}, {app: web, tier: null}, {}, null]}
  selector: {matchLabels: {app: web}, matchExpressions?: []}
  small: {$one: [0, 0.1, "0.25", 100m, 0.0001, "1e-3", 1500u, "+5m", "0.50"]}
  large: {$one: [1, 2.5, 2000m, "1.500", "1e3", "12E2", 1k, 1000k, "1.", "007"]}
  bytes: {$one: [1Gi, 1024Mi, 1.5Gi, 0.1Gi, 1000Mi, 129e6, 1000000000, 1G, 1.5Ki, 0.5Ki, 2048Ki, 12345678901Ki]}
  resources: {limits?: {cpu?: "@large", memory?: "@bytes"}, requests?: {cpu?: "@small"}}
  image:
    $one: [app, "app:latest", "app:1.2", "registry.example.com:5000/team/app", "Registry/app", "${IMAGE}", "team/App",
      "app@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
      "app:latest@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"]
  probe:
    $with:
      $one:
        - httpGet: {port: {$one: [80, http]}, path?: {$one: ["", /ready]}, scheme?: HTTPS, httpHeaders?: [{name: a}]}
        - tcpSocket: {port: 80, host?: ""}
        - grpc: {port: 9000}
        - exec: {command: [check]}
    initialDelaySeconds?: {$one: [0, 5]}
    periodSeconds?: {$one: [0, 30]}
    timeoutSeconds?: 2
  container:
    image: "@image"
    imagePullPolicy?: {$one: [Never, "", null]}
    args?: {$one: [[], [a, ""], null]}
    workingDir?: ""
    tty?: "@flag"
    resources?: "@resources"
    env?:
      $some:
        - {name: A, value?: {$one: ["", a]}}
        - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor?: 1m}}}
        - {name: D, valueFrom: {secretKeyRef: {name: a, key: b, optional?: "@flag"}}}
    envFrom?: [{configMapRef: {name: a}, prefix?: ""}]
    securityContext?: {privileged?: false, runAsUser?: 0, runAsNonRoot?: "@flag", capabilities?: {add?: [], drop?: [ALL]}}
  claim:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: "@bytes"}}
    storageClassName?: {$one: ["", fast]}
    volumeMode?: Block
  keys: {topologyKey: zone, labelSelector: {matchLabels?: {role: a}}, matchLabelKeys?: [app]}
  pod:
    containers:
      - $with: "@container"
        name: app
        ports?: {$some: [{containerPort: 80, name?: http, hostPort?: 0}, {containerPort: 53, protocol?: {$one: [UDP, ""]}}]}
        readinessProbe?: "@probe"
        livenessProbe?: "@probe"
        lifecycle?: {preStop: {httpGet: {port: 80}}}
        volumeMounts?: [{name: scratch, mountPath: /scratch, readOnly?: "@flag", subPath?: ""}]
    initContainers?: {$some: [{$with: "@container", name: first, restartPolicy?: Always}, {$with: "@container", name: second}]}
    volumes:
      - {name: scratch, emptyDir?: {medium?: "", sizeLimit?: "@bytes"}}
      - name: other
        $with:
          $one:
            - secret: {secretName: a, defaultMode?: 0}
            - configMap: {name: a, items?: []}
            - hostPath: {path: /var, type?: Directory}
            - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
            - projected: {sources: [{secret: {name: a}}]}
            - persistentVolumeClaim: {claimName: a, readOnly?: "@flag"}
            - ephemeral: {volumeClaimTemplate: {spec: "@claim"}}
            - nfs: {server: a, path: /a, readOnly?: "@flag"}
            - rbd: {monitors: [a], image: a}
            - iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a", lun: 0}
            - azureDisk: {diskName: a, diskURI: "https://a.example.com/a"}
    serviceAccount?: old
    serviceAccountName?: {$one: [new, ""]}
    automountServiceAccountToken?: "@flag"
    hostNetwork?: "@flag"
    hostPID?: "@flag"
    dnsPolicy?: {$one: [Default, ""]}
    enableServiceLinks?: "@flag"
    terminationGracePeriodSeconds?: {$one: [0, 60]}
    nodeSelector?: "@labels"
    securityContext?: {fsGroup?: 0, sysctls?: [{name: kernel.shm_rmid_forced}]}
    tolerations?: [{key: a, operator?: Exists, value?: "", effect?: ""}]
    affinity?:
      podAffinity?: {requiredDuringSchedulingIgnoredDuringExecution: ["@keys"]}
      podAntiAffinity?:
        preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {$with: "@keys", mismatchLabelKeys?: [tier]}}]
    topologySpreadConstraints?: [{$with: "@keys", maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
  template: {metadata: {labels: {app: web}, creationTimestamp?: null}, spec: "@pod"}
  workload: {selector: "@selector", template: "@template", minReadySeconds?: {$one: [0, 5]}}
  job:
    template: {metadata?: {labels: "@labels"}, spec: {$with: "@pod", restartPolicy: Never}}
    suspend?: "@flag"
    $with:
      $one:
        - {parallelism?: 2, completions?: 3, backoffLimit?: 0}
        - {completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1}
        - {podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}
  ports: [{name: a, port: 80, targetPort?: {$one: [0, "", http, 8080]}}, {name: b, port: 53, protocol?: UDP}]
  scaled: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 5, minReplicas?: 2}
  subjects: {$some: [{kind: User, name: a}, {kind: Group, name: b, apiGroup?: ""}, {kind: ServiceAccount, name: c, namespace: d, apiGroup?: ""}]}
  rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames?: []}]
  webhook:
    name: hook.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: a, name: b, port?: 8443}}
    rules?: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope?: Namespaced}]
    failurePolicy?: Ignore

objects:
  v1 Pod:
    metadata:
      labels?: "@labels"
      annotations?: {container.apparmor.security.beta.kubernetes.io/app: {$one: [runtime/default, unconfined, localhost/a]}}
    spec: {$with: "@pod", resources?: {limits: {cpu?: 8M, memory?: 100Ti}}}
  v1 PodTemplate:
    template:
      spec: {$with: "@pod", serviceAccountName: a, volumes: [{name: scratch, projected: {sources: [{serviceAccountToken: {path: token}}]}}]}
  v1 ReplicationController: {spec: {template: "@template", replicas?: 0, selector?: {app: web}, minReadySeconds?: 0}}
  apps/v1 Deployment:
    spec:
      $with: "@workload"
      replicas?: {$one: [0, 3, null]}
      paused?: "@flag"
      strategy?: {$one: [{}, {type: Recreate}, {type?: RollingUpdate, rollingUpdate?: {maxSurge?: 2}}]}
  apps/v1 ReplicaSet: {spec: {$with: "@workload", replicas?: 0}}
  apps/v1 DaemonSet:
    spec: {$with: "@workload", updateStrategy?: {$one: [{type: OnDelete}, {rollingUpdate?: {maxUnavailable?: 10%}}]}}
  apps/v1 StatefulSet:
    spec:
      $with: "@workload"
      serviceName?: web
      ordinals?: {}
      updateStrategy?: {$one: [{type: OnDelete}, {type?: RollingUpdate, rollingUpdate?: {partition?: 1}}]}
      persistentVolumeClaimRetentionPolicy?: {whenScaled?: Delete}
      volumeClaimTemplates?: [{metadata: {name: data}, spec: "@claim"}]
  batch/v1 Job: {metadata: {labels?: "@labels"}, spec: "@job"}
  batch/v1 CronJob: {spec: {schedule: "0 * * * *", jobTemplate: {spec: "@job"}, suspend?: "@flag", failedJobsHistoryLimit?: 0}}
  v1 Service:
    spec:
      selector?: "@labels"
      publishNotReadyAddresses?: "@flag"
      $with:
        $one:
          - {ports: "@ports", type?: {$one: [ClusterIP, NodePort, LoadBalancer]}, sessionAffinity?: ClientIP}
          - {ports: "@ports", externalIPs: {$some: [192.0.2.1]}, sessionAffinityConfig?: {clientIP: {}}}
          - {type: ExternalName, externalName: example.com}
  v1 Endpoints: {subsets?: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80, name?: ""}]}]}
  discovery.k8s.io/v1 EndpointSlice: {addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}], ports?: [{port: 80}]}
  v1 ConfigMap: {data?: {$one: [{}, {a: "", b: null}]}, binaryData?: {c: "YWJj\nZA=="}, immutable?: "@flag"}
  v1 Secret: {type?: {$one: ["", example.com/token]}, data?: {a?: YQ==}, stringData?: {a?: b, c?: ""}}
  v1 ServiceAccount: {automountServiceAccountToken?: "@flag", imagePullSecrets?: {$some: [{name: a}]}}
  v1 Namespace: {metadata: {labels?: "@labels"}, spec?: {finalizers?: {$some: [example.com/a, kubernetes]}}}
  v1 PersistentVolumeClaim:
    spec:
      $with:
        $one: [{$with: "@claim", dataSource?: {kind: PersistentVolumeClaim, name: a}}, {$with: "@claim", dataSourceRef: {apiGroup: example.com, kind: A, name: a}}]
  v1 PersistentVolume: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: "@bytes"}, hostPath: {path: /a}, storageClassName?: ""}}
  v1 LimitRange: {spec: {limits: [{type: Container, max?: {cpu: "@large"}, min?: {cpu?: "@small", memory?: "@bytes"}}, {type: Pod, max: {cpu: 4}}]}}
  v1 ResourceQuota: {spec?: {hard?: {cpu?: "@large", memory?: "@bytes", pods?: 10}}}
  networking.k8s.io/v1 NetworkPolicy:
    spec?:
      podSelector?: {matchLabels?: "@labels"}
      policyTypes?: {$some: [Egress]}
      ingress?: {$some: [{}, {from: [{namespaceSelector: {}}], ports?: [{port: 80}]}]}
      egress?: {$some: [{ports: [{port: 53, protocol?: UDP}]}]}
  networking.k8s.io/v1 Ingress:
    spec: {rules: [{host?: {$one: ["", example.com]}, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {name: http, number?: 0}}}}]}}], tls?: []}
  networking.k8s.io/v1 IngressClass: {spec: {controller: example.com/a, parameters?: {kind: A, name: a}}}
  autoscaling/v1 HorizontalPodAutoscaler: {spec: {$with: "@scaled", targetCPUUtilizationPercentage?: 50}}
  autoscaling/v2 HorizontalPodAutoscaler:
    spec:
      $with: "@scaled"
      metrics?: {$some: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: "@bytes"}}}]}
      behavior?: {scaleUp?: {selectPolicy?: Min}, scaleDown?: {stabilizationWindowSeconds?: 0, policies?: [{type: Pods, value: 1, periodSeconds: 60}]}}
  policy/v1 PodDisruptionBudget: {spec: {selector?: {$one: [{}, "@selector"]}, maxUnavailable?: {$one: [0, 10%]}}}
  rbac.authorization.k8s.io/v1 Role: {rules?: "@rules"}
  rbac.authorization.k8s.io/v1 ClusterRole: {rules?: "@rules"}
  rbac.authorization.k8s.io/v1 RoleBinding: {roleRef: {kind: Role, name: a, apiGroup?: ""}, subjects?: "@subjects"}
  rbac.authorization.k8s.io/v1 ClusterRoleBinding: {roleRef: {kind: ClusterRole, name: a}, subjects?: "@subjects"}
  storage.k8s.io/v1 StorageClass: {provisioner: example.com/a, reclaimPolicy?: Retain, allowVolumeExpansion?: "@flag", parameters?: {}}
  storage.k8s.io/v1 CSIDriver: {spec: {attachRequired?: "@flag", volumeLifecycleModes?: {$some: [Ephemeral]}}}
  scheduling.k8s.io/v1 PriorityClass: {value?: 10, globalDefault?: false, description?: ""}
  coordination.k8s.io/v1 Lease: {spec?: {holderIdentity?: "", leaseTransitions?: 0}}
  admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration: {webhooks: ["@webhook"]}
  admissionregistration.k8s.io/v1 MutatingWebhookConfiguration: {webhooks: ["@webhook"]}
  admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy:
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
      validations: [{expression: "true", message?: ""}]
  resource.k8s.io/v1 ResourceClaimTemplate: {spec: {spec: {devices?: {requests: [{name: a, exactly: {deviceClassName: a, count?: 0}}]}}}}
  apiextensions.k8s.io/v1 CustomResourceDefinition:
    metadata: {name: samples.dry.example.com}
    spec:
      group: dry.example.com
      scope: Cluster
      names: {kind: Sample, plural: samples, singular?: one, shortNames?: []}
      preserveUnknownFields?: false
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, nullable?: false, properties?: {a: {type: array, default: [], items: {type: string}}}}}}]
  schemas.example.com/v1 Machine:
    metadata: {labels?: "@labels"}
    spec?:
      size?: {$one: [0, 7, null]}
      note?: {$one: ["", null]}
      port?: {$one: [80, http]}
      tuning?: {$one: [{}, {level: 0.5}, null]}
      parts?: {$some: [{name: a}, {name: b, spare: true}]}
      limits?: {a?: {}, b?: null, c?: {max: 1}}
      extra?: {anything?: [null, {a: null}], known?: {}}
      child?: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels?: {}}, data?: {}}

definition:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: machines.schemas.example.com}
  spec:
    group: schemas.example.com
    scope: Namespaced
    names: {kind: Machine, plural: machines}
    versions:
      - name: v1
        served: true
        storage: true
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                default: {}
                properties:
                  size: {type: integer, default: 3}
                  note: {type: string, nullable: true, default: none}
                  port: {x-kubernetes-int-or-string: true}
                  tuning: {type: object, properties: {level: {type: number, default: 1.5}}}
                  parts: {type: array, items: {type: object, properties: {name: {type: string}, spare: {type: boolean, default: false}}}}
                  limits: {type: object, additionalProperties: {type: object, properties: {max: {type: integer, default: 9}}}}
                  extra: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: object, properties: {a: {type: string, default: b}}}}}
                  child: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
