//! In these scenes the webhook denies, tunes, warns and audits.

use outlive_lab::{PATIENCE, eventually};

use crate::stage::{Scene, Stage};

pub const SCENES: &[Scene] = &[
    Scene { title: "Without outlive, a Pod waits 300 s on a dead node", play: plain_kubernetes },
    Scene { title: "With outlive, it waits 30 s", play: tuned_tolerations },
    Scene { title: "A bare Pod is denied", play: bare_pod },
    Scene { title: "A ReadWriteOnce volume under Recreate draws a warning", play: single_node_volume },
    Scene { title: "Audit mode changes nothing, and records all of it", play: audit },
];

const DATABASE: &str = "tests/lab/demo/database.yaml";

fn plain_kubernetes(stage: &Stage) {
    stage.lab.namespace("shop", &[]);
    stage.say("The namespace shop has not opted in yet.");
    deploy_and_show_tolerations(stage, "shop", "before", "300,300");
}

fn tuned_tolerations(stage: &Stage) {
    stage.say("One label opts it in.");
    stage.kubectl("label namespace shop outlive.dev/mode=enforce").ok();
    eventually("the label takes effect", PATIENCE, || {
        !stage.lab.kubectl("run probe -n shop --image app:1 --dry-run=server").success()
    });
    deploy_and_show_tolerations(stage, "shop", "after", "30,30");
}

fn bare_pod(stage: &Stage) {
    stage.say("Nothing would recreate this Pod when its node dies.");
    let denial = stage.kubectl("run sensor -n shop --image sensor:1").failed();
    assert!(denial.stderr.contains("bare-pod: "), "expected outlive's denial from {denial}");
}

fn single_node_volume(stage: &Stage) {
    stage.say("The disk would stay attached to the dead node, and the new Pod would wait for it.");
    let applied = stage.kubectl(&format!("apply -n shop -f {DATABASE}"));
    assert!(applied.ok().stderr.contains("rwo-recreate: "), "expected a warning from {applied}");
}

fn audit(stage: &Stage) {
    stage.lab.namespace("trial", &[("outlive.dev/mode", "audit")]);
    stage.say("The same again in trial, which is labelled outlive.dev/mode=audit.");
    deploy_and_show_tolerations(stage, "trial", "web", "300,300");
    for args in ["run sensor -n trial --image sensor:1", &format!("apply -n trial -f {DATABASE}")] {
        let output = stage.kubectl(args);
        assert!(output.ok().stderr.is_empty(), "expected silence from {output}");
    }

    stage.say("What enforce would have done is in Events, as well as the audit log, logs and metrics.");
    let events = "get events -n trial --field-selector source=outlive -o custom-columns=MESSAGE:.message";
    eventually("the Events are written", PATIENCE, || {
        let listed = stage.lab.kubectl(events).stdout;
        ["slow-eviction", "bare-pod", "rwo-recreate"].iter().all(|rule| listed.contains(rule))
    });
    stage.kubectl(events).ok();
}

fn deploy_and_show_tolerations(stage: &Stage, namespace: &str, name: &str, expected: &str) {
    stage.kubectl(&format!("create deployment {name} -n {namespace} --image web:1")).ok();
    stage.lab.kubectl(&format!("rollout status deployment {name} -n {namespace} --timeout 60s")).ok();
    let columns = "POD:.metadata.name,SECONDS:..tolerationSeconds";
    let pods = stage.kubectl(&format!("get pods -n {namespace} -l app={name} -o custom-columns={columns}"));
    assert_eq!(pods.ok().stdout.split_whitespace().last(), Some(expected), "the Pod's tolerations");
}
