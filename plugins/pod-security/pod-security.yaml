# Put this beside pod-security.wasm. These are the defaults.
config:
  level: baseline
  # As in the namespace label pod-security.kubernetes.io/enforce-version: v1.0 to v1.38, or latest.
  version: v1.34
