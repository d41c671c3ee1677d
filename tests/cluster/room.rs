//! The webhook, `scan` and `doctor` give the same figure for the room to fail over.

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{AdmissionOutput, OUTLIVE, TestCluster, words};
use crate::objects::{WithField, deployment};

const RULE: &str = "no-failover-capacity";
const GIB: i64 = 1 << 30;

fn web(replicas: u32) -> Value {
    let container = json!({"name": "app", "image": "app:1", "resources": {"requests": {"memory": "3Gi"}}});
    deployment("web").with("spec/replicas", replicas).with("spec/template/spec/containers", [container])
}

/// Each of the two nodes has 8 GiB. Two Pods of 3 GiB leave 2 GiB on one node, so a third and a fourth do not fit.
#[test]
fn the_webhook_scan_and_doctor_give_the_same_figure() {
    let cluster = TestCluster::on(Lab::builder().controllers().nodes(&["srv-1", "srv-2"]).start(), "");
    let (lab, shop) = (&cluster.lab, cluster.namespace("enforce"));
    let run = |args: &str| lab.run(OUTLIVE, args, &lab.kubeconfig());
    let wait_for_pods = |count| {
        eventually("only these Pods run", PATIENCE, || {
            let pods = lab.pods();
            pods.len() == count && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
        })
    };
    // The Pods of the webhook and of its certificate Job would take a part of the room.
    lab.kubectl("delete deployments,jobs --all -n outlive-system").ok();
    shop.apply(&web(2)).ok();
    wait_for_pods(2);
    let room = run("scan -A -o json").json()["room"].clone();
    assert_eq!([&room["left"][1]["amount"], &room["shortfall"]], [&json!(2 * GIB), &Value::Null]);
    let sentence = room["text"].as_str().unwrap();
    for command in ["scan -A", "scan -A -o github", "scan -A -o sarif", "doctor"] {
        assert!(words(&run(command).stdout).contains(sentence), "{command}: {sentence}");
    }

    let grow = || shop.send("apply --dry-run=server", &web(4));
    eventually("the webhook warns", PATIENCE, || grow().rules().contains(RULE));
    let warning = grow().assert_warned(RULE);
    shop.apply(&web(4)).ok();
    wait_for_pods(4);
    let figure = "died, 6 GiB of memory requests would fit nowhere";
    assert!(warning.contains(figure), "{warning}");
    for command in ["scan -A", "scan -A -o github", "scan -A -o sarif", "doctor"] {
        let output = run(command);
        assert_eq!(words(&output.stdout).matches(figure).count(), 1, "{output}");
    }
    assert_eq!(run("scan -A").status, Some(1));
    let scan = run("scan -A -o json --fail-on deny").json();
    let found: Vec<_> =
        scan["findings"].as_array().unwrap().iter().filter(|each| each["rule"] == RULE).collect();
    assert!(found.len() == 1 && found[0]["level"] == "warn" && found[0]["kind"] == "Node", "{found:?}");
    assert_eq!(scan["room"]["shortfall"]["amount"], 6 * GIB);
    let verdict: Value = serde_json::from_str(&run("doctor -o json").stdout).unwrap();
    assert_eq!(verdict["room"], scan["room"]);

    assert!(shop.outlive("scan").ok().stdout.contains("not checked, because that needs all namespaces"));
    lab.kubectl("create serviceaccount few").ok();
    lab.kubectl("create clusterrole few --verb list --resource pods").ok();
    lab.kubectl("create clusterrolebinding few --clusterrole few --serviceaccount default:few").ok();
    eventually("a user who may not list Nodes is told so", PATIENCE, || {
        let output = lab.run(OUTLIVE, "scan -A", &lab.kubeconfig_for("default", "few"));
        output.stdout.contains("The room to fail over was not checked")
    });

    cluster.apply_policy("default", &format!("rules: {{{RULE}: deny}}")).ok();
    assert_eq!(run("scan -A --fail-on deny").status, Some(1));
    cluster.apply_policy("default", &format!("rules: {{{RULE}: ignore}}")).ok();
    assert!(!run("scan -A").ok().stdout.contains("nowhere") && !run("doctor").stdout.contains("nowhere"));
}
