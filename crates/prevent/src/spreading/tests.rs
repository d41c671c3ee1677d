use serde_json::{Value, json};

use super::*;
use crate::testing::{self, RuleFixture};

const ON: &str = "spreadReplicas: true";
const CLAIMS: &str = "
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: one}, spec: {accessModes: [ReadWriteOnce]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: many}, spec: {accessModes: [ReadWriteMany]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-web-0},
 spec: {accessModes: [ReadWriteOnce], storageClassName: local-path}}
";

fn pod(api_version: &str, owner: &str, spec: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "spec": testing::json(&format!("{{{spec}}}")),
        "metadata": {
            "name": "web-0", "labels": {"app": "web"},
            "ownerReferences": [{"apiVersion": api_version, "kind": owner, "name": "web", "controller": true}],
        },
    })
}

fn replica(spec: &str) -> Value {
    pod("apps/v1", "ReplicaSet", spec)
}

fn is_spread(policy: &str, object: &Value) -> bool {
    let fixture = RuleFixture::new(policy, &format!("{CLAIMS}---\n{object}"));
    fixture.engine().spreads(&fixture.workloads[0], None)
}

fn patched(mut pod: Value) -> Value {
    let operation = patch(&testing::workload(&pod), &serde_json::from_value(pod.clone()).unwrap());
    json_patch::patch(&mut pod, &[operation]).unwrap();
    pod
}

#[test]
fn only_the_pods_of_a_replicating_controller_are_spread() {
    for (api_version, owner, expected) in [
        ("apps/v1", "ReplicaSet", true),
        ("apps/v1", "StatefulSet", true),
        ("v1", "ReplicationController", true),
        ("apps/v1", "DaemonSet", false),
        ("batch/v1", "Job", false),
        ("core.strimzi.io/v1beta2", "StrimziPodSet", false),
        ("operators.example/v1", "StatefulSet", false),
    ] {
        assert_eq!(is_spread(ON, &pod(api_version, owner, "")), expected, "{api_version} {owner}");
    }
}

#[test]
fn the_policy_turns_spreading_on_and_an_exemption_turns_it_off() {
    for policy in [
        "",
        "spreadReplicas: false",
        "{spreadReplicas: true, rules: {unspread-replicas: ignore}}",
        "{spreadReplicas: true, exemptions: [{rules: [unspread-replicas], workloads: [web]}]}",
    ] {
        assert!(!is_spread(policy, &replica("")), "{policy}");
    }
    assert!(is_spread("{spreadReplicas: true, rules: {slow-eviction: ignore}}", &replica("")));
}

#[test]
fn a_pod_that_says_where_it_belongs_is_left_alone() {
    for spec in [
        "topologySpreadConstraints: [{topologyKey: rack}]",
        "affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{}]}}",
        "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}",
        "nodeName: a",
        "nodeSelector: {kubernetes.io/hostname: a}",
        "containers: [{volumeMounts: [{name: h}]}], volumes: [{name: h, hostPath: {path: /srv}}]",
    ] {
        assert!(!is_spread(ON, &replica(spec)), "{spec}");
    }
}

#[test]
fn pods_that_may_share_a_volume_of_one_node_are_not_pushed_apart() {
    for (owner, claim, expected) in [
        ("ReplicaSet", "one", false),
        ("ReplicaSet", "missing", false),
        ("ReplicaSet", "many", true),
        ("ReplicaSet", "data-web-0", false),
        ("StatefulSet", "one", false),
        ("StatefulSet", "data-web-0", true),
    ] {
        let spec = format!("volumes: [{{name: data, persistentVolumeClaim: {{claimName: {claim}}}}}]");
        assert_eq!(is_spread(ON, &pod("apps/v1", owner, &spec)), expected, "{owner} with {claim}");
    }
}

#[test]
fn the_selector_takes_a_deployments_revision_and_all_of_a_statefulset() {
    let selector = |owner, labels| {
        let mut pod = pod("apps/v1", owner, "");
        pod["metadata"]["labels"] = labels;
        let terms = &patched(pod)["spec"]["affinity"]["podAntiAffinity"];
        terms["preferredDuringSchedulingIgnoredDuringExecution"][0]["podAffinityTerm"]["labelSelector"]
            .clone()
    };
    assert_eq!(
        selector("ReplicaSet", json!({"app": "web", "pod-template-hash": "5d"})),
        json!({"matchLabels": {"pod-template-hash": "5d"}})
    );
    let of_a_statefulset = json!({
        "app": "web", "controller-revision-hash": "web-5d",
        "statefulset.kubernetes.io/pod-name": "web-0", "apps.kubernetes.io/pod-index": "0",
    });
    assert_eq!(selector("StatefulSet", of_a_statefulset), json!({"matchLabels": {"app": "web"}}));
}

#[test]
fn a_pod_without_labels_does_not_avoid_every_other_pod() {
    let mut pod = replica("");
    pod["metadata"]["labels"] = json!({});
    assert!(!is_spread(ON, &pod));
}

#[test]
fn the_patch_keeps_a_node_affinity_and_a_second_pass_adds_nothing() {
    let nodes = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 7}]}}";
    for spec in ["", "affinity: null", "affinity: {}", "affinity: {podAntiAffinity: {}}", nodes] {
        let before = replica(spec);
        let after = patched(before.clone());
        assert_eq!(after["spec"]["affinity"]["nodeAffinity"], before["spec"]["affinity"]["nodeAffinity"]);
        assert!(is_spread(ON, &before) && !is_spread(ON, &after), "{spec}");
    }
}
