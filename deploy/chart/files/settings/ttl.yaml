# Deletes annotated ConfigMaps, Pods and Jobs when their time is up.
# Namespaces are left out, since RBAC cannot limit their deletion to a pattern of names.
allow:
  kubernetes:
    - {apiVersion: v1, kind: ConfigMap, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: v1, kind: Pod, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: batch/v1, kind: Job, verbs: [list, watch, delete], excludeNamespaces: [kube-*]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
