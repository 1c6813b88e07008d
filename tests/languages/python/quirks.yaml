module: dist/quirks.wasm
allow:
  kubernetes:
    - {apiVersion: v1, kind: ServiceAccount, verbs: [patch]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
