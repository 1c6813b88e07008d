# Put this beside cel.wasm to audit by the ValidatingAdmissionPolicies of the cluster, or of the manifests.
allow:
  kubernetes:
    # Every kind but Secrets. Narrower grants must cover the policies, their bindings, the kinds that they match, the
    # kinds of their parameters, and Namespaces if a policy reads their labels.
    - {apiVersion: "*", kind: "*", verbs: [list, watch]}

# With `config.rules`, the plugin evaluates those rules instead of the ValidatingAdmissionPolicies.
# Each of their kinds needs a subscription. Unless the rules are enforced, a grant to list and watch is enough.
# subscriptions: [{apiVersion: apps/v1, kind: Deployment}]
# config:
#   rules:
#       # Required. The rule of the findings, which waivers and overrides name.
#     - name: no-latest
#       # Required. Names, or entries such as {apiVersion: apps/v1, kind: Deployment}.
#       kinds: [Deployment]
#       # Required. True for an object that passes. Rules see creates and updates, and can use `object`, `oldObject`,
#       # `request` and `namespaceObject`. `namespaceObject` needs a grant to list and watch Namespaces. A rule that
#       # uses `request` or `oldObject` also refuses the update of an object that was failing already.
#       expression: object.spec.template.spec.containers.all(c, !c.image.endsWith(':latest'))
#       # Both are optional, and work as in a policy's validation.
#       message: pin each image to a version
#       messageExpression: "object.metadata.name + ' uses the tag latest'"
#       # info, low, medium (the default), high or critical.
#       severity: medium
