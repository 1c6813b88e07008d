# Put this beside allowed-registries.wasm, with your own registries. Without any, the plugin does not load.
config:
  # Each entry is a whole registry, or a repository and those below it. Entries are not completed as images are, so
  # `docker.io/nginx` does not allow `nginx`, which is `docker.io/library/nginx`. An entry with no host, or with a
  # scheme, a wildcard, a tag or a digest, is an error.
  registries:
    - registry.example.com
    - images.example.org/shop
    - docker.io/library
  # Custom workloads to evaluate too. The default is none. pod-security.yaml describes the keys and the grant.
  # extraKinds: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout}]
