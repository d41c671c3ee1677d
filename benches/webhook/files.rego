# The job of `outlive check` on the benchmark's files, which conftest combines into one input.
package main

documents := [each.contents | some each in input]

single_node := {each.metadata.name |
	some each in documents
	each.kind == "PersistentVolumeClaim"
	"ReadWriteOnce" in each.spec.accessModes
}

warn contains sprintf("rwo-recreate: %s", [each.metadata.name]) if {
	some each in documents
	each.spec.strategy.type == "Recreate"
	some volume in each.spec.template.spec.volumes
	volume.persistentVolumeClaim.claimName in single_node
}
