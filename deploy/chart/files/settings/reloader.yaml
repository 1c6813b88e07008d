# Rolls an annotated workload when a ConfigMap or Secret that it uses changes.
allow:
  kubernetes:
    - {apiVersion: apps/v1, kind: Deployment, verbs: [patch]}
    - {apiVersion: apps/v1, kind: StatefulSet, verbs: [patch]}
    - {apiVersion: apps/v1, kind: DaemonSet, verbs: [patch]}
    - {apiVersion: v1, kind: ConfigMap, verbs: [get]}
    - {apiVersion: v1, kind: Secret, verbs: [get, list, watch]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
