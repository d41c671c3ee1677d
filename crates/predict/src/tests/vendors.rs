//! Tests what each vendor does after a node's loss.
//!
//! A node is marked at 50 s and tainted at 55 s. The Pods here tolerate that for 30 s.

use std::collections::HashSet;

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, PodReleaseImpact};
use outlive_model::vendors;
use serde_json::{Value, json};

use crate::forecast::pod::Outcome;
use crate::outage::Outage;
use crate::outage::replacement::budgets::{VendorBudget, vendor_budget};
use crate::outage::simulation::{CreationDelays, simulate};
use crate::testing::{ClusterBuilder, plain_nodes};
use crate::{
    Cause, ClusterIndex, DrainObstacle, DrainObstacleKind, DrainOptions, ReleaseSchedule, Remedy, Timers,
};

const POSTGRES: (&str, &str) = ("postgresql.cnpg.io/v1", "Cluster");
const KAFKA: (&str, &str) = ("core.strimzi.io/v1beta2", "StrimziPodSet");
const MACHINE: (&str, &str) = ("kubevirt.io/v1", "VirtualMachineInstance");
const LONGHORN: &str = "csi: {driver: driver.longhorn.io, volumeHandle: h}";
const DISK: &str = "csi: {driver: disk.example, volumeHandle: h}";
const LOCAL: &str = "local: {path: /data}";

impl ClusterBuilder {
    /// Adds a Ready Pod whose owner has this API version and kind, and is called `owner`.
    fn operated(mut self, (api_version, kind): (&str, &str), name: &str, node: usize, labels: Value) -> Self {
        let mut pod = ClusterBuilder::default().run(name, node, 30, "").0.remove(0);
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["labels"] = labels;
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": api_version, "kind": kind, "name": "owner", "controller": true}]);
        pod["status"] =
            json!({"startTime": "2026-01-01T00:00:00Z", "conditions": [{"type": "Ready", "status": "True"}]});
        self.0.push(pod);
        self
    }

    /// Gives the Pod a bound claim, whose name is `data-` and the Pod's name.
    fn with_own_claim(mut self, pod: &str, mode: &str, source: &str) -> Self {
        let claim = format!("data-{pod}");
        self.object("Pod", pod)["spec"]["volumes"] =
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
        let metadata = format!("metadata: {{name: {claim}}}");
        self.with(
            "v1",
            "PersistentVolumeClaim",
            &format!("{metadata}, spec: {{accessModes: [{mode}], volumeName: {claim}}}"),
        )
        .with(
            "v1",
            "PersistentVolume",
            &format!("{metadata}, spec: {{accessModes: [{mode}], {source}}}"),
        )
    }
}

/// Builds a database with an instance on each of `nodes`. The first is the primary. The operator runs on `n3`.
fn database(nodes: &[usize], disk: &str) -> ClusterBuilder {
    let mut builder = plain_nodes(4).app("cnpg-controller-manager", &[3], 30, "");
    for (number, &node) in nodes.iter().enumerate() {
        let name = format!("pg-{number}");
        let role = if number == 0 { "primary" } else { "replica" };
        let labels = json!({"cnpg.io/cluster": "pg", "cnpg.io/instanceRole": role});
        builder =
            builder.operated(POSTGRES, &name, node, labels).with_own_claim(&name, "ReadWriteOnce", disk);
    }
    builder
}

fn one_pod(owner: (&str, &str)) -> ClusterBuilder {
    plain_nodes(3).operated(owner, "pod", 0, json!({}))
}

/// Returns what the vendor does about this Pod's budget when `n0` is drained.
fn budget_of(builder: &ClusterBuilder, name: &str) -> VendorBudget {
    let cluster = builder.cluster();
    let index = ClusterIndex::new(&cluster);
    let pod = cluster.all_pods().position(|pod| pod.name() == name).unwrap();
    vendor_budget(&index, &Outage::drain(&index, &[0], Timers::of_version("")), pod)
}

fn release_impact(cluster: &Cluster) -> PodReleaseImpact<'_> {
    cluster.release_impacts(&Vec::from_iter(cluster.all_pods()), |_| true).remove(0)
}

#[test]
fn a_standby_is_promoted_and_a_lost_standby_needs_nobody_on_any_disk() {
    for disk in [LOCAL, LONGHORN] {
        assert_eq!(database(&[0, 1], disk).lose(1), ["70±15"], "{disk}");
        assert_eq!(database(&[1, 0], disk).lose(1), ["per-node"], "{disk}");
        assert_eq!(database(&[0, 0, 1], disk).lose(1), ["70±15"], "{disk}");
    }
}

#[test]
fn a_database_without_a_surviving_standby_waits_as_a_stateful_set_does() {
    assert_eq!(database(&[0], DISK).lose(1), ["stuck"]);
    assert_eq!(database(&[0], LOCAL).lose(1), ["stranded"]);
    assert_eq!(database(&[0, 0], LOCAL).lose(1), ["stranded"]);
    let mut unready = database(&[0, 1], LOCAL);
    unready.object("Pod", "pg-1")["status"] = json!({});
    assert_eq!(unready.lose(1), ["stranded"]);
    let forecast = crate::what_if(&ClusterIndex::new(&unready.cluster()), &[0], Timers::of_version(""), "");
    assert!(forecast.workloads[0].worst_pod.causes.contains(&Cause::NoStandbyReady { pods: "pg-1".into() }));
}

#[test]
fn no_standby_is_promoted_without_the_operator() {
    let mut builder = database(&[0, 1], LOCAL);
    builder.0.retain(|object| object["metadata"]["namespace"] != "cnpg-controller-manager");
    assert_eq!(builder.lose(1), ["unknown"]);
}

#[test]
fn a_promotion_waits_for_an_operator_that_died_with_the_primary() {
    let mut builder = database(&[0, 1], LONGHORN);
    builder.object("Pod", "cnpg-controller-manager-0")["spec"]["nodeName"] = "n0".into();
    assert_eq!(builder.lose(1), ["85±0", "105±15"]);
}

#[test]
fn a_machine_that_asks_for_kvm_is_not_tied_to_its_node() {
    let lose = |resource: &str| {
        let mut builder = one_pod(MACHINE);
        builder.object("Pod", "pod")["spec"]["containers"] =
            json!([{"resources": {"limits": {resource: "1"}}}]);
        builder.object("Node", "n1")["status"]["allocatable"][resource] = "1".into();
        builder.lose(1)
    };
    assert_eq!([lose("devices.kubevirt.io/kvm"), lose("example.com/usb")].concat(), ["stuck", "unknown"]);
}

#[test]
fn a_drain_is_unknown_only_for_a_machine_that_cannot_migrate() {
    let outcomes = |mode| {
        let cluster = one_pod(MACHINE).with_own_claim("pod", mode, DISK).cluster();
        let index = ClusterIndex::new(&cluster);
        let outage = Outage::drain(&index, &[0], Timers::of_version(""));
        simulate(&index, &outage, &[0], HashSet::new(), &CreationDelays::new()).remove(0).forecast.outcome
    };
    assert_eq!([outcomes("ReadWriteMany"), outcomes("ReadWriteOnce")], [Outcome::Recovers, Outcome::Unknown]);
}

#[test]
fn a_primary_switches_over_only_to_a_standby_on_a_schedulable_node() {
    // The operator's Pod comes first, so `pg-1` is the Pod number 2.
    assert_eq!(budget_of(&database(&[0, 1], LOCAL), "pg-0"), VendorBudget::SwitchesWith { standby: 2 });
    assert_eq!(budget_of(&database(&[0], LOCAL), "pg-0"), VendorBudget::Applies);
    assert_eq!(budget_of(&database(&[0, 0], LOCAL), "pg-0"), VendorBudget::Applies);
    let mut cordoned = database(&[0, 1], LOCAL);
    cordoned.object("Node", "n1")["spec"] = json!({"unschedulable": true});
    assert_eq!(budget_of(&cordoned, "pg-0"), VendorBudget::Applies);
    let mut starting = database(&[0, 1, 2], LOCAL);
    starting.object("Pod", "pg-2")["status"]["conditions"] = json!([]);
    assert_eq!(budget_of(&starting, "pg-0"), VendorBudget::Applies);
}

#[test]
fn these_operators_wait_for_a_release_in_the_forecast_and_for_the_fencer() {
    let shared_block = "volumeMode: Block, csi: {driver: disk.example}";
    let cases = [
        one_pod(KAFKA),
        one_pod(("apps.kruise.io/v1beta1", "StatefulSet")),
        one_pod(("apps.kruise.io/v1alpha1", "CloneSet")).with_own_claim(
            "pod",
            "ReadWriteMany",
            "nfs: {server: nas}",
        ),
        one_pod(MACHINE).with_own_claim("pod", "ReadWriteMany", shared_block),
    ];
    for builder in cases {
        assert_eq!(builder.lose(1), ["stuck"]);
        assert_eq!(builder.lose_under(ReleaseSchedule::After(20), 1), ["30±10"]);
        assert!(release_impact(&builder.cluster()).needs_a_release);
    }
}

#[test]
fn these_operators_need_no_release() {
    let cases = [
        (("apps.kruise.io/v1alpha1", "CloneSet"), "85±0"),
        (("apps.kruise.io/v1alpha1", "DaemonSet"), "per-node"),
        (("longhorn.io/v1beta2", "ShareManager"), "59±5"),
    ];
    for (owner, expected) in cases {
        assert_eq!(one_pod(owner).lose(1), [expected]);
        assert!(!release_impact(&one_pod(owner).cluster()).needs_a_release, "{owner:?}");
    }
}

#[test]
fn an_unknown_operators_pod_gets_no_time_even_if_it_may_move() {
    let mut builder = one_pod(("example.com/v1", "StrimziPodSet"));
    builder.object("Pod", "pod")["metadata"]["annotations"] = json!({"outlive.dev/on-node-loss": "move"});
    assert_eq!(builder.lose_under(ReleaseSchedule::After(20), 1), ["unknown"]);
}

#[test]
fn a_storage_systems_own_steps_come_after_the_release() {
    let lose = |disk| {
        one_pod(KAFKA).with_own_claim("pod", "ReadWriteOnce", disk).lose_under(ReleaseSchedule::After(20), 1)
    };
    let ceph = "csi: {driver: rook-ceph.rbd.csi.ceph.com}";
    assert_eq!([lose(DISK), lose(LONGHORN), lose(ceph)].concat(), ["30±10", "39±15", "55±35"]);
}

#[test]
fn a_budget_is_bypassed_only_where_the_vendor_moves_the_pod_itself() {
    let machine = |mode| one_pod(MACHINE).with_own_claim("pod", mode, DISK);
    assert_eq!(budget_of(&machine("ReadWriteMany"), "pod"), VendorBudget::Bypassed);
    assert_eq!(budget_of(&machine("ReadWriteOnce"), "pod"), VendorBudget::Applies);
    assert_eq!(budget_of(&one_pod(KAFKA), "pod"), VendorBudget::Applies);
    let with_the_cleaner = one_pod(KAFKA).app("strimzi-drain-cleaner", &[1], 30, "");
    assert_eq!(budget_of(&with_the_cleaner, "pod"), VendorBudget::Bypassed);
}

#[test]
fn a_quorum_needs_a_mon_only_while_another_is_down() {
    let mon = |builder: ClusterBuilder, node| {
        builder.operated(
            ("example.com/v1", "Any"),
            &format!("mon-{node}"),
            node,
            json!({"app": "rook-ceph-mon"}),
        )
    };
    let canary = json!({"app": "rook-ceph-mon", "mon_canary": "true"});
    let cluster =
        (0..3).fold(plain_nodes(4), mon).operated(("example.com/v1", "Any"), "canary", 3, canary).cluster();
    let needed = |node, down| {
        let pods: Vec<_> = cluster.all_pods().map(|pod| (&pod.workload, pod.node() != down)).collect();
        vendors::daemon_that_a_quorum_needs(node, &pods).map(|pod| pod.meta.name.as_str())
    };
    assert_eq!([needed("n0", "n3"), needed("n0", "n1"), needed("n3", "n1")], [None, Some("mon-0"), None]);
}

#[test]
fn the_fencer_never_protects_a_pod_that_may_move() {
    for (choice, is_protected) in [("accept", true), ("move", false)] {
        let mut with_data = one_pod(KAFKA);
        let spec = &mut with_data.object("Pod", "pod")["spec"];
        spec["volumes"] = json!([{"name": "data", "hostPath": {"path": "/srv/data"}}]);
        spec["containers"] = json!([{"volumeMounts": [{"name": "data", "mountPath": "/data"}]}]);
        let mut bare = one_pod(KAFKA);
        bare.object("Pod", "pod")["metadata"]["ownerReferences"] = json!([]);
        for mut builder in [with_data, bare] {
            builder.object("Pod", "pod")["metadata"]["annotations"] =
                json!({"outlive.dev/on-node-loss": choice});
            let cluster = builder.cluster();
            let impact = release_impact(&cluster);
            assert_eq!((impact.loss.is_some(), impact.is_kept), (is_protected, is_protected), "{choice}");
        }
    }
}

/// Builds three accepted daemons of Ceph, each pinned to its own node.
fn ceph(app: &str, is_one_down: bool) -> Cluster {
    let mut builder = ClusterBuilder::of(3, |node| json!({"kubernetes.io/hostname": format!("n{node}")}));
    for node in 0..3 {
        let name = format!("daemon{node}");
        builder = builder.run(&name, node, 30, &format!("nodeSelector: {{kubernetes.io/hostname: n{node}}}"));
        let pod = builder.object("Pod", &format!("{name}-x"));
        pod["metadata"]["labels"] = json!({"app": app});
        pod["metadata"]["annotations"] = json!({"outlive.dev/on-node-loss": "accept"});
        if !(is_one_down && node == 1) {
            pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        }
    }
    builder.cluster()
}

#[test]
fn a_lost_storage_quorum_is_named_and_stops_a_drain_whatever_is_accepted() {
    let timers = Timers::of_version("");
    let obstacles = |cluster: &Cluster| {
        let (_, obstacles) = crate::drain(&ClusterIndex::new(cluster), &[0], timers, DrainOptions::default());
        Vec::from_iter(obstacles.iter().map(|each| each.kind))
    };
    for app in ["rook-ceph-mon", "rook-ceph-osd"] {
        assert_eq!(obstacles(&ceph(app, false)), [], "{app}");
        assert_eq!(obstacles(&ceph(app, true)), [DrainObstacleKind::Quorum], "{app}");
        let forecast = crate::what_if(&ClusterIndex::new(&ceph(app, true)), &[0], timers, "");
        let daemon = &forecast.workloads[0].worst_pod;
        assert_eq!(daemon.main_cause(), Some(&Cause::StorageLosesQuorum { system: "Ceph" }));
        assert_eq!(daemon.remedy, Some(Remedy::BringBack { node: "n0".into() }));
    }
}

#[test]
fn a_dump_without_the_replicas_of_its_volumes_cannot_clear_a_drain() {
    let kinds = |missing| Vec::from_iter(DrainObstacle::of_missing_kinds(missing).map(|each| each.kind));
    assert_eq!(kinds(&[ObjectKind::Lease, ObjectKind::Replica]), [DrainObstacleKind::Unknown]);
    assert_eq!(kinds(&[ObjectKind::Lease, ObjectKind::Setting]), []);
}
