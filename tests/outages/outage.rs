//! Runs one outage: the forecast, the nodes' death, `why`, and `release`.

use std::thread;
use std::time::{Duration, Instant};

use outlive_lab::{CommandOutput, Lab, PATIENCE, eventually, has_taint, is_serving};
use serde_json::{Value, json};

use crate::comparison::{OutageReport, WhyAnswer};
use crate::layout::Layout;
use crate::objects::{Shape, UNREACHABLE, quota};
use crate::setup;
use crate::timing::{FOLLOWING, LISTENING, RELEASE_AT, TAINT_INTERVAL, WHY_AT};
use crate::watcher::PodWatcher;

pub const OUTLIVE: &str = env!("CARGO_BIN_EXE_outlive");

pub fn run(title: &str, layout: &Layout, shapes: &[Shape]) -> OutageReport {
    let lab = &setup::start(layout, shapes);
    let forecast = forecast(lab, layout);
    let mut watcher = PodWatcher::new(layout, &lab.pods());
    layout.victims.iter().for_each(|victim| lab.silence(&victim.name));
    let clock = Stopwatch(Instant::now());

    let (answers, released, releases) = thread::scope(|scope| {
        let operator = scope.spawn(|| operate(lab, layout, shapes, &clock));
        while !operator.is_finished() {
            watcher.look(&lab.pods(), clock.now());
            thread::sleep(Duration::from_millis(500));
        }
        operator.join().expect("the outage is handled")
    });
    OutageReport {
        title: format!("{title} ({layout})"),
        shapes: shapes.to_vec(),
        forecast,
        widest_margin: if layout.queues_taints() { TAINT_INTERVAL as f64 / 2.0 } else { 0.0 },
        answers,
        released,
        releases,
        observed_pods: watcher.observed_pods(released),
        longest_gap: watcher.longest_gap,
        starvation: lab.overload_warning(),
    }
}

fn forecast(lab: &Lab, layout: &Layout) -> Vec<Value> {
    let victims: Vec<_> = layout.victims.iter().map(|victim| victim.name.as_str()).collect();
    let command = format!("what-if {}", victims.join(" "));
    let live = rows(lab, &command);
    let dump = lab.folder().join("dump.yaml");
    std::fs::write(&dump, lab.dump()).unwrap();
    let dumped = rows(lab, &format!("{command} --from '{}'", dump.display()));
    assert_eq!(dumped.len(), live.len(), "the number of rows from a dump, and live");
    for (dumped, live) in dumped.iter().zip(&live) {
        assert!(dumped == live, "the row of {} differs in the forecast from a dump", live["namespace"]);
    }
    live
}

/// Does what a person would during the outage. Returns what `why` said, and when and how each release went.
fn operate(
    lab: &Lab,
    layout: &Layout,
    shapes: &[Shape],
    clock: &Stopwatch,
) -> (Vec<WhyAnswer>, f64, Vec<(String, CommandOutput)>) {
    let answers = WHY_AT.map(|moment| {
        clock.wait_until(moment as f64);
        WhyAnswer { asked: clock.now(), rows: rows(lab, "why"), answered: clock.now() }
    });
    shapes.iter().filter(|shape| shape.rolls_out).for_each(|shape| roll_out(lab, shape));
    shapes.iter().for_each(|shape| cap_hot_loop(lab, shape));
    for victim in &layout.victims {
        let unreachable = node(lab, &victim.name)["spec"]["taints"].as_array().unwrap().iter().any(evicts);
        assert_eq!(unreachable, !layout.is_braked(), "whether {} is tainted", victim.name);
    }

    clock.wait_until(RELEASE_AT as f64);
    let released = clock.now() + LISTENING as f64;
    let releases = thread::scope(|scope| {
        let release = |name: &str| {
            let output = lab.run(
                OUTLIVE,
                &format!("release {name} --powered-off --yes --timeout {FOLLOWING}"),
                &lab.kubeconfig(),
            );
            assert!(
                has_taint(&node(lab, name), "node.kubernetes.io/out-of-service"),
                "no taint after {}",
                output.summary()
            );
            (name.to_owned(), output)
        };
        let running: Vec<_> =
            layout.victims.iter().map(|victim| scope.spawn(move || release(&victim.name))).collect();
        running.into_iter().map(|release| release.join().expect("the node is released")).collect()
    });
    clock.wait_until(released + FOLLOWING as f64);
    (answers.into(), released, releases)
}

fn evicts(taint: &Value) -> bool {
    taint["key"] == UNREACHABLE && taint["effect"] == "NoExecute"
}

fn roll_out(lab: &Lab, shape: &Shape) {
    let change = json!({"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}});
    lab.api().patch(&setup::path(shape), &change).unwrap().text().unwrap();
    eventually("the rollout has stopped every Pod", PATIENCE, || {
        !lab.pods().iter().any(|pod| pod["metadata"]["namespace"] == shape.name && is_serving(pod))
    });
}

/// On a released node, each Pod of a template with `nodeName` is evicted and replaced at once, without end.
fn cap_hot_loop(lab: &Lab, shape: &Shape) {
    if shape.workload["spec"]["template"]["spec"]["nodeName"].is_string() {
        setup::create(lab, [&quota(shape.name, "count/pods", "8")]);
    }
}

fn node(lab: &Lab, name: &str) -> Value {
    lab.api().get(&format!("/api/v1/nodes/{name}")).unwrap().json().unwrap()
}

pub fn rows(lab: &Lab, command: &str) -> Vec<Value> {
    let args = format!("{command} --format json {}", setup::timer_flags());
    let output = lab.run(OUTLIVE, &args, &lab.kubeconfig());
    assert!(matches!(output.status, Some(0 | 1)), "{}", output.summary());
    let mut answer: Value =
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON from {}", output.summary()));
    serde_json::from_value(answer["workloads"].take()).expect("workloads is a list")
}

struct Stopwatch(Instant);

impl Stopwatch {
    fn now(&self) -> f64 {
        self.0.elapsed().as_secs_f64()
    }

    fn wait_until(&self, moment: f64) {
        thread::sleep(Duration::from_secs_f64(moment).saturating_sub(self.0.elapsed()));
    }
}
