plugin: dangling-refs
settings:
  allow: &granted {kubernetes: [&secrets {apiVersion: v1, kind: Secret, verbs: [list, watch]}]}
tests:
  - name: every place that names a Secret counts, unless it is optional
    objects:
      - &pod
        apiVersion: v1
        kind: Pod
        metadata: &web {namespace: shop, name: web}
        spec:
          imagePullSecrets: [{name: pull}]
          initContainers:
            - {name: setup, image: setup, env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: key, key: b}}}]}
          containers:
            - {name: app, image: app, envFrom: [{secretRef: {name: maybe, optional: true}}, {secretRef: {name: whole}}]}
          volumes:
            - {name: maybe, secret: {secretName: maybe, optional: true}}
            - {name: files, secret: {secretName: files}}
            - {name: all, projected: {sources: [{secret: {name: part}}]}}
            - {name: disk, csi: {driver: example.com, nodePublishSecretRef: {name: driver}}}
            - {name: flex, flexVolume: {driver: example.com/flex, secretRef: {name: flex}}}
    steps:
      - expect:
          findings:
            - {rule: missing-secret, message: "Secret `pull`, named by imagePullSecrets,", field: /spec/imagePullSecrets/0/name}
            - {container: setup, image: setup, field: /spec/initContainers/0/env/1/valueFrom/secretKeyRef/name}
            - {container: app, field: /spec/containers/0/envFrom/1/secretRef/name}
            - {message: "`files`, named by volume `files`", field: /spec/volumes/1/secret/secretName}
            - {field: /spec/volumes/2/projected/sources/0/secret/name}
            - {field: /spec/volumes/3/csi/nodePublishSecretRef/name}
            - {field: /spec/volumes/4/flexVolume/secretRef/name}

  - name: Secrets are checked as far as they are granted
    settings: {allow: {}}
    objects:
      - &pulling {<<: *pod, spec: {imagePullSecrets: [{name: pull}], containers: [{name: app, image: app}]}}
      - {<<: *pulling, metadata: {namespace: other, name: web}}
    steps:
      - expect: {findings: [], logs: []}
      - configure: {allow: *granted}
      - expect: {findings: [missing-secret Pod/shop/web, missing-secret Pod/other/web]}
      - configure: {allow: {kubernetes: [{<<: *secrets, namespaces: [shop]}]}}
      - expect: {findings: [missing-secret Pod/shop/web]}
      - configure: {allow: {kubernetes: [{<<: *secrets, names: [tls-*]}]}}
      - expect: {findings: []}
      - configure: {allow: {}}
      - expect: {findings: []}

  - name: a finding goes when its Secret is created
    objects: [*pulling]
    steps:
      - expect: {findings: [missing-secret Pod/shop/web]}
      - apply: {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: pull}}
      - expect: {findings: []}

  - name: an Ingress needs its certificate, unless cert-manager issues it
    objects:
      - &ingress
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata: *web
        spec: {rules: [{host: shop.example.com}], tls: [{hosts: [shop.example.com]}, {secretName: tls}]}
    steps:
      - expect: {findings: [{rule: missing-secret, object: Ingress/shop/web, field: /spec/tls/1/secretName}]}
      - patch: {<<: *ingress, metadata: {<<: *web, annotations: {cert-manager.io/cluster-issuer: acme}}}
      - expect: {findings: []}
