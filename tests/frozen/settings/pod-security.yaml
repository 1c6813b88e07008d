# Put this beside pod-security.wasm. Without it, the level is baseline too.
config:
  level: baseline
