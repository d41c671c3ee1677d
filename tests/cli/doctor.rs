//! Tests `doctor` on dumps. At Kubernetes' default timers, a dead node is tainted after 55 s.

use outlive_lab::CommandOutput;
use serde_json::{Value, json};

use crate::outlive;

const HOSTNAME: &str = "kubernetes.io/hostname";

fn node(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {HOSTNAME: name}}, "status": {
        "allocatable": {"cpu": "4", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }})
}

/// Returns a Deployment in the namespace `home`, and its only Pod, which runs on n1.
fn app(name: &str, toleration_seconds: i64) -> [Value; 2] {
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "namespace": "home"}, "spec": {"replicas": 1},
    });
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-h"), "controller": true});
    let tolerations = ["not-ready", "unreachable"].map(|taint| {
        json!({
            "key": format!("node.kubernetes.io/{taint}"), "operator": "Exists", "effect": "NoExecute",
            "tolerationSeconds": toleration_seconds,
        })
    });
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": format!("{name}-h-0"), "namespace": "home",
            "labels": {"app": name, "pod-template-hash": "h"}, "ownerReferences": [owner],
        },
        "spec": {"nodeName": "n1", "tolerations": tolerations},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    });
    [deployment, pod]
}

fn pinned_app(name: &str) -> [Value; 2] {
    let [deployment, mut pod] = app(name, 30);
    pod["spec"]["nodeSelector"] = json!({HOSTNAME: "n1"});
    [deployment, pod]
}

/// Every real cluster has a Namespace and a Service.
fn basics() -> [Value; 2] {
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "kubernetes", "namespace": "default"}, "spec": {}}),
    ]
}

fn doctor(flags: &[&str], objects: &[Value]) -> CommandOutput {
    doctor_with_only(flags, &[&basics(), objects].concat())
}

fn doctor_with_only(flags: &[&str], objects: &[Value]) -> CommandOutput {
    let items = [&["n1", "n2", "n3"].map(node), objects].concat();
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": items});
    outlive(&[&["doctor", "--from", "-"], flags].concat(), &dump.to_string())
}

/// Also checks that the text, the JSON and the exit status give the same answer.
#[track_caller]
fn verdict(flags: &[&str], objects: &[Value]) -> Value {
    let text = doctor(flags, objects);
    let output = doctor(&[flags, &["-o", "json"]].concat(), objects);
    let verdict: Value =
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON from {output}"));
    let (status, opening) = if verdict["ready"] == true { (0, "Ready") } else { (1, "Not ready") };
    assert_eq!([text.status, output.status], [Some(status); 2], "{text}");
    assert!(text.stdout.starts_with(opening), "{text}");
    verdict
}

fn node_of(verdict: &Value, name: &str) -> (Value, Value) {
    let node = verdict["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name).unwrap();
    (node["ready"].clone(), node["seconds"].clone())
}

fn fix<'a>(verdict: &'a Value, code: &str) -> &'a Value {
    let found = verdict["fixes"].as_array().unwrap().iter().find(|fix| fix["code"] == code);
    found.unwrap_or_else(|| panic!("no fix {code} in {verdict:#}"))
}

#[test]
fn a_site_whose_pods_move_in_time_is_ready_and_needs_no_fix() {
    let verdict = verdict(&[], &app("wiki", 30));
    assert_eq!([&verdict["ready"], &verdict["withinSeconds"]], [&json!(true), &json!(120)]);
    assert_eq!(node_of(&verdict, "n1"), (json!(true), json!(55 + 30)));
    assert_eq!([&verdict["fixes"], &verdict["accepted"]], [&json!([]); 2]);
}

#[test]
fn a_pod_with_the_default_toleration_fails_its_node_only_and_the_fix_tunes_its_namespace() {
    let verdict = verdict(&[], &app("wiki", 300));
    assert_eq!(verdict["ready"], false);
    assert_eq!(node_of(&verdict, "n1"), (json!(false), json!(55 + 300)));
    assert_eq!(node_of(&verdict, "n2").0, true);
    assert!(
        fix(&verdict, "tune")["command"].as_str().unwrap().ends_with("outlive tune -n home"),
        "{verdict:#}"
    );
}

#[test]
fn a_dump_without_services_or_namespaces_is_never_ready() {
    for (kept, lacking) in basics().into_iter().zip(["services", "namespaces"]) {
        let run = |seconds| {
            doctor_with_only(&[], &[&app("wiki", seconds)[..], std::slice::from_ref(&kept)].concat())
        };
        let output = run(30);
        let headline = format!("Cannot tell: the dump is incomplete, because it has no {lacking}.");
        assert!(output.status == Some(2) && output.stdout.starts_with(&headline), "{output}");
        assert_eq!(run(300).status, Some(1));
    }
}

#[test]
fn a_dump_with_a_longhorn_volume_and_no_replicas_is_never_ready() {
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"},
        "spec": {"csi": {"driver": "driver.longhorn.io", "volumeHandle": "data"}},
    });
    let output = doctor(&[], &[&app("wiki", 30)[..], &[volume]].concat());
    assert!(output.status == Some(2) && output.stdout.contains("has no replicas.longhorn.io"), "{output}");
}

#[test]
fn the_time_that_within_gives_is_still_in_time() {
    let is_ready = |within| verdict(&["--within", within], &app("wiki", 300))["ready"] == true;
    assert_eq!(["354", "355s", "6m"].map(is_ready), [false, true, true]);
}

#[test]
fn a_pinned_workload_has_no_time_however_long_one_waits_and_passes_once_it_is_accepted() {
    let mut zigbee = pinned_app("zigbee");
    let before = verdict(&["--within", "1h"], &zigbee);
    assert_eq!(node_of(&before, "n1"), (json!(false), Value::Null));
    let command = fix(&before, "accept")["command"].as_str().unwrap();
    assert!(
        command.starts_with("kubectl -n home annotate deployment zigbee outlive.dev/on-node-loss=accept")
    );

    zigbee[0]["metadata"]["annotations"] = json!({"outlive.dev/on-node-loss": "accept"});
    let after = verdict(&[], &zigbee);
    assert_eq!([&after["ready"], &after["accepted"]], [&json!(true), &json!(["home/zigbee"])]);
    assert_eq!(verdict(&[], &[zigbee, app("wiki", 300)].concat())["ready"], false);
}

#[test]
fn a_workload_that_helm_or_flux_manages_is_changed_in_git() {
    for labels in [
        json!({"app.kubernetes.io/managed-by": "Helm"}),
        json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}),
    ] {
        let mut zigbee = pinned_app("zigbee");
        zigbee[0]["metadata"]["labels"] = labels;
        let verdict = verdict(&[], &zigbee);
        let accept = fix(&verdict, "accept");
        assert!(
            accept["command"].is_null() && accept["text"].as_str().unwrap().contains("Git"),
            "{accept:#}"
        );
    }
}

#[test]
fn the_only_server_keeps_a_site_from_being_ready() {
    let output =
        outlive(&["doctor", "--from", "tests/fixtures/site/k3s.yaml", "--within", "1h", "-o", "json"], "");
    let verdict: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!((output.status, node_of(&verdict, "k3s-1")), (Some(1), (json!(false), Value::Null)));
    assert!(fix(&verdict, "add-servers")["command"].is_null());
}

#[test]
fn input_that_gives_no_answer_is_an_error_that_names_the_cause() {
    for (output, cause) in [
        (outlive(&["doctor", "--from", "missing.yaml"], ""), "missing.yaml"),
        (outlive(&["doctor", "--from", "tests/fixtures/site/broken/syntax.yaml"], ""), "syntax.yaml"),
        (outlive(&["doctor", "--from", "tests/fixtures/site/deploy/storage.yaml"], ""), "no nodes"),
        (doctor(&["--within", "soon"], &[]), "--within"),
    ] {
        assert!(output.status == Some(2) && output.stderr.contains(cause), "{output}");
    }
}

fn requesting(name: &str, node: &str, cpu: &str) -> [Value; 2] {
    let [deployment, mut pod] = app(name, 30);
    pod["spec"]["nodeName"] = node.into();
    pod["spec"]["containers"] = json!([{"name": "app", "resources": {"requests": {"cpu": cpu}}}]);
    [deployment, pod]
}

#[test]
fn the_room_that_is_left_is_what_two_nodes_have_besides_all_requests() {
    let wiki = requesting("wiki", "n1", "1500m");
    let room = &verdict(&[], &wiki)["room"];
    let left =
        |position: usize| json!([room["left"][position]["resource"], room["left"][position]["amount"]]);
    assert_eq!([left(0), left(2)], [json!(["cpu", 2 * 4000 - 1500]), json!(["pods", 2 * 110 - 1])]);
    assert!(doctor(&[], &wiki).stdout.contains("the others together have room for 6.5 CPU"));
}

#[test]
fn a_shortfall_is_told_once_and_accepting_the_workload_ends_it() {
    let mut apps =
        [requesting("a", "n1", "4"), requesting("b", "n2", "4"), requesting("c", "n3", "4")].concat();
    let full = verdict(&[], &apps);
    let shortfall = &full["room"]["shortfall"];
    assert_eq!([&shortfall["resource"], &shortfall["amount"]], [&json!("cpu"), &json!(4000)]);
    assert_eq!(full["fixes"], json!([fix(&full, "add-room")]));
    assert_eq!(doctor(&[], &apps).stdout.matches("nowhere").count(), 1);

    for deployment in apps.iter_mut().step_by(2) {
        deployment["metadata"]["annotations"] = json!({"outlive.dev/on-node-loss": "accept"});
    }
    assert_eq!(verdict(&[], &apps)["room"]["shortfall"], Value::Null);
}

#[test]
fn the_advice_for_an_ignored_namespace_begins_with_its_label() {
    let home = json!({
        "apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "home", "labels": {"outlive.dev/mode": "ignore"}},
    });
    let verdict = verdict(&[], &[&app("wiki", 300)[..], &[home]].concat());
    let text = fix(&verdict, "tune")["text"].as_str().unwrap();
    assert!(text.starts_with("The namespace home is labelled ignore"), "{text}");
}

#[test]
fn a_namespace_that_is_enforced_by_default_needs_no_label() {
    let home = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "home"}});
    let registration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "outlive", "annotations": {"outlive.dev/default-mode": "enforce"}},
        "webhooks": [{"name": "tune.outlive.dev", "failurePolicy": "Ignore"}],
    });
    let verdict = verdict(&[], &[&app("wiki", 300)[..], &[home, registration]].concat());
    assert_eq!(fix(&verdict, "tune")["command"], "outlive tune -n home");
}
