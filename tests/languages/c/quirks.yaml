allow:
  kubernetes:
    - {apiVersion: v1, kind: ServiceAccount, verbs: [patch, create]}
    - {apiVersion: v1, kind: Pod, verbs: [patch]}
    - {apiVersion: v1, kind: Pod, subresource: status, verbs: [patch]}
    - {apiVersion: v1, kind: Pod, subresource: eviction, verbs: [create]}
    - {apiVersion: v1, kind: Namespace, subresource: finalize, verbs: [update]}
