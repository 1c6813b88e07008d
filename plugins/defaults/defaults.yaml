# Put this beside defaults.wasm, and run the host with --admission-listen. Keep only the keys of `config` that you want.
# At least one is required. To give another kind the labels and annotations, add that kind under `subscriptions`.
admission: {mode: enforce}
allow:
  kubernetes:
    - {apiVersion: "*", kind: "*", verbs: [mutate]}
config:
  # Labels and annotations for the object and for its Pod template.
  labels: {team: unassigned}
  # annotations: {example.com/scrape: "true"}

  # cpu, memory or ephemeral-storage, for each container and init container. A request is left out where the container
  # has a limit for it, or the Pod has `resources` for it. In a Pod, a LimitRange's defaults come first.
  requests: {cpu: 50m, memory: 64Mi}

  # For the Pod: runAsNonRoot, runAsUser, runAsGroup, fsGroup or seccompProfile.
  # In both contexts, runAsNonRoot is never set beside `runAsUser: 0`. A Windows Pod gets neither context.
  podSecurityContext:
    seccompProfile: {type: RuntimeDefault}

  # For each container, ephemeral ones too: allowPrivilegeEscalation, readOnlyRootFilesystem, runAsNonRoot, runAsUser,
  # runAsGroup, seccompProfile or capabilities.drop. A field is left out where the Pod sets it. allowPrivilegeEscalation
  # is left out of a container that is privileged or adds SYS_ADMIN.
  # securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}

  # Moves the images of containers and image volumes from a registry, or a part of one, to a target. A short name such
  # as `nginx` is completed first, and the longest entry wins. An image that is below a target already is left alone.
  # registries: {docker.io: registry.example.com/hub}
