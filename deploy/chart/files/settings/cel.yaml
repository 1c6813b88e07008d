# Audits by the cluster's ValidatingAdmissionPolicies, or by `config.rules`.
# The kinds are listed, since `*` in RBAC would let the host read every Secret.
allow:
  kubernetes:
    - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, verbs: [list, watch]}
    - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, verbs: [list, watch]}
    - {apiVersion: v1, kind: Namespace, verbs: [list, watch]}
    - {apiVersion: v1, kind: ConfigMap, verbs: [list, watch]}
    - {apiVersion: v1, kind: Pod, verbs: [list, watch]}
    - {apiVersion: v1, kind: Service, verbs: [list, watch]}
    - {apiVersion: apps/v1, kind: DaemonSet, verbs: [list, watch]}
    - {apiVersion: apps/v1, kind: Deployment, verbs: [list, watch]}
    - {apiVersion: apps/v1, kind: ReplicaSet, verbs: [list, watch]}
    - {apiVersion: apps/v1, kind: StatefulSet, verbs: [list, watch]}
    - {apiVersion: batch/v1, kind: CronJob, verbs: [list, watch]}
    - {apiVersion: batch/v1, kind: Job, verbs: [list, watch]}
    - {apiVersion: networking.k8s.io/v1, kind: Ingress, verbs: [list, watch]}
