//! In this scene a bare Pod becomes a Deployment.

use outlive_lab::{NAMESPACE, PATIENCE, eventually};

use crate::stage::{Scene, Stage};

pub const SCENES: &[Scene] =
    &[Scene { title: "With the add-on, a bare Pod becomes a Deployment", play: rewrite }];

const APPLY: &str = "apply -n plant -f tests/lab/demo/sensor.yaml";

fn rewrite(stage: &Stage) {
    let lab = &stage.lab;
    stage.say("The namespace plant is enforced, under the policy in policies/rewrite.yaml.");
    lab.kubectl("apply -f manifests/rewrite.yaml -f policies/rewrite.yaml").ok();
    lab.namespace("plant", &[("outlive.dev/mode", "enforce"), ("outlive.dev/policy", "rewrite")]);
    stage.keep_running(lab.spawn(
        &stage.outlive,
        "rewriter",
        &lab.kubeconfig_for(NAMESPACE, "outlive-rewriter"),
    ));
    eventually("the add-on is noticed", PATIENCE, || {
        lab.kubectl(&format!("{APPLY} --dry-run=server")).success()
    });
    stage.kubectl(APPLY).ok();
    eventually("the Deployment's Pod has taken the bare Pod's place", PATIENCE, || {
        lab.kubectl("get pods -n plant -o jsonpath={.items[*].status.phase}").stdout == "Running"
    });
    stage.kubectl("get deployments,pods -n plant").ok();
}
