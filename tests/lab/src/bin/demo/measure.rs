//! Times a node's death at Kubernetes' default timers, without outlive and with it.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually, workspace_binary};

use crate::measure_fence;
use crate::site::{self, PLANT, VICTIM};

/// This lasts past the eviction at about 350 s and the 6-minute forced detach that may follow it.
const WATCH: Duration = Duration::from_secs(780);
const RELEASE_AT: Duration = Duration::from_secs(120);

const WORKLOADS: [(&str, &str); 5] = [
    ("web", "Stateless Deployment"),
    ("sensor", "Bare Pod"),
    ("db", "Deployment, RWO, Recreate"),
    ("queue", "StatefulSet, RWO"),
    ("cache", "Deployment, RWO, grace period 0"),
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Side {
    Both,
    Plain,
    Outlive,
    Fence,
}

/// Each app was ready elsewhere this long after the node stopped.
type Times = BTreeMap<String, Duration>;

/// Each side has a cluster of its own, so that neither waits for the other's taint.
pub fn run(side: Side) {
    if side == Side::Fence {
        return measure_fence::run();
    }
    println!("Silencing a node at default timers. The plain side is watched for {} s.", WATCH.as_secs());
    thread::scope(|scope| {
        if side != Side::Outlive {
            scope.spawn(plain);
        }
        if side != Side::Plain {
            scope.spawn(with_outlive);
        }
    });
}

fn plain() {
    let lab = site::cluster().start();
    lab.namespace(PLANT, &[]);
    deploy(&lab);
    let dump = lab.folder().join("before.yaml");
    std::fs::write(&dump, lab.dump()).expect("the lab's folder is writable");
    lab.silence(VICTIM);
    print("Plain Kubernetes", &watch(&lab, Instant::now()));

    let args = format!("what-if {VICTIM} --from '{}'", dump.display());
    let forecast = lab.run(workspace_binary("outlive"), &args, &lab.kubeconfig());
    println!("\nThe forecast, from a dump taken beforehand:\n{}{}", forecast.stdout, forecast.stderr);
}

fn with_outlive() {
    let outlive = workspace_binary("outlive");
    let lab = site::cluster().start();
    let _webhook = lab.install(&outlive);
    lab.kubectl("apply -f manifests/rewrite.yaml -f policies/rewrite.yaml").ok();
    lab.namespace(PLANT, &[("outlive.dev/mode", "enforce"), ("outlive.dev/policy", "rewrite")]);
    let _rewriter = lab.spawn(&outlive, "rewriter", &lab.kubeconfig_for(NAMESPACE, "outlive-rewriter"));
    eventually("the add-on is noticed", PATIENCE, || {
        lab.kubectl(&format!("apply -n {PLANT} -f tests/lab/demo/sensor.yaml --dry-run=server")).success()
    });
    deploy(&lab);
    lab.silence(VICTIM);
    let silenced = Instant::now();
    let times = thread::scope(|scope| {
        let watcher = scope.spawn(|| watch(&lab, silenced));
        thread::sleep(RELEASE_AT);
        lab.run(&outlive, &format!("release {VICTIM} --powered-off --yes"), &lab.kubeconfig()).ok();
        watcher.join().expect("the watch ends")
    });
    print(&format!("With outlive, released at {} s", RELEASE_AT.as_secs()), &times);
}

fn deploy(lab: &Lab) {
    site::deploy(lab, &["outage.yaml", "sensor.yaml", "no-grace.yaml"], &WORKLOADS.map(|(app, _)| app));
}

fn watch(lab: &Lab, silenced: Instant) -> Times {
    let mut times = Times::new();
    while times.len() < WORKLOADS.len() && silenced.elapsed() < WATCH {
        for app in site::ready_elsewhere(lab) {
            times.entry(app).or_insert_with(|| silenced.elapsed());
        }
        thread::sleep(Duration::from_millis(500));
    }
    times
}

fn print(title: &str, times: &Times) {
    let rows = WORKLOADS.map(|(app, shape)| match times.get(app) {
        Some(time) => format!("  {shape:<34}{:.0} s", time.as_secs_f64()),
        None => format!("  {shape:<34}not within {} s", WATCH.as_secs()),
    });
    println!("\n{title}: ready elsewhere after\n{}", rows.join("\n"));
}
