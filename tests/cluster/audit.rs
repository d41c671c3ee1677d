//! Audit mode records what `enforce` would have done.

use outlive_lab::{PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{TestCluster, TestNamespace, shared};
use crate::objects::{WithField, pod, pod_of, workload};

/// Returns outlive's annotations on the API server's audit event for the creation of a Pod.
fn annotations(namespace: &TestNamespace, pod: &str) -> String {
    let event = eventually("the request is in the audit log", PATIENCE, || {
        namespace.lab.audit_log().into_iter().find(|event| {
            let target = &event["objectRef"];
            event["verb"] == "create" && target["namespace"] == namespace.name && target["name"] == pod
        })
    });
    let all = event["annotations"].as_object().unwrap();
    let ours = all.iter().filter(|(key, _)| key.starts_with("pods.outlive.dev/"));
    ours.map(|(key, value)| format!("{key}={value}\n")).collect()
}

fn events_about(namespace: &TestNamespace, rule: &str) -> Vec<Value> {
    let mut events = namespace.list("events");
    events.retain(|event| event["message"].as_str().is_some_and(|message| message.contains(rule)));
    events
}

/// Events are written in order, so once a later one is there, no earlier one is still to come.
fn flush_events(namespace: &TestNamespace) {
    namespace.apply(&workload("StatefulSet", "last")).ok();
    eventually("the last Event is written", PATIENCE, || events_about(namespace, "statefulset-stuck").pop());
}

#[test]
fn a_denial_that_would_have_happened_is_in_the_audit_log_the_log_and_an_event() {
    let namespace = shared().namespace("audit");
    namespace.apply(&pod("sensor")).ok();

    let annotations = annotations(&namespace, "sensor");
    assert!(annotations.contains("bare-pod"), "{annotations}");
    assert_eq!(shared().log_lines(&[&namespace.name, "sensor", "bare-pod", "audit"]).len(), 1);
    let event = eventually("the Event is written", PATIENCE, || events_about(&namespace, "bare-pod").pop());
    assert_eq!(event["involvedObject"]["name"], "sensor");
}

#[test]
fn tuning_that_would_have_happened_is_recorded_too() {
    let namespace = shared().namespace("audit");
    namespace.apply(&pod_of("ReplicaSet")).ok();

    let annotations = annotations(&namespace, "owned");
    assert!(annotations.contains("slow-eviction"), "{annotations}");
    assert_eq!(shared().log_lines(&[&namespace.name, "slow-eviction", "audit"]).len(), 1);
    eventually("the Event is written", PATIENCE, || events_about(&namespace, "slow-eviction").pop());
}

#[test]
fn the_pods_of_one_owner_share_one_event() {
    let namespace = shared().namespace("audit");
    let replica = pod_of("ReplicaSet").with("metadata/name", "").with("metadata/generateName", "owner-");
    for _ in 0..10 {
        let path = format!("/api/v1/namespaces/{}/pods", namespace.name);
        namespace.lab.api().post(&path, &replica).unwrap().text().unwrap();
    }
    flush_events(&namespace);
    assert_eq!(events_about(&namespace, "slow-eviction").len(), 1);
}

#[test]
fn a_dry_run_writes_no_event() {
    let namespace = shared().namespace("audit");
    namespace.dry_run(&pod("sensor")).ok();
    flush_events(&namespace);
    assert_eq!(events_about(&namespace, "bare-pod"), [] as [Value; 0]);
}

#[test]
fn every_finding_of_a_flood_is_counted_but_not_every_one_becomes_an_event() {
    const FLOOD: usize = 300;
    let cluster = TestCluster::start();
    let namespace = cluster.namespace("audit");
    for index in 0..FLOOD {
        let path = format!("/api/v1/namespaces/{}/pods", namespace.name);
        cluster.lab.api().post(&path, &pod(&format!("sensor-{index}"))).unwrap().text().unwrap();
    }
    let labels = [("rule", "bare-pod"), ("level", "deny"), ("mode", "audit")];
    assert_eq!(cluster.webhook.metrics().sum("outlive_findings_total", &labels), FLOOD as f64);
    let events = eventually("Events are written", PATIENCE, || {
        Some(events_about(&namespace, "bare-pod").len()).filter(|&count| count > 0)
    });
    assert!(events < FLOOD / 2, "{events} Events");
}

#[test]
fn no_record_holds_an_objects_contents() {
    let namespace = shared().namespace("audit");
    let container =
        json!({"name": "app", "image": "app:1", "env": [{"name": "PASSWORD", "value": "hunter2"}]});
    namespace.apply(&pod("sensor").with("spec/containers", [container])).ok();
    flush_events(&namespace);

    let events = Value::from(namespace.list("events")).to_string();
    for record in [shared().webhook.logs(), annotations(&namespace, "sensor"), events] {
        assert!(record.contains("bare-pod") && !record.contains("hunter2"), "{record}");
    }
}
