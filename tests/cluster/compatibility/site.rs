//! One control plane in the middle of an outage, which holds what version 0.1.0 stored, and runs today's programs.

use std::sync::LazyLock;

use outlive_lab::{Fencer, Lab, Monitor};
use serde_json::{Value, json};

use super::{fencer, monitor, tuned_pods};
use crate::cluster::{OUTLIVE, TestCluster};
use crate::snapshots::site_in_an_outage;

pub struct Site {
    pub fencer: Fencer,
    pub monitor: Monitor,
    pub cluster: TestCluster,
}

pub fn site() -> &'static Site {
    static SITE: LazyLock<Site> = LazyLock::new(|| {
        let lab = site_in_an_outage();
        lab.kubectl("apply -f manifests/install.yaml").ok();
        // Everything is stored before any program runs, as an upgrade finds it.
        tuned_pods::store(&lab);
        monitor::store(&lab);
        fencer::store(&lab);
        Site {
            fencer: lab.fencer(OUTLIVE, "--use-last-good"),
            monitor: lab.monitor(OUTLIVE, "--interval 5"),
            cluster: TestCluster::on(lab, "--node-name healthy"),
        }
    });
    &SITE
}

/// Makes or replaces a ConfigMap whose one key holds a document as JSON.
pub fn store_document(lab: &Lab, namespace: &str, name: &str, key: &str, document: &Value) {
    let data = json!({key: document.to_string()});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    lab.apply(namespace, &map.to_string()).ok();
}

/// The keys of a ConfigMap, each with its JSON parsed.
pub fn documents(lab: &Lab, namespace: &str, name: &str) -> Value {
    let path = format!("/api/v1/namespaces/{namespace}/configmaps/{name}");
    let mut data = lab.api().get(&path).unwrap().json().unwrap()["data"].take();
    for text in data.as_object_mut().into_iter().flat_map(|keys| keys.values_mut()) {
        *text = serde_json::from_str(text.as_str().unwrap()).unwrap();
    }
    data
}

/// No kubelet runs here, so this also reports that the Pod is ready.
pub fn create_running_pod(lab: &Lab, namespace: &str, pod: &Value) {
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    lab.api().post(&pods, pod).unwrap().text().unwrap();
    let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    let path = format!("{pods}/{}/status", pod["metadata"]["name"].as_str().unwrap());
    lab.api().patch(&path, &status).unwrap().text().unwrap();
}
