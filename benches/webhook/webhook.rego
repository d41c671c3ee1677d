# The webhook's job on the benchmark's reviews: tune a Pod's tolerations, and warn of Recreate with a single-node claim.
package outlive

object := input.request.object

enforced if data.cluster.namespaces[input.request.namespace] == "enforce"

seconds := [{"op": "replace", "path": sprintf("/spec/tolerations/%d/tolerationSeconds", [index]), "value": 30} |
	enforced
	not object.spec.nodeName
	some owner in object.metadata.ownerReferences
	owner.controller
	owner.kind in {"ReplicaSet", "ReplicationController", "StatefulSet"}
	some index, entry in object.spec.tolerations
	entry.key in {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}
	entry.tolerationSeconds == 300
]

mark := `{"version":1,"notReady":30,"unreachable":30}`

marking := {"op": "add", "path": "/metadata/annotations/outlive.dev~1tuned", "value": mark} if {
	object.metadata.annotations
} else := {"op": "add", "path": "/metadata/annotations", "value": {"outlive.dev/tuned": mark}}

patch := array.concat(seconds, [marking | count(seconds) > 0])

warnings contains sprintf("rwo-recreate: Deployment/%s: claim %s stays on a dead node", [object.metadata.name, claim]) if {
	enforced
	object.spec.strategy.type == "Recreate"
	some volume in object.spec.template.spec.volumes
	claim := volume.persistentVolumeClaim.claimName
	"ReadWriteOnce" in data.cluster.claims[input.request.namespace][claim]
}

review(response) := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

mutate := review({"uid": input.request.uid, "allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))})

validate := review({"uid": input.request.uid, "allowed": true, "warnings": warnings})
