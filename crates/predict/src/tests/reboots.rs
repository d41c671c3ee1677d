//! Tests the reasons to wait between two reboots.

use super::*;
use crate::{blocked_reboots, down_during_a_reboot, reboot_obstacles, why_unsettled};

const NONE: [&str; 0] = [];

fn reasons(builder: &ClusterBuilder, node: usize) -> Vec<&'static str> {
    let cluster = builder.cluster();
    why_unsettled(&ClusterIndex::new(&cluster), &[node]).iter().map(|each| each.kind.code()).collect()
}

#[test]
fn a_node_that_is_away_holds_the_others_but_not_itself() {
    let released = json!({"taints": [{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]});
    for (field, value) in [
        ("spec", json!({"unschedulable": true})),
        ("spec", released),
        ("status", json!({"conditions": [{"type": "Ready", "status": "Unknown"}]})),
    ] {
        let mut site = plain_nodes(3);
        site.object("Node", "n1")[field] = value;
        assert_eq!(reasons(&site, 0), ["other-node-away"]);
        assert_eq!(reasons(&site, 1), NONE);
    }
}

#[test]
fn the_gate_follows_heartbeats_and_each_nodes_own_drain() {
    let cluster = plain_nodes(3).run("stick", 0, 30, "nodeSelector: {kubernetes.io/hostname: n0}").cluster();
    let mut index = ClusterIndex::new(&cluster);
    let gate =
        |index: &ClusterIndex| Vec::from_iter(blocked_reboots(index, Timers::of_version("")).into_values());
    assert_eq!(gate(&index), [true, false, false]);
    index.silent_nodes.insert("n1".into());
    assert_eq!(gate(&index), [true, false, true]);
    index.silent_nodes.clear();
    index.drilled_nodes.insert("n2".into());
    assert_eq!(gate(&index), [true, true, false]);
}

#[test]
fn an_accepted_workload_opens_the_gate_and_is_named_as_down() {
    let mut site = plain_nodes(3).app("stick", &[0], 30, "nodeSelector: {kubernetes.io/hostname: n0}");
    site.object("Pod", "stick-0")["metadata"]["annotations"] = json!({"outlive.dev/on-node-loss": "accept"});
    let cluster = site.app("web", &[0], 30, "").cluster();
    let (index, timers) = (ClusterIndex::new(&cluster), Timers::of_version(""));
    assert_eq!(reboot_obstacles(&index, 0, timers), []);
    let down = down_during_a_reboot(&index, 0, timers);
    assert!(matches!(&down[..], [only] if only.contains("stick")), "{down:?}");
}

/// Each replica is its day of creation in January, and its `spec`.
fn volume(replicas: &[(u8, &str)]) -> ClusterBuilder {
    let mut site = plain_nodes(4);
    for (number, (day, spec)) in replicas.iter().enumerate() {
        let metadata = format!("name: r{number}, creationTimestamp: '2030-01-0{day}T00:00:00Z'");
        let rest = format!("metadata: {{{metadata}}}, spec: {{volumeName: v, {spec}}}");
        site = site.with("longhorn.io/v1beta2", "Replica", &rest);
    }
    site
}

const ATTACHED: (u8, &str) = (1, "nodeID: n0, healthyAt: x, desireState: running");
const FAILED: (u8, &str) = (1, "nodeID: n1, healthyAt: x, failedAt: '2030-01-05T00:00:00Z'");
const REPLACEMENT: (u8, &str) = (6, "nodeID: n2, healthyAt: x, desireState: running");

#[test]
fn a_replica_holds_reboots_from_its_failure_until_it_is_rebuilt() {
    let second_failure = (1, "nodeID: n3, healthyAt: x, failedAt: '2030-01-05T00:00:00Z'");
    for replicas in [
        &[ATTACHED, FAILED][..],
        &[ATTACHED, (1, "nodeID: n1, desireState: running")],
        &[ATTACHED, FAILED, (6, "nodeID: n2, desireState: running")],
        &[ATTACHED, FAILED, second_failure, REPLACEMENT],
        &[ATTACHED, FAILED, (6, "nodeID: n2, healthyAt: x, failedAt: '2030-01-07T00:00:00Z'")],
    ] {
        assert_eq!(reasons(&volume(replicas), 0), ["rebuilding"], "{replicas:?}");
    }
}

#[test]
fn a_replica_that_longhorn_will_not_rebuild_holds_nothing() {
    for (case, replicas) in [
        ("no node takes it", &[ATTACHED, (1, "nodeID: ''")][..]),
        ("the volume is new", &[(1, "nodeID: n0"), (1, "nodeID: n1")]),
        ("the volume is detached", &[(1, "nodeID: n0, healthyAt: x, desireState: stopped"), FAILED]),
        ("it is replaced", &[ATTACHED, FAILED, REPLACEMENT]),
        ("it is given up", &[ATTACHED, (1, "nodeID: n1, failedAt: x, rebuildRetryCount: 5")]),
        ("its node is deleted", &[ATTACHED, (1, "nodeID: gone, healthyAt: x, failedAt: x")]),
    ] {
        assert_eq!(reasons(&volume(replicas), 0), NONE, "{case}");
    }
    let mut cordoned = volume(&[ATTACHED, FAILED]);
    cordoned.object("Node", "n1")["spec"] = json!({"unschedulable": true});
    assert_eq!(reasons(&cordoned, 1), NONE);
}

#[test]
fn a_replica_that_is_not_ready_holds_the_node_of_the_last_one_that_is() {
    let starting = |nodes| {
        let mut site = plain_nodes(3).app("web", nodes, 30, "");
        site.object("Pod", "web-1")["status"] = json!({});
        site
    };
    assert_eq!(reasons(&starting(&[0, 1]), 0), ["not-back"]);
    assert_eq!(reasons(&starting(&[0, 1]), 1), NONE);
    assert_eq!(reasons(&starting(&[0, 1, 2]), 0), NONE);

    let mut pending = starting(&[0, 1]);
    pending.object("Pod", "web-1")["spec"]["nodeName"] = "".into();
    assert_eq!(reasons(&pending, 0), ["not-back"]);
    pending.object("Pod", "web-1")["spec"]["nodeSelector"] = json!({"no": "such-node"});
    assert_eq!(reasons(&pending, 0), NONE);

    let mut database =
        starting(&[0, 1, 2]).with("apps/v1", "StatefulSet", "metadata: {name: db, namespace: web}");
    for pod in ["web-0", "web-1", "web-2"] {
        database.object("Pod", pod)["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true}]);
    }
    assert_eq!(reasons(&database, 0), ["not-back"]);
}
