//! Tests the stored record and the limits of the history, which the tests against a cluster do not reach.

use outlive_predict::{ClusterIndex, Timers};
use outlive_prevent::policy::Policies;
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::testing;

use super::history::{OutageHistory, WorkloadEnd};
use super::outage_events::{ClusterView, OutageEvent, update_history};
use super::record::{MonitorRecord, StoredRecord};
use super::*;

fn node(name: &str, ready: &str, minute: usize, spec: &str) -> String {
    let condition =
        format!("{{type: Ready, status: '{ready}', lastTransitionTime: '2030-01-01T00:{minute:02}:00Z'}}");
    format!(
        "---\n{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}, spec: {{{spec}}}, status: {{conditions: [{condition}]}}}}\n"
    )
}

fn events(history: &mut OutageHistory, dump: &str, minute: usize) -> Vec<OutageEvent> {
    let (cluster, policies) = (testing::cluster(dump), Policies::default());
    let timers = Timers::of_version("");
    let now = format!("2030-01-01T00:{minute:02}:30Z").parse().unwrap();
    let index = ClusterIndex::new(&cluster);
    let assessment = Assessment::of(&index, &PolicyResolver::new(&cluster, &policies, now), timers, now);
    let view = ClusterView { index: &index, timers, assessment: &assessment, earlier_forecast: None };
    update_history(history, &view).into_iter().map(|(event, _)| event).collect()
}

#[test]
fn the_history_keeps_twenty_outages_and_every_node_that_is_still_down() {
    let mut history = OutageHistory::default();
    for minute in 0..25 {
        let dump = node("a", "Unknown", minute, "");
        assert_eq!(events(&mut history, &dump, minute), [OutageEvent::Began, OutageEvent::Ended]);
        assert_eq!(events(&mut history, &dump, minute), []);
    }
    assert_eq!(
        (history.outages.len(), history.outages[0].began.to_string()),
        (20, "2030-01-01T00:23:10Z".into())
    );

    let many: String = (0..30).map(|number| node(&format!("n{number}"), "Unknown", 40, "")).collect();
    assert_eq!([events(&mut history, &many, 40).len(), events(&mut history, &many, 41).len()], [60, 0]);
    assert_eq!(history.outages.len(), 30, "each node that is still down stays");
    events(&mut history, &many.replace("Unknown", "True"), 45);
    assert_eq!(history.outages.len(), 20);
}

#[test]
fn a_drained_node_and_a_joining_node_are_not_in_an_outage() {
    let dump = node("drained", "Unknown", 0, "unschedulable: true") + &node("joining", "False", 0, "");
    assert_eq!(events(&mut OutageHistory::default(), &dump, 1), []);
}

#[test]
fn a_workload_that_waits_for_a_drained_node_is_an_outage_only_if_the_node_stays_away() {
    let site = node("a", "Unknown", 1, "unschedulable: true") + &node("b", "True", 0, "");
    let site = site.replace("{name: a}", "{name: a, labels: {kubernetes.io/hostname: a}}");
    let pod = |spec: &str, status: &str| {
        format!(
            "{site}---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p, namespace: shop}}, spec: {{{spec}}}, status: {{{status}}}}}"
        )
    };
    let evicted = pod(
        "nodeSelector: {kubernetes.io/hostname: a}",
        "phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]",
    );
    let alarm = [OutageEvent::Began, OutageEvent::NeedsAPerson];
    assert_eq!(events(&mut OutageHistory::default(), &evicted, 15), []);
    assert_eq!(events(&mut OutageHistory::default(), &evicted, 16), alarm);
    let only_cordoned = pod("nodeName: a", "");
    assert_eq!(events(&mut OutageHistory::default(), &only_cordoned, 1), alarm);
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
    let mut history = OutageHistory::default();
    assert_eq!(events(&mut history, &pod("a"), 1), [OutageEvent::Began, OutageEvent::NeedsAPerson]);
    assert_eq!(events(&mut history, &site, 2), []);
    assert_eq!(events(&mut history, &pod("b"), 4), [OutageEvent::Ended]);
    assert_eq!(history.outages[0].workloads[0].end, Some(WorkloadEnd::BackAfter(180)));
}

#[test]
fn an_outage_that_the_fencer_marked_began_with_the_silence_and_not_with_the_mark() {
    let mark = "type: Ready, message: outlive fence has proof that the machine is down.";
    let cluster = testing::cluster(&node("a", "Unknown", 1, "").replace("type: Ready", mark));
    let (policies, timers) = (Policies::default(), Timers::of_version(""));
    let now = "2030-01-01T00:01:02Z".parse().unwrap();
    let index = ClusterIndex::new(&cluster);
    let mut assessment = Assessment::of(&index, &PolicyResolver::new(&cluster, &policies, now), timers, now);
    assert_eq!(assessment.accounts[0].began.to_string(), "2030-01-01T00:00:40Z", "no report could be read");
    for (reported, began) in
        [("2030-01-01T00:00:40Z", "2030-01-01T00:00:40Z"), ("2029-01-01T00:00:00Z", "2030-01-01T00:00:10Z")]
    {
        assessment.accounts[0].began = reported.parse().unwrap();
        let view = ClusterView { index: &index, timers, assessment: &assessment, earlier_forecast: None };
        let mut history = OutageHistory::default();
        update_history(&mut history, &view);
        assert_eq!(history.outages[0].began.to_string(), began);
        assert_eq!(update_history(&mut history, &view), []);
    }
}

/// Version 0.1.0 wrote this history.
const VERSION_1: &str = r#"{"version":1,"outages":[{"node":"a","began":"2030-01-01T00:00:10Z","ended":null,"neededAPerson":true,"workloads":[{"kind":"Deployment","namespace":"shop","name":"web","forecast":"recovers","forecastSeconds":85,"ready":1,"end":{"backAfter":87}},{"kind":"Pod","namespace":"shop","name":"bare","forecast":"lost","forecastSeconds":null,"ready":1,"end":"gone"},{"kind":"StatefulSet","namespace":"shop","name":"db","forecast":"stuck","forecastSeconds":null,"ready":1,"end":null}],"leftOut":3},{"node":"b","began":"2029-12-01T00:00:00Z","ended":"2029-12-01T00:01:00Z","neededAPerson":false,"workloads":[],"leftOut":0}]}"#;

/// Returns the record of a replica with a hook after it has read this data, and the keys that it would write.
fn open(data: &serde_json::Value) -> (MonitorRecord, Result<Vec<(String, String)>, String>) {
    let (mut record, stored) = (MonitorRecord::new(true), StoredRecord::read(data));
    record.merge(&stored);
    let changes = record.changes(&stored);
    (record, changes)
}

#[test]
fn the_record_of_0_1_0_is_read_without_loss_and_its_open_outage_is_not_posted_again() {
    let (mut record, changes) = open(&serde_json::json!({"outages.json": VERSION_1}));
    assert_eq!(serde_json::to_string(&record.history).unwrap(), VERSION_1);
    assert_eq!(changes.unwrap().iter().map(|(key, _)| key).collect::<Vec<_>>(), ["messages.json"]);
    let set = "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}}\n";
    assert_eq!(events(&mut record.history, &(node("a", "Unknown", 1, "") + set), 5), []);
}

#[test]
fn a_stored_outbox_is_read_without_loss() {
    let stored = r#"{"version":1,"waiting":[{"id":"1","at":"2030-01-01T00:00:00Z","body":{"leftOut":7}},{"id":"2","at":"2030-01-01T00:00:01Z","body":{"text":"a is down"}},{"id":"3","at":"2030-01-01T00:00:02Z","body":{"danger":"two writers"}}],"taken":{"0":4},"fencer":{"progress":2,"last":"3","at":"2030-01-01T00:00:02Z","posted":[{"node":"a","reason":"NeverOff","wording":"9","at":"2030-01-01T00:00:02Z"}]},"neverOff":{"a":"2030-01-01T00:00:02Z"}}"#;
    let (record, changes) = open(&serde_json::json!({"messages.json": stored}));
    assert_eq!((serde_json::to_string(&record.outbox).unwrap(), changes), (stored.into(), Ok(Vec::new())));
}

#[test]
fn a_later_version_is_left_alone_and_a_damaged_text_is_kept_beside_its_key() {
    for key in ["outages.json", "messages.json", "site.json", "problems.json"] {
        let (_, changes) = open(&serde_json::json!({key: r#"{"version":2}"#}));
        assert!(changes.unwrap_err().contains(&format!("{key} has version 2")));
        for text in ["", "{\"version\":1,", "[]"] {
            let changes = open(&serde_json::json!({key: text})).1.unwrap();
            assert!(changes.contains(&(format!("{key}.damaged"), text.into())), "{changes:?}");
            let repaired = open(&changes.into_iter().collect()).1;
            assert_eq!(repaired, Ok(Vec::new()));
        }
    }
}

#[test]
fn a_replica_that_still_sees_the_node_ready_does_not_end_the_outage_that_another_has_begun() {
    let mut history = OutageHistory::default();
    let pod =
        "---\n{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: shop}, spec: {nodeName: a}}";
    assert_eq!(events(&mut history, &(node("a", "Unknown", 10, "") + pod), 10)[0], OutageEvent::Began);
    let before = node("a", "True", 0, "") + pod;
    assert_eq!(events(&mut history, &before, 10), []);
    assert_eq!(
        events(&mut history, &before, 12),
        [OutageEvent::Ended],
        "the node is back, and its clock is behind"
    );
}

#[test]
fn a_hundred_nodes_whose_pods_have_the_longest_names_fit_a_config_map() {
    let long = |prefix: &str, number: usize| format!("{prefix}{number:x<250}");
    let mut dump = String::new();
    for number in 0..100 {
        dump += &node(&format!("n{number}"), "Unknown", 1, "");
        for pod in 0..30 {
            let name = long("p", number * 30 + pod);
            dump += &format!(
                "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, namespace: shop}}, spec: {{nodeName: n{number}}}}}\n"
            );
        }
    }
    let mut history = OutageHistory::default();
    assert_eq!(
        events(&mut history, &dump, 1).iter().filter(|&&event| event == OutageEvent::Began).count(),
        100
    );
    assert!(serde_json::to_string(&history).unwrap().len() < 700_000);
}

fn bare_pod_on_a(choice: &str) -> String {
    let metadata =
        format!("name: bare, namespace: shop, annotations: {{outlive.dev/on-node-loss: {choice}}}");
    format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}, spec: {{nodeName: a}}}}\n")
}

#[test]
fn an_accepted_workload_calls_nobody_and_keeps_no_outage_open() {
    let dump = node("a", "Unknown", 1, "") + &bare_pod_on_a("accept");
    let mut history = OutageHistory::default();
    assert_eq!(events(&mut history, &dump, 1), [OutageEvent::Began, OutageEvent::Ended]);
    assert_eq!(events(&mut history, &dump, 30), []);

    let drained = node("a", "Unknown", 1, "unschedulable: true") + &bare_pod_on_a("accept");
    assert_eq!(events(&mut OutageHistory::default(), &drained, 1), []);
}

#[test]
fn accepting_the_last_workload_that_waits_ends_the_outage() {
    let set = "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}}\n";
    let dump = |choice: &str| {
        let owner = "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]";
        let pod = bare_pod_on_a(choice).replace("name: bare", &format!("name: db-0, {owner}"));
        node("a", "Unknown", 1, "") + &node("b", "True", 0, "") + set + &pod
    };
    let mut history = OutageHistory::default();
    assert_eq!(events(&mut history, &dump("none"), 1), [OutageEvent::Began, OutageEvent::NeedsAPerson]);
    assert_eq!(events(&mut history, &dump("accept"), 2), [OutageEvent::Ended]);

    assert_eq!(events(&mut history, &dump("none"), 2), [], "this replica may be behind");
    assert_eq!(events(&mut history, &dump("accept"), 4), []);
    assert_eq!(events(&mut history, &dump("none"), 5), [OutageEvent::Began, OutageEvent::NeedsAPerson]);
    assert_eq!(events(&mut history, &dump("none"), 30), []);
    assert_eq!(events(&mut history, &dump("accept"), 31), [OutageEvent::Ended]);
    assert_eq!(events(&mut history, &dump("accept"), 40), []);
}

#[test]
fn a_pod_that_waits_for_its_volume_on_a_ready_node_needs_no_new_forecast_until_something_changes() {
    let objects = "---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], csi: {driver: disk.example, volumeHandle: v}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c, namespace: shop}, spec: {accessModes: [ReadWriteOnce], volumeName: v}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, spec: {nodeName: a, volumes: [{name: c, persistentVolumeClaim: {claimName: c}}]}}
";
    for (ready, changes_with_time) in [("True", false), ("Unknown", true)] {
        let (cluster, policies) =
            (testing::cluster(&(node("a", ready, 0, "") + objects)), Policies::default());
        let now = "2030-01-01T00:01:00Z".parse().unwrap();
        let resolver = PolicyResolver::new(&cluster, &policies, now);
        let assessment = Assessment::of(&ClusterIndex::new(&cluster), &resolver, Timers::of_version(""), now);
        assert_eq!(
            (assessment.outage.rows().count(), assessment.changes_with_time()),
            (1, changes_with_time)
        );
    }
}
