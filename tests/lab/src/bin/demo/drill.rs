//! In these scenes a node dies twice: first with `why` and `release`, and then in `outlive drill`, under the fencer.

use outlive_lab::{PATIENCE, eventually, fence_config, has_taint};

use crate::site::{self, NODES, PLANT, VICTIM};
use crate::stage::{Scene, Stage};

pub const SCENES: &[Scene] = &[
    Scene { title: "Three workloads run on one node", play: workloads },
    Scene { title: "The node dies, and why says what is stuck", play: death },
    Scene { title: "release frees it", play: release },
    Scene { title: "With the fencer, nobody has to wake up", play: fencer },
    Scene { title: "drill proves that", play: drill },
];

const APPS: [&str; 3] = ["web", "db", "queue"];

fn workloads(stage: &Stage) {
    stage
        .say("The namespace plant is enforced. db and queue, a StatefulSet, each have a ReadWriteOnce disk.");
    stage.lab.namespace(PLANT, &[("outlive.dev/mode", "enforce")]);
    site::deploy(&stage.lab, &["outage.yaml"], &APPS);
    show_pods(stage);
}

fn death(stage: &Stage) {
    stage.say(&format!("{VICTIM} loses power. Kubernetes notices that after about 50 s."));
    stage.plug(VICTIM).set(false);
    eventually("the node is unreachable", 2 * PATIENCE, || {
        is_tainted(stage, "node.kubernetes.io/unreachable")
    });
    let answer = stage.outlive("why");
    assert!(answer.stdout.contains(&format!("outlive release {VICTIM}")), "expected the way out in {answer}");
}

fn release(stage: &Stage) {
    stage.say("Without the fencer, only a person can know that the machine is really off.");
    stage.outlive(&format!("release {VICTIM} --powered-off --yes")).ok();
    eventually("every workload is ready", PATIENCE, || site::ready_elsewhere(&stage.lab).len() == APPS.len());
}

fn fencer(stage: &Stage) {
    let lab = &stage.lab;
    stage.say(&format!("{VICTIM} is repaired, and the workloads are put back on it."));
    stage.plug(VICTIM).set(true);
    lab.kubectl(&format!("wait node {VICTIM} --for condition=Ready")).ok();
    stage.outlive(&format!("release {VICTIM} --undo")).ok();
    lab.steer_to(VICTIM, || {
        lab.kubectl(&format!("delete pods --all -n {PLANT}")).ok();
        site::await_on_the_victim(lab, &APPS);
    });

    stage.say(
        "Two replicas of the fencer get each node's smart plug. To save time, returnAfter is 5 s, not 60.",
    );
    let plugs = NODES.map(|node| (node, stage.plug(node)));
    lab.install_fencer(&fence_config("mode: enforce\nreturnAfter: 5", &plugs));
    for _ in 0..2 {
        stage.keep_running(lab.fencer(&stage.outlive, "").process);
    }
    eventually("every node can be fenced", PATIENCE, || {
        lab.run(&stage.outlive, "fence status", &lab.kubeconfig()).success()
    });
    stage.outlive("fence status").ok();
}

fn drill(stage: &Stage) {
    stage.say("The fencer cuts the power with no drain, releases the node, and switches it on again.");
    let status = stage.follow_outlive(&format!("drill {VICTIM} --yes"));
    assert!(status.success(), "the drill ended with {status}");

    assert_eq!(stage.plug(VICTIM).commands(), [false, true], "the commands that the plug got");
    assert_eq!(site::ready_elsewhere(&stage.lab).len(), APPS.len(), "the workloads that moved");
    assert!(!is_tainted(stage, "node.kubernetes.io/out-of-service"), "{VICTIM} is still released");
    show_pods(stage);
}

fn is_tainted(stage: &Stage, key: &str) -> bool {
    let node = stage.lab.api().get(&format!("/api/v1/nodes/{VICTIM}")).and_then(|reply| reply.json());
    has_taint(&node.expect("the node can be read"), key)
}

fn show_pods(stage: &Stage) {
    let columns = "POD:.metadata.name,PHASE:.status.phase,NODE:.spec.nodeName";
    stage.kubectl(&format!("get pods -n {PLANT} -o custom-columns={columns}")).ok();
}
