# Mutates Pods and workloads at admission. Requires `config`, and the chart's `admission.enabled`.
admission: {mode: enforce}
allow:
  kubernetes:
    - {apiVersion: "*", kind: "*", verbs: [mutate]}
