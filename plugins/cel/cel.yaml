# Put this beside cel.wasm to audit by the ValidatingAdmissionPolicies of the cluster, or of the manifests.
allow:
  kubernetes:
    - {apiVersion: "*", kind: "*", verbs: [list, watch]}
