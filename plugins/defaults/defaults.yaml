# Put this beside defaults.wasm, and run the host with --admission-listen. Keep only the keys of `config` that you want.
admission: {mode: enforce}
allow:
  kubernetes:
    - {apiVersion: "*", kind: "*", verbs: [mutate]}
config:
  labels: {team: unassigned}
  requests: {cpu: 50m, memory: 64Mi}
  podSecurityContext:
    seccompProfile: {type: RuntimeDefault}
