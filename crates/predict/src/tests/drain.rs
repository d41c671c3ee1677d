//! Tests the obstacles to a drain. The outage tests compare the PodDisruptionBudgets with `kubectl drain`.

use super::*;
use crate::{DrainObstacle, DrainOptions, Forecast};

const RESTARTS: DrainOptions = DrainOptions { deletes_empty_dir_data: false, allows_restarts: true };
const PINNED: &str = "nodeSelector: {kubernetes.io/hostname: n0}";

fn drain(builder: &ClusterBuilder, options: DrainOptions) -> (Forecast, Vec<DrainObstacle>) {
    let cluster = builder.cluster();
    crate::drain(&ClusterIndex::new(&cluster), &[0], Timers::of_version(""), options)
}

fn obstacles_under(builder: &ClusterBuilder, options: DrainOptions) -> Vec<&'static str> {
    drain(builder, options).1.iter().map(|each| each.kind.code()).collect()
}

fn obstacles(builder: &ClusterBuilder) -> Vec<&'static str> {
    obstacles_under(builder, DrainOptions::default())
}

fn budget(builder: ClusterBuilder, name: &str, spec: &str) -> ClusterBuilder {
    let rest = format!("metadata: {{name: {name}, namespace: web}}, spec: {{selector: {{}}, {spec}}}");
    builder.with("policy/v1", "PodDisruptionBudget", &rest)
}

#[test]
fn a_service_goes_down_unless_a_replica_elsewhere_or_a_budget_keeps_it_up() {
    let web = |nodes| plain_nodes(3).app("web", nodes, 30, "");
    assert_eq!(obstacles(&web(&[0, 1])), [""; 0]);
    assert_eq!(obstacles(&web(&[0, 0])), ["goes-down"]);
    assert_eq!(obstacles(&budget(web(&[0, 0]), "b", "minAvailable: 1")), [""; 0]);
}

#[test]
fn a_budget_blocks_when_its_share_is_spent_or_never_comes_back() {
    let full = cpu("1");
    let web = |nodes, spec| plain_nodes(2).app("web", nodes, 30, spec);
    assert_eq!(obstacles(&budget(web(&[0, 1], ""), "b", "maxUnavailable: 0")), ["blocks"]);
    assert_eq!(obstacles(&budget(web(&[0, 1], &full), "b", "maxUnavailable: 1")), [""; 0]);
    assert_eq!(obstacles(&budget(web(&[0, 0, 1], &full), "b", "maxUnavailable: 1")), ["blocks"]);
    let twice = budget(budget(web(&[0, 1], ""), "a", "minAvailable: 1"), "b", "minAvailable: 1");
    assert_eq!(obstacles(&twice), ["blocks"]);
}

#[test]
fn the_last_server_a_pin_and_a_webhook_that_covers_itself_are_not_safe() {
    let server = ClusterBuilder::of(
        2,
        |number| json!({format!("node-role.kubernetes.io/{}", ["master", "a"][number]): ""}),
    );
    assert_eq!(obstacles(&server), ["quorum"]);
    assert_eq!(
        obstacles(&plain_nodes(2).run("a", 0, 30, "nodeSelector: {kubernetes.io/hostname: n0}")),
        ["stays-down"]
    );
    assert_eq!(
        obstacles(&plain_nodes(2).app("web", &[0], 30, "").fail_closed_webhook("web", "web")),
        ["stays-down", "goes-down", "goes-down"]
    );
}

#[test]
fn the_last_replica_of_a_volume_blocks_though_no_pod_mounts_it() {
    let copy = |builder: ClusterBuilder, node| {
        builder.with(
            "longhorn.io/v1beta2",
            "Replica",
            &format!("spec: {{volumeName: v, nodeID: {node}, healthyAt: x}}"),
        )
    };
    assert_eq!(obstacles(&copy(plain_nodes(2), "n0")), ["blocks"]);
    assert_eq!(obstacles(&copy(copy(plain_nodes(2), "n0"), "n1")), [""; 0]);
}

#[test]
fn allowing_restarts_accepts_a_move_but_no_pin_and_no_budget() {
    let web = |spec| plain_nodes(2).app("web", &[0], 30, spec);
    assert_eq!(obstacles(&web("")), ["goes-down"]);
    assert_eq!(obstacles_under(&web(""), RESTARTS), [""; 0]);
    assert_eq!(obstacles_under(&web(PINNED), RESTARTS), ["stays-down", "goes-down"]);
    assert_eq!(obstacles_under(&budget(web(""), "b", "minAvailable: 1"), RESTARTS), ["blocks"]);
}

#[test]
fn a_budget_that_was_never_counted_allows_nothing() {
    let web = || budget(plain_nodes(2).app("web", &[0, 1], 30, ""), "b", "maxUnavailable: 1");
    assert_eq!(obstacles(&web()), [""; 0]);

    let mut stored = web();
    stored.object("PodDisruptionBudget", "b")["metadata"]["uid"] = "1".into();
    assert_eq!(obstacles(&stored), ["blocks"]);
    stored.object("PodDisruptionBudget", "b")["status"] =
        json!({"observedGeneration": 1, "disruptionsAllowed": 1});
    assert_eq!(obstacles(&stored), [""; 0]);

    let mut failed = web();
    failed.object("PodDisruptionBudget", "b")["status"] =
        json!({"conditions": [{"reason": "SyncFailed", "message": "found no controllers"}]});
    assert!(drain(&failed, RESTARTS).1[0].text.contains("found no controllers"));

    let mut shared_with_a_job = web();
    shared_with_a_job.object("Pod", "web-1")["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "export", "controller": true}]);
    assert!(drain(&shared_with_a_job, RESTARTS).1[0].text.contains("cannot count the Pods of a Job"));
}

#[test]
fn an_accepted_workload_is_no_obstacle_but_its_budget_still_blocks() {
    let accepted = || {
        let mut web =
            plain_nodes(2).app("web", &[0], 30, &format!("{PINNED}, volumes: [{{name: v, emptyDir: {{}}}}]"));
        assert_eq!(obstacles(&web), ["loses-empty-dir", "stays-down", "goes-down"]);
        web.object("Deployment", "web")["metadata"]["annotations"] =
            json!({"outlive.dev/on-node-loss": "accept"});
        web
    };
    assert_eq!(obstacles(&accepted()), [""; 0]);
    assert_eq!(obstacles(&budget(accepted(), "b", "minAvailable: 1")), ["blocks"]);
}

#[test]
fn a_webhook_on_evictions_is_named_and_blocks_only_if_it_fails_closed_and_goes_down() {
    let guarded = |nodes, policy: &str| {
        let mut builder = plain_nodes(2)
            .app("web", &[0, 1], 30, "")
            .app("mover", nodes, 30, "")
            .fail_closed_webhook("mover", "web");
        let hook = &mut builder.object("ValidatingWebhookConfiguration", "mover-web")["webhooks"][0];
        hook["rules"][0]["resources"] = json!(["pods/eviction"]);
        hook["objectSelector"] = json!({});
        hook["failurePolicy"] = policy.into();
        builder
    };
    for builder in [guarded(&[0, 1], "Fail"), guarded(&[0], "Ignore")] {
        let (forecast, obstacles) = drain(&builder, RESTARTS);
        assert_eq!(obstacles, []);
        assert!(forecast.warnings[0].contains("mover.example"), "{:?}", forecast.warnings);
    }
    assert_eq!(obstacles_under(&guarded(&[0], "Fail"), RESTARTS), ["blocks"]);
}

/// Adds one of Rook's daemons, which is pinned to its node. It is in the namespace of the tests' budgets.
fn daemon(builder: ClusterBuilder, app: &str, name: &str, node: usize) -> ClusterBuilder {
    let mut builder =
        builder.run(name, node, 30, &format!("nodeSelector: {{kubernetes.io/hostname: n{node}}}"));
    builder.object("ReplicaSet", name)["metadata"]["namespace"] = "web".into();
    let pod = builder.object("Pod", &format!("{name}-x"));
    pod["metadata"]["namespace"] = "web".into();
    pod["metadata"]["labels"] = json!({"app": app});
    pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    builder
}

#[test]
fn rook_lets_all_osds_of_one_node_go_but_no_two_mons() {
    let daemons = |app, nodes: &[usize]| {
        let mut builder = plain_nodes(3);
        for (number, &node) in nodes.iter().enumerate() {
            builder = daemon(builder, app, &format!("d{number}"), node);
        }
        budget(builder, "b", "maxUnavailable: 1")
    };
    assert_eq!(obstacles(&daemons("rook-ceph-osd", &[0, 0, 1, 2])), [""; 0]);
    assert_eq!(obstacles(&daemons("rook-ceph-mon", &[0, 1, 2])), [""; 0]);
    assert_eq!(obstacles(&daemons("rook-ceph-mon", &[0, 0, 1]))[..3], ["quorum", "quorum", "blocks"]);
    // A budget that lets a pinned Pod go does not keep that Pod's workload up.
    assert_eq!(obstacles(&daemons("other", &[0, 1, 2])), ["stays-down"]);
}

#[test]
fn the_budget_of_a_primary_blocks_only_without_a_standby_to_switch_to() {
    let database = |standby_is_ready: &str| {
        let instance = |name, node, role, ready| {
            format!(
                "metadata: {{name: {name}, namespace: web, labels: {{cnpg.io/cluster: pg, cnpg.io/instanceRole: {role}}},
                   ownerReferences: [{{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: pg, controller: true}}]}},
                 spec: {{nodeName: {node}}}, status: {{phase: Running, conditions: [{{type: Ready, status: '{ready}'}}]}}"
            )
        };
        let mut builder = budget(plain_nodes(2), "pg-primary", "minAvailable: 1")
            .with("v1", "Pod", &instance("pg-1", "n0", "primary", "True"))
            .with("v1", "Pod", &instance("pg-2", "n1", "replica", standby_is_ready));
        builder.object("PodDisruptionBudget", "pg-primary")["spec"]["selector"] =
            json!({"matchLabels": {"cnpg.io/instanceRole": "primary"}});
        builder
    };
    assert!(!obstacles_under(&database("True"), RESTARTS).contains(&"blocks"));
    assert!(obstacles_under(&database("False"), RESTARTS).contains(&"blocks"));
}
