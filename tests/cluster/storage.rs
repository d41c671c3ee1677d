//! Storage warnings reach kubectl, following claim, volume and class.

use outlive_lab::{CSI_DRIVER, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{AdmissionOutput, TestNamespace, shared, unique};
use crate::objects::*;

/// Creates a PersistentVolume, and the ReadWriteOnce claim `data` that is bound to it.
fn bind(namespace: &TestNamespace, spec: Value) {
    let name = unique("volume");
    let volume =
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
            .with("spec/capacity/storage", "1Gi")
            .with("spec/csi", json!({"driver": CSI_DRIVER, "volumeHandle": name}));
    namespace.apply(&volume).ok();
    namespace.apply(&claim("data", "ReadWriteOnce").with("spec/volumeName", name)).ok();
    namespace.kubectl(r#"patch pvc data --subresource status -p '{"status": {"phase": "Bound"}}'"#).ok();
}

#[test]
fn a_single_node_claim_gets_the_warning_of_its_strategy() {
    for access_mode in ["ReadWriteOnce", "ReadWriteOncePod"] {
        let namespace = shared().namespace("enforce");
        namespace.apply(&claim("data", access_mode)).assert_silent();
        let recreate = namespace.apply(&deployment_with_claim("a", "Recreate", "data"));
        assert!(!recreate.assert_warned("rwo-recreate").contains("RollingUpdate"), "it is no cure");
        namespace.apply(&deployment_with_claim("b", "RollingUpdate", "data")).assert_warned("rwo-rolling");
    }
}

#[test]
fn a_shared_claim_gets_no_warning() {
    let namespace = shared().namespace("enforce");
    namespace.apply(&claim("data", "ReadWriteMany")).assert_silent();
    namespace.apply(&deployment_with_claim("files", "Recreate", "data")).assert_silent();
}

#[test]
fn a_claim_applied_after_its_deployment_gets_the_certain_warning_and_names_it() {
    // Only a certain finding can deny, which tells the two apart without reading their wording.
    let namespace = shared().namespace_under("version: 1\nrules: {rwo-recreate: deny}");
    let ledger = deployment_with_claim("ledger", "Recreate", "data");
    let uncertain = namespace.apply(&ledger).assert_warned("rwo-recreate");
    namespace.dry_run(&claim("data", "ReadWriteMany")).assert_silent();
    namespace.dry_run(&claim("other", "ReadWriteOnce")).assert_silent();

    let certain = namespace.apply(&claim("data", "ReadWriteOnce")).assert_warned("rwo-recreate");
    assert!(certain.contains("ledger"), "{certain}");
    assert_ne!(certain, uncertain);
    namespace.dry_run(&deployment_with_claim("second", "Recreate", "data")).assert_denied("rwo-recreate");
}

#[test]
fn once_a_claim_is_bound_the_volumes_modes_decide() {
    let namespace = shared().namespace("enforce");
    bind(&namespace, json!({"accessModes": ["ReadWriteOnce", "ReadWriteMany"]}));
    namespace.apply(&deployment_with_claim("files", "Recreate", "data")).assert_silent();
}

#[test]
fn a_volume_on_one_node_pins_its_workload() {
    let namespace = shared().namespace("enforce");
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["edge-1"]}]});
    bind(
        &namespace,
        json!({"accessModes": ["ReadWriteOnce"], "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}),
    );
    namespace.apply(&deployment_with_claim("notes", "RollingUpdate", "data")).assert_warned("pinned-to-node");
}

#[test]
fn a_node_bound_class_pins_its_workload_even_when_it_is_created_last() {
    let namespace = shared().namespace("enforce");
    let name = unique("class");
    namespace.apply(&claim("data", "ReadWriteOnce").with("spec/storageClassName", name.as_str())).ok();
    let notes = deployment_with_claim("notes", "RollingUpdate", "data");
    namespace.dry_run(&notes).assert_warned("rwo-rolling");

    let class =
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}});
    namespace.apply(&class.with("provisioner", "rancher.io/local-path")).ok();
    eventually("the class is seen", PATIENCE, || {
        namespace.dry_run(&notes).rules().contains("pinned-to-node")
    });
}

#[test]
fn a_statefulset_is_warned_about_even_without_a_volume() {
    shared().namespace("enforce").apply(&workload("StatefulSet", "graph")).assert_warned("statefulset-stuck");
}

#[test]
fn a_cluster_that_releases_dead_nodes_is_spared_these_warnings() {
    let namespace = shared().namespace_under("version: 1\ncluster: {releasesDeadNodes: true}");
    namespace.apply(&claim("data", "ReadWriteOnce")).ok();
    namespace.apply(&deployment_with_claim("db", "Recreate", "data")).assert_silent();
    namespace.apply(&workload("StatefulSet", "graph")).assert_silent();
}
