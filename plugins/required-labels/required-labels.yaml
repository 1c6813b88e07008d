# Put this beside required-labels.wasm. Without it, only app.kubernetes.io/name is required.
config:
  labels:
    # Any value, even an empty one.
    app.kubernetes.io/name: {}
    # One of these values.
    environment: {values: [development, staging, production]}
    # A value that this regular expression matches from start to end.
    # The syntax is at https://docs.rs/regex-lite/latest/regex_lite/#syntax.
    team: {pattern: "[a-z]+(-[a-z]+)*"}
  # Other kinds to evaluate too, which need not be workloads. Only their metadata is cached. The default is none.
  # Each needs the grant below. pod-security.yaml describes the keys.
  # extraKinds: [{apiVersion: v1, kind: Namespace}]
# allow:
#   kubernetes: [{apiVersion: v1, kind: Namespace, verbs: [list, watch]}]

# Your own `subscriptions` replace the workloads, so with these nothing else is evaluated:
# subscriptions:
#   - {name: deployments}
#   - {apiVersion: v1, kind: Namespace, metadataOnly: true}
