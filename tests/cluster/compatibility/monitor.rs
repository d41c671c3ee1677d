//! The monitor's record of outages, and its metrics.

use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use super::site::{create_running_pod, documents, site, store_document};
use super::{await_metrics, includes, released, stored_format};
use crate::objects::{WithField, deployment, pod_of};

pub fn store(lab: &Lab) {
    lab.install_monitor("monitor.yaml");
    store_document(lab, NAMESPACE, "outlive-outages", "outages.json", &stored_format("/outages/stored"));

    // Two metrics have a series only where a part of the platform has all its replicas on one node.
    lab.namespace("dns", &[]);
    let labels = json!({"app": "coredns", "k8s-app": "kube-dns", "pod-template-hash": "5d8f"});
    let coredns = deployment("coredns")
        .with("spec/replicas", 2)
        .with("spec/template/metadata/labels/k8s-app", "kube-dns");
    lab.apply("dns", &coredns.to_string()).ok();
    for name in ["coredns-0", "coredns-1"] {
        let mut pod = pod_of("ReplicaSet")
            .with("metadata/name", name)
            .with("metadata/labels", labels.clone())
            .with("spec/nodeName", "healthy");
        pod["metadata"]["ownerReferences"][0]["name"] = "coredns-5d8f".into();
        create_running_pod(lab, "dns", &pod);
    }
}

#[test]
fn the_monitor_keeps_the_stored_outages_whole_and_adds_one_in_their_format() {
    let lab = &site().cluster.lab;
    let of_node = |record: &Value, node: &Value| {
        record["outages"].as_array().unwrap().iter().find(|outage| outage["node"] == *node).cloned()
    };
    let added: Value = stored_format("/outages/added");
    let record = eventually("the monitor has recorded the outage", PATIENCE, || {
        let record = documents(lab, NAMESPACE, "outlive-outages")["outages.json"].take();
        includes(&of_node(&record, &added["node"]).unwrap_or_default(), &added).map(|()| record)
    });
    assert_eq!(record["version"], 1);
    for outage in stored_format::<Vec<Value>>("/outages/stored/outages") {
        includes(&of_node(&record, &outage["node"]).unwrap_or_default(), &outage).unwrap();
    }
}

#[test]
fn every_metric_of_the_monitor_is_still_served_with_its_labels() {
    let monitor = &site().monitor;
    await_metrics("monitor", || monitor.metrics());
    let text = monitor.metrics().0;
    for outcome in released::<Vec<String>>("/outcomes") {
        assert!(text.contains(&format!("outcome=\"{outcome}\"")), "{outcome} is not in:\n{text}");
    }
}
