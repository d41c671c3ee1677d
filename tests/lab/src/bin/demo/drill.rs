//! In these scenes a node dies. They show the forecast, the outage, `why` and `release`, and then the fencer.

use std::time::{Duration, Instant};

use outlive_lab::{Lab, PATIENCE, eventually, fence_config};

use crate::site::{self, NODES, PLANT, VICTIM};
use crate::stage::{Scene, Stage};

pub const SCENES: &[Scene] = &[
    Scene { title: "Three workloads run on one node", play: workloads },
    Scene { title: "what-if says what its death would cost", play: forecast },
    Scene { title: "The node dies", play: death },
    Scene { title: "why says what is stuck, and on what", play: why },
    Scene { title: "release frees it", play: release },
    Scene { title: "With the fencer, nobody has to wake up", play: unattended },
];

const APPS: [&str; 3] = ["web", "db", "queue"];
const TIMERS: &str = "--grace-period 10 --monitor-period 1";

pub fn lab() -> Lab {
    site::cluster().node_monitor(Duration::from_secs(1), Duration::from_secs(10)).start()
}

fn workloads(stage: &Stage) {
    stage
        .say("The namespace plant is enforced. db and queue, a StatefulSet, each have a ReadWriteOnce disk.");
    stage.lab.namespace(PLANT, &[("outlive.dev/mode", "enforce")]);
    site::deploy(&stage.lab, &["outage.yaml"], &APPS);
    show_pods(stage);
}

fn forecast(stage: &Stage) {
    stage.say("To save time this cluster notices a silent node after 10 s, not 50, and the flags say so.");
    let forecast = stage.outlive(&format!("what-if {VICTIM} {TIMERS}"));
    assert_eq!(forecast.status, Some(1), "expected stuck workloads from {forecast}");
}

fn death(stage: &Stage) {
    stage.say(&format!("{VICTIM} loses power. Waiting for the evictions, about 70 s."));
    stage.lab.silence(VICTIM);
    let silenced = Instant::now();
    eventually("web is replaced", 2 * PATIENCE, || !site::ready_elsewhere(&stage.lab).is_empty());
    stage.say(&format!("web is ready elsewhere after {} s.", silenced.elapsed().as_secs()));
    eventually("every Pod of the node is evicted", 2 * PATIENCE, || {
        let pods = stage.lab.pods();
        let mut dead = pods.iter().filter(|pod| pod["spec"]["nodeName"] == VICTIM);
        dead.all(|pod| pod["metadata"]["deletionTimestamp"].is_string())
    });
    stage.say("db and queue have been evicted too, and that is as far as Kubernetes gets.");
    show_pods(stage);
    assert_eq!(site::ready_elsewhere(&stage.lab), ["web"], "the workloads that moved");
}

fn why(stage: &Stage) {
    let answer = stage.outlive(&format!("why {TIMERS}"));
    assert!(answer.stdout.contains(&format!("outlive release {VICTIM}")), "expected the way out in {answer}");
}

fn release(stage: &Stage) {
    stage.say("Only a person can know that the machine is really off.");
    let released = Instant::now();
    stage.outlive(&format!("release {VICTIM} --powered-off --yes")).ok();
    eventually("every workload is ready", PATIENCE, || site::ready_elsewhere(&stage.lab).len() == APPS.len());
    stage.say(&format!("Everything is ready again {} s after the command.", released.elapsed().as_secs()));
    show_pods(stage);
}

fn unattended(stage: &Stage) {
    let lab = &stage.lab;
    stage.say(&format!("{VICTIM} is repaired, and the workloads are put back on it."));
    lab.revive(VICTIM);
    lab.kubectl(&format!("wait node {VICTIM} --for condition=Ready")).ok();
    stage.outlive(&format!("release {VICTIM} --undo")).ok();
    lab.steer_to(VICTIM, || {
        lab.kubectl(&format!("delete pods --all -n {PLANT}")).ok();
        site::await_on_the_victim(lab, &APPS);
    });

    stage.say("Each node gets a smart plug with a meter, and two replicas of the fencer run at their default timers.");
    let plugs = NODES.map(|node| lab.plug(node));
    lab.install_fencer(&fence_config("mode: enforce", &Vec::from_iter(NODES.into_iter().zip(&plugs))));
    for _ in 0..2 {
        stage.keep_running(lab.fencer(&stage.outlive, "").process);
    }
    eventually("every node can be fenced", PATIENCE, || {
        lab.run(&stage.outlive, "fence status", &lab.kubeconfig()).success()
    });
    stage.outlive("fence status").ok();
    stage.outlive(&format!("what-if {VICTIM} {TIMERS}")).ok();

    stage.say(&format!("The power supply of {VICTIM} dies, and its plug stays on. Nobody does anything."));
    lab.silence(VICTIM);
    plugs[0].set_watts(0.0);
    let cut = Instant::now();
    eventually("every workload is ready", 2 * PATIENCE, || site::ready_elsewhere(lab).len() == APPS.len());
    stage.say(&format!("Everything is ready elsewhere after {} s.", cut.elapsed().as_secs()));
    show_pods(stage);
    stage.kubectl("get events --field-selector source=outlive-fence -o custom-columns=MESSAGE:.message").ok();
    stage.keep_running(plugs);
}

fn show_pods(stage: &Stage) {
    let columns =
        "POD:.metadata.name,PHASE:.status.phase,NODE:.spec.nodeName,EVICTED:.metadata.deletionTimestamp";
    stage.kubectl(&format!("get pods -n {PLANT} -o custom-columns={columns}")).ok();
}
