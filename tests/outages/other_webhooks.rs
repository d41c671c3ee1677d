//! Tests webhooks on Nodes, Leases, bindings, deletions and evictions, and follows the advice for each.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use outlive_lab::{Lab, PATIENCE, SimulatedNode, eventually};
use serde_json::{Value, json};

use crate::objects::{APP, Shape, UNREACHABLE, unreachable_for};
use crate::outage::{OUTLIVE, rows};
use crate::several_pods::{deploy, quick, serving};
use crate::timing::{GRACE_PERIOD, MONITOR_PERIOD, SHORT_TOLERATION, TOLERANCE};
use crate::webhook::{DeadNodes, register_with, rule};
use crate::{setup, take_turn};

/// A workload that nothing holds up is back this many seconds after its node's power is cut.
const BACK_BY: u64 = GRACE_PERIOD + MONITOR_PERIOD + SHORT_TOLERATION + TOLERANCE;
const RELEASE: &str = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";

fn app(name: &'static str) -> Shape {
    quick(name, "Deployment")
}

fn guard(name: &'static str, guards: &'static [&'static str]) -> Shape {
    Shape { guards, ..app(name) }
}

fn cut_power(lab: &Lab, dead: &DeadNodes, nodes: &[&'static str]) {
    dead.lock().extend(nodes);
    nodes.iter().for_each(|node| lab.silence(node));
}

#[track_caller]
fn assert_says(lab: &Lab, command: &str, expected: &[(&str, &str)]) {
    let rows = rows(lab, command);
    let said: BTreeMap<_, _> = rows
        .iter()
        .map(|row| (row["namespace"].as_str().unwrap(), row["outcome"].as_str().unwrap()))
        .collect();
    assert_eq!(said, expected.iter().copied().collect(), "{command}");
}

fn runs_on_the_survivor(lab: &Lab, namespace: &str) -> bool {
    serving(lab, namespace).iter().any(|pod| pod["spec"]["nodeName"] == "survivor")
}

#[track_caller]
fn await_on_the_survivor(lab: &Lab, namespaces: &[&str]) {
    for namespace in namespaces {
        eventually(&format!("{namespace} is back"), PATIENCE, || runs_on_the_survivor(lab, namespace));
    }
}

/// Does what the remedies `bypass-webhook` and `open-webhook` say.
fn bypass(lab: &Lab, shape: &str) {
    let settings =
        json!({"name": format!("{shape}.outage.example"), "failurePolicy": "Ignore", "timeoutSeconds": 1});
    lab.kubectl(&format!(
        "patch validatingwebhookconfiguration {shape} -p '{}'",
        json!({"webhooks": [settings]})
    ))
    .ok();
}

fn is_evicting(node: &Value) -> bool {
    let mut taints = node["spec"]["taints"].as_array().into_iter().flatten();
    taints.any(|taint| taint["key"] == UNREACHABLE && taint["effect"] == "NoExecute")
}

/// Asks for the eviction of the shape's Pod as `kubectl drain` does, and returns the HTTP status.
fn evict(lab: &Lab, namespace: &str) -> u16 {
    let pod = serving(lab, namespace).remove(0);
    let name = pod["metadata"]["name"].as_str().unwrap();
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    lab.api().post(&format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction"), &eviction).unwrap().status
}

/// The webhook on Nodes covers only the node `frozen`, so that the other kinds can be seen on `a` at the same time.
#[test]
#[ignore = "slow"]
fn slow_webhooks_on_nodes_bindings_deletions_and_evictions_refuse_as_forecast() {
    let _turn = take_turn();
    let nodes = ["a", "frozen", "survivor"].map(|name| SimulatedNode::new(name).zone(name));
    let lab = &nodes.into_iter().fold(setup::builder(), |builder, node| builder.node(node)).start();
    // A simulated Pod starts so fast that the webhook could be back within Kubernetes' five quick tries.
    let on_deletions =
        guard("on-deletions", &["undeleted"]).tolerates(&[unreachable_for(SHORT_TOLERATION + TOLERANCE / 2)]);
    let on_bindings = guard("on-bindings", &["on-bindings", "unbound"]);
    let on_nodes = guard("on-nodes", &["on-nodes"]);
    let on_evictions = guard("on-evictions", &["undrained"]);
    let on_labelled = guard("on-labelled", &["drained"]);
    lab.steer_to("a", || {
        deploy(lab, &[&on_deletions, &app("undeleted"), &on_bindings, &app("unbound"), &app("free")], 1)
    });
    lab.steer_to("frozen", || deploy(lab, &[&on_nodes, &on_evictions, &on_labelled], 1));
    lab.steer_to("survivor", || deploy(lab, &[&app("undrained"), &app("drained")], 1));
    // The webhook refuses the NoSchedule taint too, so the scheduler would send the Pods of `a` to `frozen`.
    lab.kubectl("cordon frozen").ok();

    let dead = DeadNodes::default();
    let selecting = |mut settings: Value, labels: Value| {
        settings["objectSelector"] = json!({"matchLabels": labels});
        settings
    };
    for (shape, settings) in [
        (&on_deletions, rule("DELETE", "", "pods")),
        (&on_bindings, rule("CREATE", "", "pods/binding")),
        (&on_nodes, selecting(rule("UPDATE", "", "nodes"), json!({"kubernetes.io/hostname": "frozen"}))),
        (&on_evictions, rule("CREATE", "", "pods/eviction")),
        (&on_labelled, selecting(rule("CREATE", "", "pods/eviction"), json!({"app": APP}))),
    ] {
        register_with(lab, shape, &settings, dead.clone());
    }
    let held_up = [
        ("undeleted", "stuck"),
        ("on-bindings", "stranded"),
        ("unbound", "stranded"),
        ("on-nodes", "stranded"),
        ("on-evictions", "stranded"),
        ("on-labelled", "stranded"),
    ];
    let forecast = [&held_up[..], &[("on-deletions", "recovers"), ("free", "recovers")]].concat();
    assert_says(lab, "what-if a frozen", &forecast);
    let drain = lab.run(OUTLIVE, "what-if survivor --drain", &lab.kubeconfig());

    cut_power(lab, &dead, &["a", "frozen"]);
    thread::sleep(Duration::from_secs(BACK_BY));
    await_on_the_survivor(lab, &["on-deletions", "free"]);
    // Kubernetes gets time to repeat the eviction that was refused.
    thread::sleep(Duration::from_secs(TOLERANCE / 2));
    for (namespace, _) in held_up {
        assert!(!runs_on_the_survivor(lab, namespace), "{namespace} is back");
    }
    assert_says(lab, "why", &forecast);
    assert!(!is_evicting(&lab.get("node frozen")));
    let release = lab.kubectl(&format!("taint node frozen {RELEASE}")).failed();
    assert!(release.stderr.contains("on-nodes.outage.example"), "{release}");
    // An Eviction has none of its Pod's labels, so an object selector keeps the second webhook from being asked.
    assert_eq!([evict(lab, "undrained"), evict(lab, "drained")], [500, 201]);

    lab.kubectl(&format!("taint node a {RELEASE}")).ok();
    bypass(lab, "on-bindings");
    bypass(lab, "on-nodes");
    await_on_the_survivor(lab, &held_up.map(|(namespace, _)| namespace));
    assert!(drain.stdout.contains("on-evictions.outage.example"), "{drain}");
}

#[test]
#[ignore = "it waits for a leader election and for two grace periods"]
fn slow_a_webhook_on_leases_stops_the_controller_manager() {
    let _turn = take_turn();
    let lab = &setup::builder().standbys().nodes(&["a", "survivor"]).start();
    // The controller manager gives up its lead after 10 s, which must be well before the first eviction.
    let patient = |shape: Shape| shape.tolerates(&[unreachable_for(SHORT_TOLERATION + TOLERANCE)]);
    let on_leases = patient(guard("on-leases", &["kube-system"]));
    lab.steer_to("a", || deploy(lab, &[&on_leases, &patient(app("web"))], 1));
    let dead = DeadNodes::default();
    register_with(lab, &on_leases, &rule("UPDATE", "coordination.k8s.io", "leases"), dead.clone());
    assert_says(lab, "what-if a", &[("on-leases", "stranded"), ("web", "stranded")]);

    cut_power(lab, &dead, &["a"]);
    thread::sleep(Duration::from_secs(BACK_BY + TOLERANCE));
    let has_moved =
        |pod: &Value| pod["spec"]["nodeName"] != "a" || pod["metadata"]["deletionTimestamp"].is_string();
    assert!(!lab.pods().iter().any(has_moved), "a Pod was evicted");

    bypass(lab, "on-leases");
    await_on_the_survivor(lab, &["on-leases", "web"]);
}
