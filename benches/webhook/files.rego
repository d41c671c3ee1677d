# The job of `outlive check --no-notes` on the benchmark's files, which conftest combines into one input:
# the seven rules that warn or deny, each in its plainest form.
package main

documents := [each.contents | some each in input]

single_node := {each.metadata.name |
	some each in documents
	each.kind == "PersistentVolumeClaim"
	"ReadWriteOnce" in each.spec.accessModes
}

pods := [each | some each in documents; each.kind == "Pod"; not each.metadata.ownerReferences]

controllers := [each | some each in documents; each.kind in {"Deployment", "StatefulSet"}]

held := [each |
	some each in controllers
	each.kind == "Deployment"
	some volume in each.spec.template.spec.volumes
	volume.persistentVolumeClaim.claimName in single_node
]

runs_once(pod) if pod.spec.restartPolicy in {"Never", "OnFailure"}

finding(rule, each) := sprintf("%s: %s", [rule, each.metadata.name])

deny contains finding("bare-pod", each) if {
	some each in pods
	not runs_once(each)
}

warn contains finding("one-off-pod", each) if {
	some each in pods
	runs_once(each)
}

warn contains finding("never-evicted", each) if {
	some each in controllers
	some entry in each.spec.template.spec.tolerations
	entry.key in {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}
	not entry.tolerationSeconds
}

warn contains finding("rwo-recreate", each) if {
	some each in held
	each.spec.strategy.type == "Recreate"
}

warn contains finding("rwo-rolling", each) if {
	some each in held
	each.spec.strategy.type != "Recreate"
}

warn contains finding("statefulset-stuck", each) if {
	some each in controllers
	each.kind == "StatefulSet"
}

warn contains finding("pinned-to-node", each) if {
	some each in controllers
	each.spec.template.spec.nodeSelector["kubernetes.io/hostname"]
}
