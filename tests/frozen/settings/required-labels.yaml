# Put this beside required-labels.wasm. Without it, only app.kubernetes.io/name is required.
config:
  labels:
    app.kubernetes.io/name: {}
    environment: {values: [development, staging, production]}
    team: {pattern: "[a-z]+(-[a-z]+)*"}
