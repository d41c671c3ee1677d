//! Tests `outlive.dev/on-node-loss` under the real controllers.

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{AdmissionOutput, MODE, OUTLIVE, TestCluster};
use crate::objects::{WithField, pod, seconds, workload};
use crate::tune::{pod_of, tune};

const CHOICE: &str = "outlive.dev/on-node-loss";

/// Builds a workload that writes to a hostPath, with the choice on its own metadata only.
fn with_data(kind: &str, name: &str, choice: Option<&str>) -> Value {
    let container =
        json!({"name": "app", "image": "app:1", "volumeMounts": [{"name": "v", "mountPath": "/v"}]});
    workload(kind, name)
        .with("metadata/annotations", choice.map(|choice| json!({CHOICE: choice})))
        .with("spec/template/spec/volumes", json!([{"name": "v", "hostPath": {"path": "/srv"}}]))
        .with("spec/template/spec/containers", [container])
}

#[test]
fn the_webhook_tune_scan_and_the_forecast_follow_the_nearest_choice() {
    let cluster = TestCluster::on(Lab::builder().nodes(&["a", "b"]).start(), "");
    let lab = &cluster.lab;
    lab.namespace("shop", &[(MODE, "enforce")]);
    let apply = |object: Value| lab.apply("shop", &object.to_string());
    let annotate = |what: &str| lab.kubectl(&format!("-n shop annotate --overwrite {what}"));
    let outlive = |args: &str| lab.run(OUTLIVE, args, &lab.kubeconfig());
    let unreachable = |app: &str| seconds(&pod_of(lab, app))[1];
    let lookups = || cluster.webhook.metrics().sum("outlive_lookups_total", &[("resource", "replicasets")]);

    lab.steer_to("a", || {
        apply(with_data("Deployment", "cache", Some("move"))).assert_silent();
        apply(with_data("Deployment", "plain", None)).assert_silent();
        apply(with_data("Deployment", "zigbee", Some("accept"))).assert_silent();
        let warnings = apply(with_data("Deployment", "typo", Some("mvoe"))).ok().warnings();
        assert!(warnings.len() == 1 && warnings[0].contains("unknown value \"mvoe\""), "{warnings:?}");
        assert_eq!(["cache", "plain", "zigbee", "typo"].map(unreachable), [30, 300, 300, 300]);
        assert_eq!(lookups(), 0.0);
        apply(with_data("ReplicaSet", "set", Some("move"))).assert_silent();
        assert_eq!((unreachable("set"), lookups()), (30, 1.0));
    });

    let scan = outlive("scan -n shop -o json").ok().json();
    let names = |list: &str| -> Vec<_> {
        let rows = scan[list].as_array().unwrap().iter().filter(|row| row["rule"] == "host-path");
        rows.map(|row| row["name"].as_str().unwrap()).collect()
    };
    assert_eq!((names("findings"), names("exemptions")), (vec!["plain", "typo"], vec!["zigbee"]));
    assert!(scan.to_string().contains("Deployment/typo in shop: outlive.dev/on-node-loss has the unknown"));

    let what_if = outlive("what-if a -o json");
    assert!(what_if.stderr.contains("mvoe"), "{what_if}");
    assert_eq!(what_if.status, Some(1), "{what_if}");
    let forecast: Value = serde_json::from_str(&what_if.stdout).unwrap();
    let outcome = |name: &str| {
        let row = forecast["workloads"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
        (row["outcome"].as_str().unwrap(), row["accepted"] == true)
    };
    assert_eq!(
        ["cache", "plain", "zigbee"].map(outcome),
        [("recovers", false), ("unknown", false), ("unknown", true)]
    );

    let warnings = annotate(&format!("namespace shop {CHOICE}=yes")).ok().warnings();
    assert!(warnings.len() == 1 && warnings[0].contains("unknown value \"yes\""), "{warnings:?}");
    assert!(outlive("scan -n shop").stdout.contains("namespace shop: outlive.dev/on-node-loss"));

    // The ReplicaSet keeps its copy of the annotation, which must not count.
    annotate(&format!("deployment cache {CHOICE}-")).ok();
    annotate(&format!("namespace shop {CHOICE}=accept")).ok();
    assert!(tune(lab, "-n shop").contains(&"cache restored uses-its-node".into()));
    eventually("an accepted bare Pod is admitted", PATIENCE, || apply(pod("sensor")).success());
    let left = outlive("scan -n shop -o json").json()["findings"].take();
    let names: Vec<_> = left.as_array().unwrap().iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["set"], "only the workload with its own `move` is not accepted");
    lab.kubectl("-n shop delete pod sensor --wait=false").ok();

    annotate(&format!("namespace shop {CHOICE}=move")).ok();
    assert!(outlive("scan -n shop").stdout.contains("Deployment/plain in shop has 1 running Pod"));
    tune(lab, "-n shop");
    assert_eq!(["cache", "plain", "zigbee", "typo"].map(unreachable), [30, 30, 300, 30]);
    apply(with_data("Deployment", "later", None)).assert_silent();
    apply(with_data("Deployment", "stick", Some("accept"))).assert_silent();
    assert_eq!(["later", "stick"].map(unreachable), [30, 300]);
}
