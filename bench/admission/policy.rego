# The benchmark's OPA peer. `data.system.main` answers a POST to `/`.
package system

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": response,
}

response := {"uid": input.request.uid, "allowed": true} if {
	count(deny) == 0
} else := {
	"uid": input.request.uid,
	"allowed": false,
	"status": {"code": 403, "message": concat("; ", deny)},
}

deny contains message if {
	input.request.kind.kind == "Pod"
	some list in ["containers", "initContainers", "ephemeralContainers"]
	some container in input.request.object.spec[list]
	not strings.any_prefix_match(container.image, data.prefixes)
	message := sprintf("container %s pulls %s, which is not from an allowed registry", [container.name, container.image])
}
