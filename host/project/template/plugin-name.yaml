# The administrator's settings. `kubehook schema settings` describes every key.
module: dist/plugin-name.wasm
config:
  label: owner

# The plugin reads what it subscribes to, and can do nothing else unless it is allowed here:
# allow:
#   kubernetes:
#     - {apiVersion: apps/v1, kind: Deployment, verbs: [patch]}
#   http: ["https://hooks.example.com"]
