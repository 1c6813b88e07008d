# Put this beside allowed-registries.wasm, with your own registries. Without any, the plugin does not load.
config:
  registries:
    - registry.example.com
    - images.example.org/shop
    - docker.io/library
