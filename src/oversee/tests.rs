//! What the tests against a cluster do not reach: the stored history, and its limits.

use super::history::{End, History, Sight, Turn};
use super::*;
use crate::predict::{Index, Timers};
use crate::prevent::policy::Policies;
use crate::testing;

fn node(name: &str, ready: &str, minute: usize, spec: &str) -> String {
    let condition =
        format!("{{type: Ready, status: '{ready}', lastTransitionTime: '2030-01-01T00:{minute:02}:00Z'}}");
    format!(
        "---\n{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}, spec: {{{spec}}}, status: {{conditions: [{condition}]}}}}\n"
    )
}

fn look(history: &mut History, dump: &str, minute: usize) -> Vec<Turn> {
    let (cluster, policies) = (testing::cluster(dump), Policies::default());
    let setting = Setting {
        timers: Timers::of_version(""),
        now: format!("2030-01-01T00:{minute:02}:30Z").parse().unwrap(),
    };
    let index = Index::new(&cluster);
    let now = Assessment::of(&index, &Judge::new(&cluster, &policies, setting.now), setting);
    let turns = history.update(&Sight { index: &index, timers: setting.timers, now: &now, earlier: None });
    turns.into_iter().map(|(turn, _)| turn).collect()
}

#[test]
fn the_last_twenty_are_kept_and_none_is_told_twice() {
    let mut history = History::default();
    for minute in 0..25 {
        let dump = node("a", "Unknown", minute, "");
        assert_eq!(look(&mut history, &dump, minute), [Turn::Began, Turn::Ended]);
        assert_eq!(look(&mut history, &dump, minute), []);
    }
    assert_eq!(
        (history.outages.len(), history.outages[0].began.to_string()),
        (20, "2030-01-01T00:23:10Z".into())
    );

    let many: String = (0..30).map(|number| node(&format!("n{number}"), "Unknown", 40, "")).collect();
    assert_eq!([look(&mut history, &many, 40).len(), look(&mut history, &many, 41).len()], [40, 0]);
}

#[test]
fn a_drained_node_and_a_joining_one_are_no_outage() {
    let dump = node("drained", "Unknown", 0, "unschedulable: true") + &node("joining", "False", 0, "");
    assert_eq!(look(&mut History::default(), &dump, 1), []);
}

#[test]
fn an_outage_lasts_while_a_workload_has_no_pod_at_all() {
    let set = "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}}\n";
    let site = node("a", "Unknown", 1, "") + &node("b", "True", 0, "") + set;
    let pod = |node: &str| {
        let owner = "{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}";
        let status =
            "{conditions: [{type: Ready, status: 'True', lastTransitionTime: '2030-01-01T00:03:10Z'}]}";
        format!(
            "{site}---\n{{apiVersion: v1, kind: Pod, metadata: {{name: db-0, namespace: shop, ownerReferences: [{owner}]}}, spec: {{nodeName: {node}}}, status: {status}}}"
        )
    };
    let mut history = History::default();
    assert_eq!(look(&mut history, &pod("a"), 1), [Turn::Began, Turn::NeedsAPerson]);
    assert_eq!(look(&mut history, &site, 2), []);
    assert_eq!(look(&mut history, &pod("b"), 4), [Turn::Ended]);
    assert_eq!(history.outages[0].workloads[0].end, Some(End::BackAfter(180)));
}

#[test]
fn version_1_is_read_whole_and_a_later_one_is_left_alone() {
    let stored = r#"{"version":1,"outages":[{"node":"a","began":"2030-01-01T00:00:10Z","ended":null,"neededAPerson":true,"workloads":[{"kind":"Deployment","namespace":"shop","name":"web","forecast":"recovers","forecastSeconds":85,"ready":1,"end":{"backAfter":87}},{"kind":"Pod","namespace":"shop","name":"bare","forecast":"lost","forecastSeconds":null,"ready":1,"end":"gone"}],"leftOut":0}]}"#;
    assert_eq!(serde_json::to_string(&History::parse(stored).unwrap()).unwrap(), stored);
    assert!(History::parse(r#"{"version":2,"outages":[]}"#).unwrap_err().contains("version 2"));
}
