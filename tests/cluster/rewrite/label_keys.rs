//! A Pod with `matchLabelKeys` or `mismatchLabelKeys` gives a Deployment whose Pod is created.

use outlive_lab::{PATIENCE, eventually};
use serde_json::{Value, json};

use super::{namespace, running, settled, shared};
use crate::cluster::{AdmissionOutput, OUTLIVE, TestNamespace};
use crate::objects::{WithField, pod};

/// Returns a Pod that has label keys in every field that takes them.
fn keyed() -> Value {
    let term = json!({
        "topologyKey": "kubernetes.io/hostname", "matchLabelKeys": ["track"], "mismatchLabelKeys": ["tenant"],
        "labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["keyed"]}]},
    });
    let terms = json!({
        "requiredDuringSchedulingIgnoredDuringExecution": [term],
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}],
    });
    let spread = json!({
        "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {}, "matchLabelKeys": ["track"],
    });
    pod("keyed")
        .with("metadata/labels", json!({"app": "keyed", "track": "a", "tenant": "t"}))
        .with("spec/affinity", json!({"podAffinity": terms, "podAntiAffinity": terms}))
        .with("spec/topologySpreadConstraints", [spread])
}

#[track_caller]
fn assert_gives_a_pod_from_the_authors_selectors(namespace: &TestNamespace) {
    let made = settled(namespace).remove(0);
    for field in ["affinity", "topologySpreadConstraints"] {
        assert_eq!(made["spec"]["template"]["spec"][field], keyed()["spec"][field]);
    }
    eventually("its Pod is created", PATIENCE, || namespace.list("pods").len() == 1);
}

#[test]
fn a_rewritten_pod_with_match_label_keys_runs() {
    let namespace = namespace(shared(), "enforce");
    namespace.kubectl("apply -f tests/faults/harm/match-label-keys-pod.yaml").ok();
    running(&namespace, 1);
}

#[test]
fn the_rewrite_keeps_the_selectors_as_their_author_wrote_them() {
    let namespace = namespace(shared(), "enforce");
    namespace.apply(&keyed()).ok();
    assert_gives_a_pod_from_the_authors_selectors(&namespace);
    assert!(namespace.apply(&keyed()).assert_warned("bare-pod").contains("will stay as it is"));
}

#[test]
fn fix_restores_the_authors_selectors_of_a_pod_that_was_saved_from_a_cluster() {
    let namespace = shared().labelled(&[]);
    let saved = namespace.send("create --dry-run=server", &keyed()).json();
    assert_ne!(saved["spec"]["affinity"], keyed()["spec"]["affinity"]);
    let file = namespace.lab.folder().join("saved.yaml");
    let yaml = namespace.lab.kubectl_stdin("create --dry-run=client -o yaml -f -", &saved.to_string());
    std::fs::write(&file, &yaml.ok().stdout).unwrap();
    namespace.lab.run(OUTLIVE, &format!("fix '{}'", file.display()), &namespace.lab.kubeconfig()).ok();
    namespace.kubectl(&format!("apply -f '{}'", file.display())).ok();
    assert_gives_a_pod_from_the_authors_selectors(&namespace);
}
