# Put this beside dangling-refs.wasm. It needs no settings; a waiver accepts a reference that it cannot see through.
waivers:
  - rules: [selects-no-pod]
    labelSelector: operated-prometheus=true
    reason: an operator makes these Pods, so no manifest has their template
