use outlive_model::facts::Table;
use serde_json::json;

use super::*;
use crate::testing::{RuleFixture, workload};

fn seconds(kind: &str, spec: &str) -> Result<Vec<i64>, LeftAlone> {
    let fixture = RuleFixture::new(
        "",
        &format!("{{apiVersion: apps/v1, kind: {kind}, spec: {{template: {{spec: {{{spec}}}}}}}}}"),
    );
    let workload = &fixture.workloads[0];
    let obstacles = FailoverObstacles::of(workload, &fixture.facts, &Table::default());
    let changes = Tuning::default().decide(workload, &obstacles, None)?;
    Ok(changes.iter().map(|change| change.seconds).collect())
}

#[test]
fn a_movable_workload_gets_the_stateless_or_stateful_seconds_unless_it_has_its_own() {
    assert_eq!(seconds("Deployment", ""), Ok(vec![30, 30]));
    assert_eq!(seconds("StatefulSet", ""), Ok(vec![60, 60]));
    let own = "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 5}]";
    assert_eq!(seconds("Deployment", own), Ok(vec![30]));
}

#[test]
fn what_is_left_alone_has_its_reason() {
    let data = "containers: [{volumeMounts: [{name: h}]}], volumes: [{name: h, hostPath: {path: /srv}}]";
    assert_eq!(seconds("DaemonSet", ""), Err(LeftAlone::Owner));
    assert_eq!(seconds("Deployment", "nodeName: a"), Err(LeftAlone::Pinned));
    assert_eq!(seconds("Deployment", data), Err(LeftAlone::UsesItsNode));
    assert_eq!(seconds("Deployment", "volumes: [{iscsi: {}}]"), Err(LeftAlone::SecondWriter));
    assert_eq!(seconds("StatefulSet", "terminationGracePeriodSeconds: 0"), Err(LeftAlone::SecondWriter));
}

#[test]
fn the_policys_seconds_on_a_running_pod_are_outlives_only_where_its_mark_says_so() {
    let owner =
        workload(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": {}}}}));
    let origins = |annotations| {
        let pod = workload(&json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"annotations": annotations},
            "spec": {"tolerations": NodeLossTaint::BOTH.map(|taint| taint.entry(30))},
        }));
        Tuning::default().edit(&pod, Some(&owner), None).unwrap().origins
    };
    let marked = json!({"outlive.dev/tuned": r#"{"version":1,"notReady":30,"unreachable":30}"#});
    assert_eq!(origins(marked), [TolerationOrigin::Outlive; 2]);
    assert_eq!(origins(json!({})), [TolerationOrigin::Author; 2]);
}
