//! What the fencer concludes from a node's Pods and volumes.

use outlive_model::ObjectKind;
use outlive_model::testing::{cluster, json};
use outlive_model::vendors::Vendor;

use crate::fence::observe::last_replicas::LastReplicas;
use crate::fence::observe::storage_quorum::QuorumMember;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::ControllerRef;
use crate::keep::KeepDuration;

const CONTROLLERS: &str = "
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, namespace: shop}, spec: {replicas: 1}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {replicas: 1}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: last, namespace: shop}, spec: {backoffLimit: 0}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: first, namespace: shop}, spec: {backoffLimit: 6}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: indexed, namespace: shop}, spec: {backoffLimitPerIndex: 1}}
";
const HOST_PATH: &str = "volumes: [{name: v, hostPath: {path: /srv/data}}]";

/// `owner` is such as `apps/v1 ReplicaSet web`, or empty.
fn pod(node: &str, owner: &str, spec: &str, phase: &str) -> String {
    let owners = match owner.split(' ').collect::<Vec<_>>()[..] {
        [version, kind, name] => {
            format!("{{apiVersion: {version}, kind: {kind}, name: {name}, controller: true}}")
        }
        _ => String::new(),
    };
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p, namespace: shop, ownerReferences: [{owners}]}},
          status: {{phase: {phase}, conditions: [{{type: Ready, status: 'True'}}]}},
          spec: {{nodeName: {node}, containers: [{{name: c, volumeMounts: [{{name: v, mountPath: /v}}]}}], {spec}}}}}\n"
    )
}

#[test]
fn only_what_a_release_would_really_lose_holds_it() {
    const WEB: &str = "apps/v1 ReplicaSet web";
    let pinned = format!("{HOST_PATH}, nodeSelector: {{kubernetes.io/hostname: a}}");
    for (owner, spec, phase, waits, loss) in [
        (WEB, "", "Running", false, None),
        (WEB, "volumes: [{name: v, emptyDir: {}}]", "Running", false, None),
        (WEB, HOST_PATH, "Running", false, Some(true)),
        (WEB, &pinned, "Running", false, None),
        ("apps/v1 StatefulSet db", "", "Running", true, None),
        ("apps/v1 StatefulSet db", HOST_PATH, "Running", true, Some(false)),
        ("apps/v1 StatefulSet db", "tolerations: [{operator: Exists}]", "Running", false, None),
        ("apps/v1 DaemonSet agent", HOST_PATH, "Running", false, None),
        ("example.com/v1 Database db", HOST_PATH, "Running", true, Some(false)),
        ("example.com/v1 Database db", "", "Running", true, None),
        ("batch/v1 Job last", "", "Running", false, Some(true)),
        ("batch/v1 Job first", "", "Running", false, None),
        ("", "", "Running", false, Some(true)),
        ("", &pinned, "Running", false, Some(true)),
        ("", "restartPolicy: Never", "Running", false, None),
        (WEB, "volumes: [{name: v, hostPath: {path: /dev/ttyUSB0}}]", "Running", false, None),
        (WEB, "volumes: [{name: v, hostPath: {path: /dev/dri}}]", "Running", false, None),
        (WEB, "volumes: [{name: v, iscsi: {}}]", "Running", true, None),
        ("", "", "Succeeded", false, None),
    ] {
        let workloads = NodeWorkloads::of(
            &cluster(&(CONTROLLERS.to_owned() + &pod("a", owner, spec, phase))),
            "a",
            &[],
            |_| false,
        );
        let found = workloads.losses.first().map(|(_, loss)| loss.comes_with_eviction);
        assert_eq!((!workloads.waiting.is_empty(), found), (waits, loss), "{owner} {spec} {phase}");
    }
}

#[test]
fn a_workload_is_back_only_with_a_ready_pod_on_another_node() {
    let db = ControllerRef { namespace: "shop".into(), kind: "StatefulSet".into(), name: "db".into() };
    let is_back = |node, owner| {
        let cluster = cluster(&(CONTROLLERS.to_owned() + &pod(node, owner, "", "Running")));
        NodeWorkloads::of(&cluster, "a", std::slice::from_ref(&db), |_| true).not_back.is_empty()
    };
    assert!(is_back("b", "apps/v1 StatefulSet db"));
    assert!(!is_back("a", "apps/v1 StatefulSet db"));
    assert!(!is_back("b", "apps/v1 ReplicaSet web"));
}

#[test]
fn an_index_of_a_job_has_a_last_try_of_its_own() {
    let is_lost = |failures: u32| {
        let annotated =
            format!("name: p, annotations: {{batch.kubernetes.io/job-index-failure-count: '{failures}'}}");
        let pod = pod("a", "batch/v1 Job indexed", "", "Running").replace("name: p", &annotated);
        NodeWorkloads::of(&cluster(&(CONTROLLERS.to_owned() + &pod)), "a", &[], |_| false)
            .worst_loss()
            .is_some()
    };
    assert_eq!([is_lost(0), is_lost(1)], [false, true]);
}

const TOLERATES: &str = "tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]";

fn with_every_permission(pods: &str) -> NodeWorkloads {
    NodeWorkloads::of(&cluster(&(CONTROLLERS.to_owned() + pods)), "a", &[], |_| true)
}

#[test]
fn a_pod_that_can_be_kept_holds_nothing_back_and_is_no_reason_to_release() {
    let with_data = format!("{TOLERATES}, {HOST_PATH}");
    for (owner, spec, stay) in [
        ("", TOLERATES, KeepDuration::UntilKubernetesWouldEvict),
        ("batch/v1 Job last", TOLERATES, KeepDuration::UntilKubernetesWouldEvict),
        ("apps/v1 ReplicaSet web", &with_data, KeepDuration::UntilKubernetesWouldEvict),
        ("apps/v1 StatefulSet db", &with_data, KeepDuration::Forever),
        ("example.com/v1 Database db", &with_data, KeepDuration::Forever),
    ] {
        let workloads = with_every_permission(&pod("a", owner, spec, "Running"));
        assert_eq!(Vec::from_iter(workloads.kept.iter().map(|kept| kept.stay)), [stay], "{owner}");
        assert!(workloads.worst_loss().is_none() && workloads.waiting.is_empty(), "{owner}");
        assert!(!workloads.would_move && workloads.awaited.is_empty(), "{owner}");
    }
}

#[test]
fn a_pod_with_data_that_is_terminating_or_has_a_later_mark_holds_the_release() {
    let db = pod("a", "apps/v1 StatefulSet db", &format!("{TOLERATES}, {HOST_PATH}"), "Running");
    for metadata in [
        "deletionTimestamp: '2030-01-01T00:00:00Z'",
        r#"annotations: {outlive.dev/kept: '{"version":2,"seconds":300}'}"#,
    ] {
        let workloads = with_every_permission(&db.replace("name: p,", &format!("name: p, {metadata},")));
        assert!(workloads.kept.is_empty(), "{metadata}");
        assert_eq!(workloads.worst_loss().unwrap().0, "Pod shop/p", "{metadata}");
    }
}

#[test]
fn a_pod_that_tolerates_the_usual_taint_also_stays_under_the_fencers() {
    let by_value = TOLERATES.replace("[", "[{key: node.kubernetes.io/out-of-service, value: nodeshutdown}, ");
    let tolerant = pod("a", "apps/v1 ReplicaSet web", &by_value, "Running");
    assert!(with_every_permission(&tolerant).kept.is_empty());
    let both = with_every_permission(&(tolerant + &pod("a", "", TOLERATES, "Running")));
    assert_eq!(both.kept[0].stay, KeepDuration::AsItsAuthorSet);
}

#[test]
fn a_power_cut_ends_only_the_pods_that_nothing_restarts_or_makes_again() {
    let is_ended = |(owner, policy)| {
        let pod = pod("a", owner, &format!("restartPolicy: {policy}"), "Running");
        with_every_permission(&pod).ended_by_a_power_cut == ["Pod shop/p"]
    };
    assert_eq!([("", "Never"), ("batch/v1 Job last", "Never")].map(is_ended), [true; 2]);
    let spared = [("", "Always"), ("batch/v1 Job last", "OnFailure"), ("batch/v1 Job first", "Never")];
    assert_eq!(spared.map(is_ended), [false; 3]);
}

#[test]
fn a_replica_is_the_last_unless_a_live_node_has_a_healthy_one() {
    let down = ["c".to_owned()];
    let mut copies = LastReplicas::new(Vendor::Longhorn, "a", &down);
    for spec in [
        "volumeName: alone, nodeID: a, healthyAt: then",
        "volumeName: safe, nodeID: a, healthyAt: then",
        "volumeName: safe, nodeID: b, healthyAt: then",
        "volumeName: rebuilding, nodeID: a, healthyAt: then",
        "volumeName: rebuilding, nodeID: b",
        "volumeName: faulted, nodeID: a, healthyAt: then, failedAt: now",
        "volumeName: faulted, nodeID: b, healthyAt: then, failedAt: earlier",
        "volumeName: on-a-dead-node, nodeID: a, healthyAt: then",
        "volumeName: on-a-dead-node, nodeID: c, healthyAt: then",
        "volumeName: not-here, nodeID: b, healthyAt: then",
        "volumeName: not-here, nodeID: a",
    ] {
        let replica = json(&format!("{{spec: {{{spec}}}}}"));
        let (_, fact) = Vendor::Longhorn.read_fact(ObjectKind::Replica, replica).unwrap().unwrap();
        copies.add(fact);
    }
    let last = ["alone", "faulted", "on-a-dead-node", "rebuilding"];
    assert_eq!(copies.volumes(), last.map(|name| format!("Longhorn volume {name}")));
}

#[test]
fn only_an_eviction_that_starts_another_pod_starts_a_second_writer() {
    let spec = format!("volumes: [{{name: v, iscsi: {{}}}}], {}", TOLERATES.replace("300", "30"));
    let seconds = |owner| {
        with_every_permission(&pod("a", owner, &spec, "Running")).second_writer_after.map(|s| s.as_secs())
    };
    assert_eq!(["apps/v1 ReplicaSet web", "apps/v1 StatefulSet db", ""].map(seconds), [Some(30), None, None]);
}

/// Each daemon is written as its name, its node, and whether it is Ready. The node `gone` is down. The daemon `new` has
/// been Ready for one minute, and the others for an hour.
fn ceph_needs_node_a(app: &str, daemons: &[(&str, &str, bool)]) -> bool {
    let daemon = |(number, (name, node, is_ready)): (usize, &(&str, &str, bool))| {
        let status = if *is_ready { "True" } else { "False" };
        let minute = if *name == "new" { 59 } else { 0 };
        pod(node, &format!("apps/v1 ReplicaSet {app}-{name}"), "", "Running")
            .replace("name: p,", &format!("name: p{number}, labels: {{app: rook-ceph-{app}}},"))
            .replace("'True'", &format!("'{status}', lastTransitionTime: '2030-01-01T00:{minute:02}:00Z'"))
    };
    let cluster =
        cluster(&(CONTROLLERS.to_owned() + &String::from_iter(daemons.iter().enumerate().map(daemon))));
    let now = "2030-01-01T01:00:00Z".parse().unwrap();
    QuorumMember::on(&cluster, "a").iter().any(|member| member.is_needed(&cluster, &["gone".into()], now))
}

#[test]
fn ceph_needs_a_nodes_osds_while_an_osd_of_another_node_is_down() {
    let (a, b, c) = (("0", "a", false), ("1", "b", true), ("2", "c", true));
    for (case, osds, is_needed) in [
        ("the others run", vec![a, b, c], false),
        (
            "the node has two, and one has a replacement",
            vec![a, ("3", "a", false), ("0", "''", false), b, c],
            false,
        ),
        ("no OSD is on the node", vec![b, ("2", "gone", true)], false),
        ("another host is silent", vec![a, b, ("2", "gone", true)], true),
        ("another host's OSD was evicted", vec![a, b, ("2", "''", false)], true),
    ] {
        assert_eq!(ceph_needs_node_a("osd", &osds), is_needed, "{case}");
    }
}

#[test]
fn only_the_pod_itself_says_move_while_its_workload_is_unread() {
    let moves = "annotations: {outlive.dev/on-node-loss: move}";
    let rollout = "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: app, controller: true}";
    let objects = format!(
        "{CONTROLLERS}---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, {moves}}}}}\n---
{{apiVersion: apps/v1, kind: ReplicaSet, metadata: {{name: app-1, namespace: shop, {moves}, ownerReferences: [{rollout}]}}}}\n"
    );
    for (owner, on_pod, is_protected) in [
        ("apps/v1 ReplicaSet app-1", "labels: {}", true),
        ("apps/v1 StatefulSet unread", "labels: {}", true),
        ("apps/v1 ReplicaSet app-1", moves, false),
        ("example.com/v1 Database db", "labels: {}", false),
    ] {
        let pod = pod("a", owner, &format!("{TOLERATES}, {HOST_PATH}"), "Running")
            .replace("name: p,", &format!("name: p, {on_pod},"));
        let workloads = NodeWorkloads::of(&cluster(&(objects.clone() + &pod)), "a", &[], |_| false);
        assert_eq!(workloads.worst_loss().is_some(), is_protected, "{owner}, {on_pod}");
    }
}

#[test]
fn the_quorum_needs_a_mon_unless_the_healthy_mons_of_other_nodes_are_a_majority() {
    let (a, b, c) = (("a", "a", true), ("b", "b", true), ("c", "c", true));
    for (case, mons, is_needed) in [
        ("three healthy mons", vec![a, b, c], false),
        ("its replacement is no fourth mon", vec![a, ("a", "''", false), b, c], false),
        ("one of five is down", vec![a, b, c, ("d", "d", true), ("e", "gone", true)], false),
        ("no mon is on the node", vec![b, ("c", "c", false)], false),
        ("the only mon", vec![a], true),
        ("another may not have joined yet", vec![a, b, ("new", "c", true)], true),
        ("one of two", vec![a, b], true),
        ("another is not Ready", vec![a, b, ("c", "c", false)], true),
        ("another is Ready on a silent node", vec![a, b, ("c", "gone", true)], true),
        ("Kubernetes has marked it", vec![("a", "a", false), b, ("c", "c", false)], true),
        ("two are on the node", vec![a, ("b", "a", true), c], true),
    ] {
        assert_eq!(ceph_needs_node_a("mon", &mons), is_needed, "{case}");
    }
}

#[test]
fn a_pod_that_may_move_is_never_protected_wherever_that_is_said() {
    let annotation = |value| format!("annotations: {{outlive.dev/on-node-loss: {value}}}");
    let db = pod("a", "apps/v1 StatefulSet db", &format!("{TOLERATES}, {HOST_PATH}"), "Running");
    let on_pod = |pod: &str, value| pod.replace("name: p,", &format!("name: p, {},", annotation(value)));
    let on_set = CONTROLLERS.replace("name: db,", &format!("name: db, {},", annotation("move")));
    let namespace = format!(
        "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, {}}}}}\n",
        annotation("move")
    );
    for (place, objects, is_protected) in [
        ("the Pod", format!("{CONTROLLERS}{}", on_pod(&db, "move")), false),
        ("the StatefulSet", format!("{on_set}{db}"), false),
        ("the Namespace", format!("{CONTROLLERS}{namespace}{db}"), false),
        ("accept is nearer", format!("{CONTROLLERS}{namespace}{}", on_pod(&db, "accept")), true),
        ("another value", format!("{CONTROLLERS}{}", on_pod(&db, "always")), true),
    ] {
        for may_edit in [true, false] {
            let workloads = NodeWorkloads::of(&cluster(&objects), "a", &[], |_| may_edit);
            assert_eq!(
                !workloads.kept.is_empty() || workloads.worst_loss().is_some(),
                is_protected,
                "{place}"
            );
            assert!(is_protected || workloads.waiting == ["Pod shop/p"], "{place}");
        }
    }
    let bare = with_every_permission(&on_pod(&pod("a", "", TOLERATES, "Running"), "move"));
    assert!(bare.kept.is_empty() && bare.worst_loss().is_none());
    let once = on_pod(&pod("a", "", "restartPolicy: Never", "Running"), "move");
    assert!(with_every_permission(&once).ended_by_a_power_cut.is_empty());
}

#[test]
fn a_virtual_machine_waits_for_a_release_and_loses_nothing_by_it() {
    let spec = format!("restartPolicy: Never, {TOLERATES}");
    let launcher = pod("a", "kubevirt.io/v1 VirtualMachineInstance vm", &spec, "Running");
    let workloads = with_every_permission(&launcher);
    assert_eq!(workloads.waiting, ["Pod shop/p"]);
    assert!(workloads.would_move && workloads.kept.is_empty() && workloads.ended_by_a_power_cut.is_empty());
}
