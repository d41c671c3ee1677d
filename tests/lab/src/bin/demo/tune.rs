//! In these scenes a cluster that is older than outlive is tuned, and loses a node at Kubernetes' default timers.

use std::time::{Duration, Instant};

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::Value;

use crate::site::{self, PLANT, VICTIM};
use crate::stage::{Scene, Stage};

pub const SCENES: &[Scene] = &[
    Scene { title: "Every Pod is older than outlive", play: before },
    Scene { title: "One label and one tune", play: tune },
    Scene { title: "The node dies", play: death },
];

const APPS: [&str; 3] = ["coredns", "traefik", "web"];
const TARGET: Duration = Duration::from_secs(90);

pub fn lab() -> Lab {
    let lab = site::cluster().start();
    lab.namespace(PLANT, &[]);
    lab.steer_to(VICTIM, || {
        lab.kubectl("apply -f tests/lab/demo/platform.yaml").ok();
        site::await_on_the_victim(&lab, &APPS);
    });
    lab
}

fn before(stage: &Stage) {
    stage.say(&format!("DNS, the ingress controller and the shop all run on {VICTIM}."));
    assert!(stage.outlive(&format!("what-if {VICTIM}")).stdout.contains("for up to about 355 s"));
}

fn tune(stage: &Stage) {
    let identities = || -> Vec<Value> {
        let pods = stage.lab.pods().into_iter().filter(|pod| pod["metadata"]["labels"]["app"].is_string());
        pods.map(|mut pod| pod["metadata"]["uid"].take()).collect()
    };
    let before = identities();
    stage.kubectl(&format!("label namespace {PLANT} kube-system outlive.dev/mode=enforce")).ok();
    stage.outlive("tune -A").ok();
    assert!(stage.outlive(&format!("what-if {VICTIM}")).stdout.contains("for up to about 85 s"));
    assert_eq!(identities(), before, "the Pods");
}

fn death(stage: &Stage) {
    stage.say(&format!("{VICTIM} loses power. The timers are Kubernetes' own, so this takes 85 s."));
    stage.lab.silence(VICTIM);
    let silenced = Instant::now();
    eventually("all is back", 3 * PATIENCE, || site::ready_elsewhere(&stage.lab).len() == APPS.len());
    let took = silenced.elapsed();
    stage.say(&format!("DNS, ingress and the shop are Ready elsewhere after {} s.", took.as_secs()));
    assert!(took <= TARGET, "that is over {TARGET:?}");
}
