//! The default tolerations of a Pod that can move are shortened, and no others.

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::json;

use crate::cluster::{AdmissionOutput, TestCluster, shared};
use crate::objects::*;

#[test]
fn pods_of_the_real_controllers_are_tuned_by_kind_at_one_call_each() {
    let cluster = TestCluster::on(Lab::builder().nodes(&["edge-1"]).start(), "");
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}})
        .with("spec/template/spec", pod("job")["spec"].take())
        .with("spec/template/spec/restartPolicy", "Never");
    let authored =
        deployment("authored").with("spec/template/spec/tolerations", [toleration(UNREACHABLE, 120)]);
    let calls = || ["mutate", "validate"].map(|webhook| cluster.reviews(&[("webhook", webhook)]));

    for (workload, expected) in [
        (deployment("web"), [30, 30]),
        (workload("StatefulSet", "graph"), [60, 60]),
        (authored, [30, 120]),
        (job, [300, 300]),
    ] {
        let namespace = cluster.namespace("enforce");
        let before = calls();
        let stored = namespace.apply(&workload).json();
        let pod = eventually("the Pod runs", PATIENCE, || {
            namespace.list("pods").into_iter().find(|pod| pod["status"]["phase"] == "Running")
        });
        assert_eq!(seconds(&pod), expected, "{}", workload["metadata"]);
        let template = "/spec/template/spec/tolerations";
        assert_eq!(stored.pointer(template), workload.pointer(template), "templates are never edited");
        if workload["kind"] != "Deployment" {
            // The Deployment controller also updates its Deployment, which is judged again.
            assert_eq!(calls()[1], before[1] + 1.0, "the workload is validated, its Pod is not");
        }
        assert_eq!(calls()[0], before[0] + 1.0);
    }

    let namespace = cluster.namespace("enforce");
    namespace.apply(&workload("DaemonSet", "agent")).assert_silent();
    let agent = eventually("the DaemonSet has a Pod", PATIENCE, || namespace.list("pods").pop());
    assert!(!agent["spec"]["tolerations"].to_string().contains("tolerationSeconds"), "{agent}");
}

#[test]
fn a_pod_with_a_claim_gets_the_stateful_seconds() {
    let pod = pod_of("ReplicaSet").with("spec/volumes", claim_volumes("data"));
    let namespace = shared().namespace("enforce");
    namespace.apply(&claim("data", "ReadWriteMany")).ok();
    assert_eq!(seconds(&namespace.dry_run(&pod).json()), [60, 60]);
}

#[test]
fn pods_that_gain_nothing_from_an_early_eviction_keep_the_default() {
    let namespace = shared().namespace("enforce");
    assert_eq!(seconds(&namespace.dry_run(&pod_of("ReplicationController")).json()), [30, 30]);
    for pod in [
        pod_of("DaemonSet"),
        pod_of("BrokerSet"),
        pod("ownerless").with("spec/restartPolicy", "Never"),
        pod_of("ReplicaSet").with("spec/nodeName", "edge-1"),
        pod_of("ReplicaSet").with("spec/nodeSelector", json!({"kubernetes.io/hostname": "edge-1"})),
        pod_of("ReplicaSet").with("metadata/annotations", json!({"outlive.dev/ignore": "slow-eviction"})),
    ] {
        assert_eq!(seconds(&namespace.dry_run(&pod).json()), [300, 300], "{pod}");
    }
}

#[test]
fn what_an_author_chose_stays() {
    let namespace = shared().namespace("enforce");
    for tolerations in [
        json!([toleration(NOT_READY, 5), toleration(UNREACHABLE, 900)]),
        json!([{"operator": "Exists"}]),
        json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}]),
    ] {
        let pod = pod_of("ReplicaSet").with("spec/tolerations", tolerations.clone());
        assert_eq!(namespace.dry_run(&pod).json()["spec"]["tolerations"], tolerations);
    }
}

#[test]
fn entries_are_edited_in_place_and_a_second_pass_changes_nothing() {
    let namespace = shared().namespace("enforce");
    let gpu = json!({"key": "gpu", "operator": "Exists", "effect": "NoSchedule"});
    let tune = |tolerations| {
        let pod = pod_of("ReplicaSet").with("spec/tolerations", tolerations);
        namespace.dry_run(&pod).json()["spec"]["tolerations"].take()
    };
    let once = tune(json!([gpu]));
    assert_eq!(once, json!([gpu, toleration(NOT_READY, 30), toleration(UNREACHABLE, 30)]));
    assert_eq!(tune(once.clone()), once);
}

#[test]
fn an_update_of_a_pod_is_left_alone() {
    let namespace = shared().namespace("enforce");
    namespace.apply(&pod_of("ReplicaSet")).ok();
    let patch = json!({"spec": {"tolerations": [toleration(NOT_READY, 300), toleration(UNREACHABLE, 300)]}});
    assert_eq!(
        seconds(&namespace.kubectl(&format!("patch pod owned -o json -p '{patch}'")).json()),
        [300, 300]
    );
}

#[test]
fn entries_are_added_where_the_api_server_adds_none() {
    let lab = Lab::builder().api_server_flag("--disable-admission-plugins=DefaultTolerationSeconds").start();
    let cluster = TestCluster::on(lab, "");
    let namespace = cluster.namespace("enforce");
    assert!(namespace.dry_run(&pod_of("BrokerSet")).json()["spec"]["tolerations"].is_null());
    assert_eq!(seconds(&namespace.dry_run(&pod_of("ReplicaSet")).json()), [30, 30]);
    let authored = pod_of("ReplicaSet").with("spec/tolerations", [toleration(NOT_READY, 7)]);
    assert_eq!(seconds(&namespace.dry_run(&authored).json()), [7, 30]);
}

#[test]
fn a_template_that_tolerates_a_dead_node_for_ever_gets_a_warning() {
    let forever =
        deployment("gateway").with("spec/template/spec/tolerations", json!([{"operator": "Exists"}]));
    shared().namespace("enforce").apply(&forever).assert_warned("never-evicted");
}

#[test]
fn a_pod_that_an_early_move_could_harm_keeps_the_default() {
    let namespace = shared().namespace("enforce");
    let mounting = |volumes| {
        let container = json!({"name": "app", "image": "app:1", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
        pod_of("ReplicaSet").with("spec/containers", [container]).with("spec/volumes", volumes)
    };
    let on_host = |path: &str| mounting(json!([{"name": "data", "hostPath": {"path": path}}]));
    assert_eq!(seconds(&namespace.dry_run(&on_host("/var/log/app")).json()), [30, 30]);
    for path in ["/srv/db", "/dev/ttyUSB0"] {
        assert_eq!(seconds(&namespace.dry_run(&on_host(path)).json()), [300, 300], "{path}");
    }

    let driver =
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": "lun.example"}});
    namespace.apply(&driver.with("spec/attachRequired", false)).ok();
    let lun = json!({"csi": {"driver": "lun.example", "volumeHandle": "h", "fsType": "ext4"}});
    for (name, source) in [("lun", lun), ("folder", json!({"hostPath": {"path": "/srv"}}))] {
        let spec = source.with("accessModes", ["ReadWriteOnce"]).with("capacity/storage", "1Gi");
        let spec = spec.with("claimRef", json!({"namespace": namespace.name, "name": name}));
        namespace.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})).ok();
        let pod = mounting(claim_volumes(name));
        eventually("the volume is known", PATIENCE, || {
            seconds(&namespace.dry_run(&pod).json()) == [300, 300]
        });
        namespace.apply(&claim(name, "ReadWriteOnce").with("spec/volumeName", name)).ok();
        assert_eq!(seconds(&namespace.dry_run(&pod).json()), [300, 300], "{name}");
    }
}
