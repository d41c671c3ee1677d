//! The annotation of a tuned Pod, and the results and codes of `outlive tune`.

use std::collections::BTreeMap;

use outlive_lab::{Lab, NAMESPACE};
use serde::Deserialize;
use serde_json::{Value, json};

use super::site::{create_running_pod, site, store_document};
use super::{includes, stored_format};
use crate::cluster::{MODE, OUTLIVE, POLICY};
use crate::objects::{NOT_READY, UNREACHABLE, WithField, pod_of, seconds, toleration};

const TUNED: &str = "outlive.dev/tuned";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    namespace: Option<String>,
    owner: Option<String>,
    seconds: [i64; 2],
    annotations: Option<Value>,
    spec: Option<Value>,
    reported: Value,
    afterwards: [i64; 2],
}

impl Case {
    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("tuned")
    }
}

fn cases() -> BTreeMap<String, Case> {
    stored_format("/tunedPods/cases")
}

pub fn store(lab: &Lab) {
    lab.namespace("tuned", &[(MODE, "enforce")]);
    lab.namespace("misconfigured", &[(MODE, "enforce"), (POLICY, "invalid")]);
    store_document(lab, NAMESPACE, "invalid", "policy.yaml", &json!({"noSuchKey": 1}));
    for (name, case) in cases() {
        let tolerations = [toleration(NOT_READY, case.seconds[0]), toleration(UNREACHABLE, case.seconds[1])];
        let mut pod = pod_of(case.owner.as_deref().unwrap_or("ReplicaSet"))
            .with("metadata/name", name)
            .with("metadata/annotations", case.annotations.clone())
            .with("spec/nodeName", "healthy")
            .with("spec/tolerations", tolerations);
        if let Some(spec) = &case.spec {
            json_patch::merge(&mut pod["spec"], spec);
        }
        create_running_pod(lab, case.namespace(), &pod);
    }
}

#[test]
fn the_webhook_writes_the_annotation_as_it_did() {
    let pod = site().cluster.namespace("enforce").dry_run(&pod_of("ReplicaSet")).json();
    assert_eq!(pod["metadata"]["annotations"][TUNED], stored_format::<String>("/tunedPods/annotation"));
}

#[test]
fn tune_reads_a_stored_annotation_as_it_did_and_keeps_its_codes() {
    let lab = &site().cluster.lab;
    let tune = |flags: &str| {
        let output = lab.run(OUTLIVE, &format!("tune -o json {flags}"), &lab.kubeconfig());
        output.ok().json()["pods"].as_array().unwrap().clone()
    };
    let rows = [tune("-n tuned"), tune("-n misconfigured")].concat();
    for (name, case) in cases() {
        let row =
            rows.iter().find(|row| row["pod"] == name).unwrap_or_else(|| panic!("no {name} in {rows:?}"));
        includes(row, &case.reported).unwrap();
        let pod = lab.get(&format!("pod {name} -n {}", case.namespace()));
        assert_eq!(seconds(&pod), case.afterwards, "{name}");
    }
    let retuned = lab.get("pod under-an-earlier-policy -n tuned");
    assert_eq!(retuned["metadata"]["annotations"][TUNED], stored_format::<String>("/tunedPods/annotation"));

    let undone = tune("-n tuned --undo --dry-run");
    let row = undone.iter().find(|row| row["pod"] == "under-this-policy").unwrap();
    includes(row, &stored_format("/tunedPods/undone")).unwrap();
}
