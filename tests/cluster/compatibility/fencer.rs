//! The fencer's configuration, state, reports and metrics, and the watchdog's Lease.

use std::collections::BTreeMap;

use jiff::Timestamp;
use outlive_lab::{FENCE_NAMESPACE, Lab, PATIENCE, WATCHDOG_NAMESPACE, eventually};
use serde::Deserialize;
use serde_json::{Value, json};

use super::site::{documents, site, store_document};
use super::{await_metrics, includes, leaves, released, stored_format, without_a_cluster};
use crate::cluster::OUTLIVE;
use crate::objects::WithField;

/// A node with a watchdog. `formats.yaml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WatchdogNode {
    claim: Value,
    revoked: Option<String>,
    node_annotations: Option<Value>,
    #[serde(default)]
    untested: bool,
    reported: Value,
    event: Option<String>,
    state: Option<Value>,
}

fn watchdog_nodes() -> BTreeMap<String, WatchdogNode> {
    stored_format("/watchdogs/nodes")
}

/// No node here has a power device, and no agent runs, so nothing is switched or reset.
pub fn store(lab: &Lab) {
    // The fencer refuses this file, and so must find its last good configuration.
    lab.install_fencer("version: [");
    lab.install_watchdog();
    let mut config: Value = stored_format("/fencer/lastGood");
    let mut state: Value = stored_format("/fencer/state");
    for (name, node) in watchdog_nodes() {
        let uid = create_node(lab, &name, &node);
        create_lease(lab, &name, &node);
        config["nodes"][&name] = json!({"watchdog": true});
        if !node.untested {
            let tested = json!({"wiring": "/dev/watchdog0", "nodeUid": uid, "systemUuid": "machine"});
            state["nodes"][&name] = json!({"watchdogTested": tested});
        }
    }
    store_document(lab, FENCE_NAMESPACE, "outlive-fence-last-good", "config.yaml", &config);
    store_document(lab, FENCE_NAMESPACE, "outlive-fence-state", "state.json", &state);
}

/// Returns the Node's UID.
fn create_node(lab: &Lab, name: &str, node: &WatchdogNode) -> Value {
    let object = json!({
        "metadata": {"name": name, "labels": {"outlive.dev/watchdog": "true"}, "annotations": node.node_annotations},
        "status": {
            "nodeInfo": {"bootID": "boot", "systemUUID": "machine"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    });
    lab.api().post("/api/v1/nodes", &object).unwrap().json().unwrap()["metadata"]["uid"].take()
}

fn create_lease(lab: &Lab, name: &str, node: &WatchdogNode) {
    let mut claim: Value = stored_format("/watchdogs/claim");
    for (key, value) in node.claim.as_object().unwrap() {
        claim[key] = value.clone();
    }
    let mut annotations = json!({"outlive.dev/watchdog-claim": claim.to_string()});
    if let Some(boot) = &node.revoked {
        annotations["outlive.dev/watchdog-revoked"] = boot.as_str().into();
    }
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{WATCHDOG_NAMESPACE}/leases");
    let lease = json!({"metadata": {"name": name, "annotations": annotations}});
    lab.api().post(&leases, &lease).unwrap().text().unwrap();
}

/// Stores the report as if a replica had just written it. It counts for 25 s.
pub fn store_report(lab: &Lab, namespace: &str, report: &Value) {
    let report = report.clone().with("at", Timestamp::now().to_string());
    store_document(lab, namespace, "outlive-fence-replicas", "replica", &report);
}

/// Waits until the running fencer has stored a report with these values.
#[track_caller]
fn await_report(expected: &Value) {
    let lab = &site().cluster.lab;
    eventually("the fencer has reported", PATIENCE, || {
        let reports = documents(lab, FENCE_NAMESPACE, "outlive-fence-replicas");
        let report = reports.as_object().and_then(|reports| reports.values().next());
        includes(report.unwrap_or(&Value::Null), expected)
    });
}

fn state() -> Value {
    documents(&site().cluster.lab, FENCE_NAMESPACE, "outlive-fence-state")["state.json"].take()
}

#[test]
fn every_key_of_a_configuration_is_still_read() {
    let check = |config: &Value| without_a_cluster("fence check -", &config.to_string());
    for config in stored_format::<Vec<Value>>("/fencer/configurations") {
        check(&config).ok();
        for pointer in leaves(&config, "") {
            let mut spoilt = config.clone();
            *spoilt.pointer_mut(&pointer).unwrap() = json!({"not": "a plain value"});
            assert_eq!(check(&spoilt).status, Some(2), "{pointer} is not read");
        }
    }
}

#[test]
fn the_last_good_configuration_is_found_and_is_reported_under_the_same_keys() {
    await_report(&stored_format("/fencer/reportOfTheLastGood"));
}

#[test]
fn every_claim_on_a_watchdog_lease_means_what_it_did() {
    for (name, node) in watchdog_nodes() {
        await_report(&json!({"nodes": {&name: {"watchdog": node.reported}}}));
        if let Some(reason) = node.event {
            eventually(&format!("the history has {reason} for {name}"), PATIENCE, || {
                let history = state()["history"].take();
                history
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|entry| entry["node"] == name && entry["reason"] == reason)
            });
        }
        if let Some(record) = node.state {
            eventually("the state has it", PATIENCE, || includes(&state()["nodes"][&name], &record));
        }
    }
    // The fencer has written the state by now, and must have kept the history that it found.
    includes(&state()["history"], &stored_format("/fencer/state/history")).unwrap();
}

#[test]
fn every_metric_of_the_fencer_is_still_served_and_counts_every_event_reason() {
    let fencer = &site().fencer;
    await_metrics("fencer", || fencer.metrics());
    let text = fencer.metrics().0;
    for reason in released::<Vec<String>>("/events/fencer") {
        let series = format!("outlive_fence_events_total{{reason=\"{reason}\"}}");
        assert!(text.contains(&series), "{series} is not in:\n{text}");
    }
}

#[test]
fn fence_status_shows_a_stored_report_and_state_with_the_same_json_and_exit_status() {
    let lab = &site().cluster.lab;
    // No fencer runs for this namespace, so nothing overwrites what the test stores.
    let namespace = "fencer-of-0-1-0";
    lab.namespace(namespace, &[]);
    for case in stored_format::<Vec<Value>>("/fencer/statuses") {
        store_document(lab, namespace, "outlive-fence-state", "state.json", &case["state"]);
        store_report(lab, namespace, &case["report"]);
        let line = format!("fence status -o json --fence-namespace {namespace}");
        let output = lab.run(OUTLIVE, &line, &lab.kubeconfig());
        assert_eq!(json!(output.status), case["exitStatus"], "{output}");
        let status: Value = serde_json::from_str(&output.stdout).unwrap();
        includes(&status, &case["json"]).unwrap();
        assert_eq!(status["problems"], case["report"]["problems"]);
        assert!(status["limits"].is_array(), "{status}");
    }
}
