//! Tests what the outage tests cannot reach: large zones, the control plane, and facts that are missing.

mod choice;
mod clients;
mod dependencies;
mod drain;
mod needs;
mod reboots;
mod refusals;
mod spreading;
mod vendors;
mod webhooks;

use serde_json::json;

use super::*;
use crate::testing::{ClusterBuilder, cpu, needs, plain_nodes};

#[test]
fn the_grace_period_follows_the_version() {
    assert_eq!(
        ["v1.31.4+k3s1", "v1.32.0", "simulated"].map(|version| Timers::of_version(version).grace_period),
        [40, 50, 50]
    );
}

#[test]
fn the_brake_needs_three_nodes_and_55_percent_and_only_slows_a_large_zone() {
    let lose = |dead, of| plain_nodes(of).run("a", 0, 30, "").lose(dead).remove(0);
    assert_eq!(
        [lose(1, 3), lose(2, 3), lose(3, 6), lose(3, 5), lose(3, 3)],
        ["85±0", "90±5", "95±10", "stuck", "stranded"]
    );
    assert_eq!(lose(29, 51), "1485±1400");
    let whole_zone = ClusterBuilder::of(
        4,
        |number| json!({"topology.kubernetes.io/zone": if number < 3 { "a" } else { "b" }}),
    );
    assert_eq!(whole_zone.run("a", 0, 30, "").lose(3), ["95±10"]);
}

#[test]
fn nothing_moves_without_the_control_plane_or_etcds_quorum() {
    let servers = |count, role: &'static str| {
        ClusterBuilder::of(7, move |number| {
            if number < count {
                json!({format!("node-role.kubernetes.io/{role}"): "true"})
            } else {
                json!({})
            }
        })
        .run("a", 0, 30, "")
    };
    assert_eq!(
        [servers(1, "control-plane").lose(1), servers(2, "control-plane").lose(1)].concat(),
        ["stranded", "unknown"]
    );
    let built_by = |count, version: &str, os: &str| {
        let mut builder = servers(count, "control-plane");
        for node in &mut builder.0[..count] {
            node["status"]["nodeInfo"] = json!({"kubeletVersion": version, "osImage": os});
        }
        builder.lose(count - 1).remove(0)
    };
    assert_eq!(
        built_by(2, "v1.34.3+k3s1", ""),
        "85±0",
        "without the etcd role, k3s has a database elsewhere"
    );
    assert_eq!([built_by(3, "v1.34.3", "Talos (v1.11.0)"), built_by(3, "v1.34.3+k0s", "")], ["stranded"; 2]);
    let microk8s = |count| {
        let label = |number| if number < count { "controlplane" } else { "worker" };
        ClusterBuilder::of(7, |number| json!({format!("node.kubernetes.io/microk8s-{}", label(number)): ""}))
            .run("a", 0, 30, "")
    };
    assert_eq!(
        [microk8s(3).lose(1), microk8s(3).lose(2), microk8s(5).lose(2)].concat(),
        ["85±0", "stranded", "unknown"]
    );
    assert_eq!(
        [servers(3, "etcd").lose(1), servers(3, "etcd").lose(2), servers(2, "etcd").lose(1)].concat(),
        ["85±0", "stranded", "stranded"]
    );
    let cluster = servers(1, "control-plane").run("b", 1, 30, &cpu("2")).cluster();
    let ranked = rank_nodes(&ClusterIndex::new(&cluster), Timers::of_version(""), "").nodes;
    assert_eq!(
        (ranked[0].takes_down, ranked[1].name.as_str(), ranked[1].down),
        (Some("the control plane"), "n1", 1)
    );
}

#[test]
fn what_is_not_modelled_or_not_read_is_unknown() {
    for spec in [
        "schedulerName: mine",
        "resourceClaims: [{name: gpu}]",
        "volumes: [{ephemeral: {}}]",
        "volumes: [{persistentVolumeClaim: {claimName: unread}}]",
        "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{namespaceSelector: {matchLabels: {a: b}}}]}}",
    ] {
        assert_eq!(plain_nodes(2).run("a", 0, 30, spec).lose(1), ["unknown"], "{spec}");
    }
    let mut without_owner = plain_nodes(2).run("a", 0, 30, "");
    without_owner.0.pop();
    assert_eq!(without_owner.lose(1), ["unknown"]);
    assert_eq!(
        plain_nodes(2)
            .run("a", 0, 30, &format!("priority: 9, {}", cpu("1")))
            .run("b", 1, 30, &cpu("1"))
            .lose(1),
        ["unknown"]
    );
}

#[test]
fn the_first_to_be_evicted_takes_the_last_capacity_and_a_tie_is_unknown() {
    let rivals = |seconds| {
        plain_nodes(2)
            .run("a", 0, 30, &cpu("600m"))
            .run("b", 0, seconds, &cpu("0.6"))
            .run("c", 0, 30, "")
            .lose(1)
    };
    assert_eq!(rivals(60), ["85±0", "stranded", "85±0"]);
    assert_eq!(rivals(30), ["unknown", "unknown", "85±0"]);
}

#[test]
fn init_containers_count_at_their_peak_and_sidecars_all_the_time() {
    let fits = |init: &str| {
        plain_nodes(2)
            .run(
                "a",
                0,
                30,
                &format!(
                    "{}, initContainers: [{{{init}, resources: {{requests: {{cpu: 600m}}}}}}]",
                    cpu("600m")
                ),
            )
            .lose(1)
    };
    assert_eq!([fits("name: once"), fits("restartPolicy: Always")].concat(), ["85±0", "stranded"]);
}

#[test]
fn during_an_outage_a_node_waits_its_turn_behind_the_last_taint() {
    let (mut cluster, marked) = (plain_nodes(3).run("a", 1, 30, ""), "2030-01-01T00:00:00Z");
    for node in &mut cluster.0[..2] {
        node["status"]["conditions"] =
            json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": marked}]);
    }
    let taint = json!({"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "timeAdded": "2030-01-01T00:00:05Z"});
    cluster.0[0]["spec"]["taints"] = json!([taint]);
    let now = "2030-01-01T00:00:06Z".parse().unwrap();
    let rows =
        ongoing::why(&ClusterIndex::new(&cluster.cluster()), Timers::of_version(""), now, "").workloads;
    assert_eq!(rows[0].remaining_seconds, Some(9 + 30));
}

#[test]
fn a_replacement_that_is_not_ready_is_starting_until_it_is_late_or_fails() {
    let mut builder = plain_nodes(2).run("new", 1, 30, "").run("older", 1, 30, "");
    let down = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": "2030-01-01T00:00:00Z"});
    builder.0[0]["status"]["conditions"] = json!([down]);
    builder.0[2]["metadata"]["creationTimestamp"] = "2030-01-01T00:01:00Z".into();
    builder.0[4]["metadata"]["creationTimestamp"] = "2029-01-01T00:00:00Z".into();
    let at = |builder: &ClusterBuilder, now: &str| -> Vec<_> {
        let why = ongoing::why(
            &ClusterIndex::new(&builder.cluster()),
            Timers::of_version(""),
            now.parse().unwrap(),
            "",
        );
        why.workloads
            .iter()
            .map(|row| format!("{} {} {}", row.name, row.node, row.worst_pod.causes[0].code()))
            .collect()
    };
    assert_eq!(at(&builder, "2030-01-01T00:01:30Z"), ["new n0 starting"]);
    assert_eq!(at(&builder, "2030-01-01T00:05:00Z"), ["new n0 fails-to-start"]);
    builder.0[2]["status"]["containerStatuses"] =
        json!([{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]);
    assert_eq!(at(&builder, "2030-01-01T00:01:30Z"), ["new n0 fails-to-start"]);
}

#[test]
fn a_release_counts_only_where_it_comes_first_and_can_help() {
    let builder = |spec| plain_nodes(5).run("a", 0, 30, spec);
    assert_eq!(builder("").lose_under(ReleaseSchedule::After(20), 1), ["20±0"]);
    assert_eq!(builder("").lose_under(ReleaseSchedule::After(120), 1), ["85±0"]);
    assert_eq!(
        builder("").lose_under(ReleaseSchedule::After(120), 3),
        ["120±0"],
        "the brake does not hold it"
    );
    assert_eq!(
        builder("nodeSelector: {kubernetes.io/hostname: n0}").lose_under(ReleaseSchedule::After(20), 1),
        ["stranded"]
    );
    let data = "containers: [{volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, hostPath: {path: /srv}}]";
    assert_eq!(builder(data).lose_under(ReleaseSchedule::After(20), 1), ["unknown"]);
    let only_server = ClusterBuilder::of(
        3,
        |number| json!({format!("node-role.kubernetes.io/{}", ["master", "a", "b"][number]): ""}),
    );
    assert_eq!(only_server.run("a", 0, 30, "").lose_under(ReleaseSchedule::After(20), 1), ["stranded"]);
}

#[test]
fn a_fencer_counts_only_if_it_survives_and_covers_the_node() {
    let under = |runs_on: &str, covers: &str| {
        let fencer = EnforcingFencer {
            runs_on: Some(runs_on.into()),
            waits_on_loss: true,
            may_change_pods: true,
            covers: [(covers.into(), 20)].into(),
        };
        plain_nodes(3).run("a", 0, 30, "").lose_under(ReleaseSchedule::ByFencers(vec![fencer]), 1).remove(0)
    };
    assert_eq!([under("n1", "n0"), under("n0", "n0"), under("n1", "n2")], ["21±0", "85±0", "85±0"]);
}

#[test]
fn a_fencer_waits_for_no_pod_that_it_can_keep_and_for_no_pod_collector() {
    let data = "containers: [{volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, hostPath: {path: /srv}}]";
    let mut builder = plain_nodes(3).run("db", 0, 300, "").run("files", 0, 300, data).run("web", 0, 300, "");
    builder.object("ReplicaSet", "db")["kind"] = "StatefulSet".into();
    builder.object("Pod", "db-x")["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
    let under = |waits_on_loss, may_change_pods| {
        let fencer = EnforcingFencer {
            runs_on: None,
            waits_on_loss,
            may_change_pods,
            covers: [("n0".into(), 20)].into(),
        };
        builder.lose_under(ReleaseSchedule::ByFencers(vec![fencer]), 1)
    };
    assert_eq!(under(true, true), ["23±2", "unknown", "21±0"]);
    assert_eq!(under(true, false), ["366±10", "unknown", "355±0"]);
    assert_eq!(under(false, false), ["31±10", "unknown", "21±0"]);
}
