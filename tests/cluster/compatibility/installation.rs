//! The routes, metrics, Events, labels, annotations and chart values of version 0.1.0.

use std::collections::BTreeMap;

use outlive_lab::{NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use super::site::site;
use super::{await_metrics, released};
use crate::cluster::{AdmissionOutput, OUTLIVE, shared};
use crate::objects::{WithField, deployment_with_claim, pod, pod_of};

#[test]
fn every_route_still_answers() {
    let webhook = &shared().webhook;
    let review = json!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "request": {
            "uid": "1", "operation": "CREATE", "namespace": "default", "object": pod("p"),
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
        },
    });
    for route in released::<Vec<String>>("/routes/reviews") {
        let reply = webhook.https().post(&route, &review).unwrap().json().unwrap();
        assert_eq!(reply["response"]["uid"], "1", "{route}");
    }
    for route in released::<Vec<String>>("/routes/probes") {
        assert_eq!(webhook.probes.get(&route).unwrap().status, 200, "{route}");
    }
}

#[test]
fn every_metric_of_the_webhook_is_still_served_with_its_labels() {
    let cluster = &site().cluster;
    // A series shows only once it has counted. This is a review, a look-up and a finding.
    cluster.namespace("enforce").apply(&deployment_with_claim("web", "Recreate", "missing")).ok();
    await_metrics("webhook", || cluster.webhook.metrics());
}

#[test]
fn the_events_of_the_webhook_keep_their_reasons() {
    let namespace = site().cluster.namespace("audit");
    for object in [pod("bare"), pod("once").with("spec/restartPolicy", "Never"), pod_of("ReplicaSet")] {
        namespace.apply(&object).ok();
    }
    for reason in released::<Vec<String>>("/events/webhook") {
        eventually(&format!("an Event has the reason {reason}"), PATIENCE, || {
            namespace.list("events").iter().any(|event| event["reason"] == reason)
        });
    }
}

#[test]
fn the_label_of_a_namespace_still_sets_each_mode() {
    let label: String = released("/metadata/modeLabel");
    for (mode, expected) in released::<BTreeMap<String, String>>("/metadata/modes") {
        let output = shared().labelled(&[(&label, &mode)]).dry_run(&pod("p"));
        let seen = match (output.success(), output.rules().contains("bare-pod")) {
            (true, false) => "admits",
            (true, true) => "warns",
            (false, true) => "denies",
            (false, false) => "fails",
        };
        assert_eq!(seen, expected, "{mode}: {output}");
    }
}

#[test]
fn annotations_still_exempt_a_pod_and_mark_the_probe_of_status() {
    let namespace = shared().namespace("enforce");
    let annotated = |path| pod("p").with("metadata/annotations", released::<Value>(path));
    namespace.dry_run(&annotated("/metadata/exemption")).assert_silent();
    let probed = namespace.dry_run(&annotated("/metadata/probe")).failed();
    assert!(probed.stderr.contains(r#"outlive-probe: {"mutated":true"#), "{probed}");
}

#[test]
fn a_node_that_the_release_took_out_of_service_is_taken_back_whole() {
    let lab = &site().cluster.lab;
    let taint =
        json!({"key": "node.kubernetes.io/out-of-service", "value": "nodeshutdown", "effect": "NoExecute"});
    for (number, annotations) in released::<Vec<Value>>("/metadata/releasedNodes").into_iter().enumerate() {
        let name = format!("edge-{number}");
        let node =
            json!({"metadata": {"name": name, "annotations": annotations}, "spec": {"taints": [taint]}});
        lab.api().post("/api/v1/nodes", &node).unwrap().text().unwrap();

        lab.run(OUTLIVE, &format!("release {name} --undo"), &lab.kubeconfig()).ok();
        let node = lab.get(&format!("node {name}"));
        assert_eq!(node["metadata"]["annotations"], Value::Null);
        assert!(!node["spec"]["taints"].to_string().contains("out-of-service"), "{node}");
    }
}

#[test]
fn the_chart_keeps_the_names_that_users_refer_to() {
    let parts = "monitoring.enabled=true,monitor.enabled=true,fence.enabled=true,fence.watchdog.enabled=true";
    let output = shared().lab.helm(&format!("template outlive manifests/chart -n {NAMESPACE} --set {parts}"));
    let words: Vec<_> = output.ok().stdout.split([' ', '\n', '"', ':', ',', '{', '}']).collect();
    for name in released::<Vec<String>>("/installed") {
        assert!(words.contains(&name.as_str()), "the chart has no {name}");
    }
}

#[test]
fn every_chart_value_still_changes_what_is_installed() {
    let render = |set: &BTreeMap<String, Value>| {
        // The changelog names this exception: the agent is installed only where a watchdog is asked for.
        let mut values = json!({"fence": {"config": {"version": 1, "nodes": {"a": {"watchdog": true}}}}});
        for (key, value) in set {
            values = values.with(&key.replace('.', "/"), value.clone());
        }
        let command = format!("template outlive manifests/chart -n {NAMESPACE} -f -");
        shared().lab.helm_stdin(&command, &values.to_string()).ok().stdout.clone()
    };
    for set in released::<Vec<BTreeMap<String, Value>>>("/chart") {
        let with_all = render(&set);
        assert!(render(&set) == with_all, "the chart varies by itself, so this test proves nothing");
        for key in set.keys() {
            let mut others = set.clone();
            others.remove(key);
            assert!(render(&others) != with_all, "{key} has no effect");
        }
    }
}
