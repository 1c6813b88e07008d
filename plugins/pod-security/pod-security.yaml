# Put this beside pod-security.wasm. These are the defaults.
config:
  # `baseline` or `restricted`. A Namespace's label pod-security.kubernetes.io/enforce can raise it.
  level: baseline
  # As in the namespace label pod-security.kubernetes.io/enforce-version: v1.0 to v1.38, or latest. The `v` is required.
  # Set your cluster's version, which the plugin does not detect. `latest` is v1.38, and can change when you upgrade the
  # plugin. A newer version counts as `latest`, with a warning.
  version: v1.34

  # Custom workloads to evaluate too. The default is none.
  # extraKinds:
  #     # Required. Any kind but the built-in workloads.
  #   - apiVersion: keda.sh/v1alpha1
  #     kind: ScaledJob
  #     # The JSON pointer to what has the Pod's `metadata` and `spec`. The default is /spec/template.
  #     template: /spec/jobTargetRef/template
  #     # Whether to load even if the cluster or the manifests lack the kind. The default is false.
  #     # The plugin then looks for the kind again every minute.
  #     optional: true

# Each extra kind needs this grant, whose `namespaces` and `names` choose the objects that are evaluated. The plugin
# does not load while a kind is not granted or cannot be listed.
# allow:
#   kubernetes: [{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, verbs: [list, watch]}]

# Your own `subscriptions` replace the plugin's, which are named pods, deployments, statefulsets, daemonsets,
# replicasets, jobs, cronjobs, replicationcontrollers, podtemplates and namespaces. A custom kind that you list there is
# evaluated too, and needs no grant. Its entry in `extraKinds` then only gives its `template`.
