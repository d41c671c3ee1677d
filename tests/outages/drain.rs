//! Compares `what-if --drain` with `kubectl drain`.

use std::thread;

use outlive_lab::{CommandOutput, Lab};
use serde_json::{Value, json};

use crate::objects::{APP, Shape, core};
use crate::outage::OUTLIVE;
use crate::several_pods::{deploy, quick, serving};

const DRAIN: &str = "drain a --ignore-daemonsets";

/// Returns a Deployment with a PodDisruptionBudget that requires one Pod. With several replicas it also has a Service.
fn guarded(name: &'static str, replicas: usize) -> Shape {
    let metadata = json!({"name": APP, "namespace": name});
    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata,
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": APP}}},
    });
    let service = core("Service", metadata, json!({"selector": {"app": APP}, "ports": [{"port": 80}]}));
    let shape = quick(name, "Deployment").spec("replicas", replicas).with(budget);
    if replicas > 1 { shape.with(service) } else { shape }
}

/// Returns a Job of two Pods, with a PodDisruptionBudget that needs the scale which a Job does not have.
fn without_scale(name: &'static str) -> Shape {
    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": APP, "namespace": name},
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": APP}}},
    });
    quick(name, "Job").spec("parallelism", 2).with(budget)
}

/// Asks until the budgets' status has caught up, and `what-if` names just these obstacles, each by its namespace.
#[track_caller]
fn await_obstacles(lab: &Lab, flags: &str, expected: &[(&str, &str)]) {
    outlive_lab::eventually(&format!("the obstacles are {expected:?}"), outlive_lab::PATIENCE, || {
        let output = lab.run(OUTLIVE, &format!("what-if a --drain -o json {flags}"), &lab.kubeconfig());
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        let found = report["drain"]["obstacles"].as_array().unwrap();
        let is = |(each, (code, namespace)): (&Value, &(&str, &str))| {
            each["code"] == *code && each["message"].as_str().unwrap().contains(&format!("{namespace}/{APP}"))
        };
        let is_right = found.len() == expected.len() && found.iter().zip(expected).all(is);
        if is_right && output.success() == expected.is_empty() { Ok(()) } else { Err(output) }
    });
}

#[track_caller]
fn assert_refused(output: CommandOutput, words: &[&str]) {
    let output = output.failed();
    assert!(words.iter().all(|each| output.stderr.contains(each)), "{output}");
}

pub fn run() {
    let lab = &Lab::builder().nodes(&["a", "b"]).start();
    let scratch = quick("scratch", "Deployment").mounts("emptyDir", json!({}));
    lab.steer_to("a", || {
        deploy(
            lab,
            &[&guarded("blocked", 1), &quick("bare", "Pod"), &scratch, &quick("set", "StatefulSet")],
            1,
        );
        deploy(lab, &[&guarded("guarded", 2)], 2);
    });

    await_obstacles(lab, "", &[("blocks", "blocked"), ("loses", "bare"), ("loses-empty-dir", "scratch")]);
    assert_refused(
        lab.kubectl(DRAIN),
        &["declare no controller", "bare/app", "local storage", "scratch/app"],
    );
    lab.kubectl(&format!("delete pod {APP} -n bare")).ok();

    await_obstacles(lab, "--delete-emptydir-data", &[("blocks", "blocked")]);
    let pod = serving(lab, "blocked").remove(0);
    lab.kubectl(&format!("label pod {} -n blocked first=true", pod["metadata"]["name"].as_str().unwrap()))
        .ok();
    assert_refused(
        lab.kubectl(&format!("{DRAIN} --pod-selector first --timeout 6s")),
        &["disruption budget"],
    );

    let advice = json!({"spec": {"minAvailable": null, "maxUnavailable": 1}});
    lab.kubectl(&format!("patch pdb {APP} -n blocked --type merge -p '{advice}'")).ok();
    await_obstacles(lab, "--delete-emptydir-data", &[]);
    thread::scope(|scope| {
        let drain = scope.spawn(|| lab.kubectl(&format!("{DRAIN} --delete-emptydir-data --timeout 60s")));
        while !drain.is_finished() {
            assert!(!serving(lab, "guarded").is_empty(), "its Service went down");
            thread::sleep(std::time::Duration::from_millis(100));
        }
        drain.join().unwrap().ok();
    });
    a_budget_without_scale_blocks(lab);
}

fn a_budget_without_scale_blocks(lab: &Lab) {
    lab.kubectl("uncordon a").ok();
    lab.steer_to("a", || deploy(lab, &[&without_scale("export")], 2));
    outlive_lab::eventually("the budget fails to sync", outlive_lab::PATIENCE, || {
        lab.get(&format!("pdb {APP} -n export"))["status"]["conditions"][0]["reason"] == "SyncFailed"
    });
    await_obstacles(lab, "", &[("blocks", "export")]);
    assert_refused(lab.kubectl(&format!("{DRAIN} --timeout 6s")), &["disruption budget"]);

    let advice = json!({"spec": {"minAvailable": 1, "maxUnavailable": null}});
    lab.kubectl(&format!("patch pdb {APP} -n export --type merge -p '{advice}'")).ok();
    await_obstacles(lab, "", &[]);
    lab.kubectl(&format!("{DRAIN} --timeout 60s")).ok();
}
