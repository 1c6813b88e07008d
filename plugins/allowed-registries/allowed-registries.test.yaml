tests:
  - name: images at or below an entry pass, however they are written
    settings:
      config:
        registries: [registry.example.com/, images.example.org/shop, docker.io/library, localhost, "registry:5000", "[::1]:5000"]
    objects:
      - &pod
        apiVersion: v1
        kind: Pod
        metadata: &web {namespace: shop, name: web}
        spec:
          containers:
            - {name: short, image: nginx}
            - {name: tagged, image: "nginx:1.29"}
            - {name: hub, image: docker.io/nginx}
            - {name: old-hub, image: index.docker.io/library/nginx}
            - {name: capitals, image: "Registry.Example.com/a/b_c/d:V1"}
            - {name: exact, image: "images.example.org/shop:2"}
            - name: pinned
              image: images.example.org/shop/web:2@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
            - {name: local, image: localhost/web}
            - {name: port, image: "registry:5000/web:1"}
            - {name: address, image: "[::1]:5000/web"}
    steps:
      - expect: {findings: []}

  - name: look-alikes fail
    objects:
      - <<: *pod
        spec:
          containers:
            - {name: longer-host, image: registry.example.com.example.net/web}
            - {name: subdomain, image: eu.registry.example.com/web}
            - {name: port, image: "registry.example.com:5000/web"}
            - {name: longer-path, image: images.example.org/shopping/web}
            - {name: in-path, image: example.net/registry.example.com/web}
            - {name: account, image: shop/web}
            - {name: dots, image: images.example.org/shop/../other/web}
            - {name: user, image: registry.example.com/web@example.net/web}
    steps:
      - expect:
          findings:
            - {rule: image-registry, severity: high, message: "from registry.example.com.example.net/web;"}
            - {rule: image-registry, message: "from eu.registry.example.com/web;"}
            - {rule: image-registry, message: "from registry.example.com:5000/web;"}
            - {rule: image-registry, message: "from images.example.org/shopping/web;"}
            - {rule: image-registry, message: "from example.net/registry.example.com/web;"}
            - rule: image-registry
              message: >-
                container `account` pulls `shop/web` from docker.io/shop/web;
                use an image from registry.example.com or images.example.org/shop or docker.io/library
            - {rule: image-registry, message: "shop/../other/web`, which is not an image reference"}
            - {rule: image-registry, message: "@example.net/web`, which is not an image reference"}

  - name: a host with no path is an image on Docker Hub
    settings: {config: {registries: [registry.example.com]}}
    objects: [{<<: *pod, spec: {containers: [{name: app, image: "registry.example.com:5000"}]}}]
    steps:
      - expect: {findings: [{rule: image-registry, message: "from docker.io/library/registry.example.com;"}]}

  - name: every sort of container counts, and so do image volumes
    memoryOnly: a cluster takes ephemeral containers only later, and image volumes behind a feature gate
    objects:
      - <<: *pod
        spec:
          initContainers: [{name: setup, image: example.net/setup}]
          containers: [{name: app, image: null}]
          ephemeralContainers: [{name: debug, image: example.net/debug}]
          volumes: [{name: model, image: {reference: example.net/model}}, {name: scratch}]
    steps:
      - expect:
          findings:
            - {rule: image-registry, message: "init container `setup` pulls", container: setup, field: /spec/initContainers/0/image}
            - {rule: image-registry, message: "container `app` names no image"}
            - {rule: image-registry, message: "ephemeral container `debug` pulls"}
            - {rule: image-registry, message: "volume `model` pulls", image: example.net/model, field: /spec/volumes/0/image/reference}

  - name: a template fails in place of its Jobs, while they have its image
    objects:
      - &cron-job
        apiVersion: batch/v1
        kind: CronJob
        metadata: *web
        spec:
          schedule: "@daily"
          jobTemplate:
            spec: &job {template: {spec: {restartPolicy: Never, containers: [{name: app, image: example.net/web}]}}}
    steps:
      - apply:
          apiVersion: batch/v1
          kind: Job
          metadata: {<<: *web, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: web, controller: true}]}
          spec: *job
      - expect: {findings: [image-registry CronJob/shop/web]}
      - patch: {<<: *cron-job, spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: app, image: nginx}]}}}}}}
      - expect: {findings: [image-registry Job/shop/web]}

  - name: an added kind is evaluated
    settings:
      config: {registries: [registry.example.com], extraKinds: [{apiVersion: example.com/v1, kind: Runner}]}
      allow: {kubernetes: [{apiVersion: example.com/v1, kind: Runner, verbs: [list, watch]}]}
    objects:
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: runners.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {kind: Runner, plural: runners}
          versions:
            - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      - {apiVersion: example.com/v1, kind: Runner, metadata: *web, spec: *job}
    steps:
      - expect: {findings: [{rule: image-registry, object: Runner/shop/web, container: app, image: example.net/web}]}

  - name: no list, or an entry that could mislead, does not load
    steps:
      - configure: {config: {}}
      - configure: {config: {registries: [nginx]}}
      - configure: {config: {registries: ["https://registry.example.com"]}}
      - configure: {config: {registries: ["*.example.com"]}}
      - configure: {config: {registries: ["registry.example.com/web:1"]}}
      - configure: {config: {allowed: [registry.example.com]}}
      - expect:
          failures:
            - {message: "as in `config: {registries: [", permanent: true}
            - {message: "`nginx` must start with a registry's host", permanent: true}
            - {message: no scheme, permanent: true}
            - {message: no wildcard, permanent: true}
            - {message: no tag, permanent: true}
            - {message: "unknown key `allowed`", permanent: true}
