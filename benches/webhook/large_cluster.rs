//! Measures the server's memory, and `scan`, `what-if` and `doctor`, in clusters of several sizes.

use std::ops::Range;
use std::process::Command;

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::measure::{Samples, bound, compare, growth, interleaved, peak, timed};
use crate::objects::{claim, deployment, pod};
use crate::{OUTLIVE, monitor};

/// Each app has a Deployment, a claim and a volume. There is a namespace for every ten, and a node for every twenty.
const APPS: usize = 10_000;
/// There are three Pods for every two apps, and thirty on each node.
const PODS: usize = 15_000;
const WRITERS: usize = 8;
const ROUNDS: usize = 3;
const COMMANDS: [&str; 3] = ["scan -A -o json", "what-if -o json", "doctor -o json"];
/// This is the place of `doctor` in [`COMMANDS`].
const DOCTOR: usize = 2;

/// `make` gives the collection's path and the object for each number.
pub fn create(lab: &Lab, numbers: Range<usize>, make: impl Fn(usize) -> (String, Value) + Sync) {
    let write = &|writer: usize| {
        for (path, object) in numbers.clone().skip(writer).step_by(WRITERS).map(&make) {
            lab.api().post(&path, &object).unwrap().text().unwrap();
        }
    };
    std::thread::scope(|scope| (0..WRITERS).for_each(|writer| drop(scope.spawn(move || write(writer)))));
}

fn name(app: usize) -> String {
    format!("app-{app}")
}

fn within(group: &str, app: usize, resource: &str) -> String {
    format!("{group}/namespaces/team-{}/{resource}", app / 10)
}

fn add_apps(lab: &Lab, apps: Range<usize>) {
    create(lab, apps.start / 10..apps.end / 10, |number| {
        let metadata = json!({"name": format!("team-{number}"), "labels": {"outlive.dev/mode": "enforce"}});
        ("/api/v1/namespaces".into(), json!({"metadata": metadata}))
    });
    create(lab, apps.start / 20..apps.end / 20, |number| {
        let capacity = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
        let status = json!({"allocatable": capacity, "conditions": [{"type": "Ready", "status": "True"}]});
        ("/api/v1/nodes".into(), json!({"metadata": {"name": format!("node-{number}")}, "status": status}))
    });
    create(lab, apps.clone(), |app| {
        let csi = json!({"driver": "disk.example", "volumeHandle": name(app)});
        let spec = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "csi": csi});
        ("/api/v1/persistentvolumes".into(), json!({"metadata": {"name": name(app)}, "spec": spec}))
    });
    create(lab, apps.clone(), |app| (within("/api/v1", app, "persistentvolumeclaims"), claim(&name(app))));
    create(lab, apps, |app| (within("/apis/apps/v1", app, "deployments"), deployment(&name(app), 3)));
}

/// The Pods are shared among the first `apps` apps.
fn add_pods(lab: &Lab, numbers: Range<usize>, apps: usize, on_each_node: usize) {
    create(lab, numbers, |number| {
        let app = number * APPS / PODS % apps;
        let mut pod = pod(&format!("pod-{number}"), &name(app), 3);
        pod["spec"]["volumes"] = deployment(&name(app), 0)["spec"]["template"]["spec"]["volumes"].take();
        pod["spec"]["nodeName"] = format!("node-{}", number / on_each_node).into();
        (within("/api/v1", app, "pods"), pod)
    });
}

/// Returns the peak memory of a new server, once it has answered, and has read every Pod and Node into its view.
fn server_memory(lab: &Lab) -> Samples {
    let of_a_new_server = |_| {
        let server = lab.install(OUTLIVE);
        eventually("the view of the Pods is current", 10 * PATIENCE, || {
            server.metrics().sum("outlive_capacity_view_current", &[]) == 1.0
        });
        peak(server.id()).median()
    };
    let memory = Samples((0..ROUNDS).map(of_a_new_server).collect());
    lab.kubectl("delete mutatingwebhookconfiguration,validatingwebhookconfiguration outlive").ok();
    memory
}

fn command(lab: &Lab, contestant: usize) -> Command {
    let (program, args) = match COMMANDS.get(contestant) {
        Some(args) => (OUTLIVE.into(), *args),
        None => (lab.programs().join("kubectl"), "get -A namespaces,nodes,pods,deployments,pvc,pv"),
    };
    let mut command = lab.command(program, &lab.kubeconfig());
    command.args(args.split(' '));
    command
}

/// Both commands must account for the whole cluster before they are timed.
fn check_answers(lab: &Lab, scale: usize) {
    let [scan, what_if] =
        [0, 1].map(|at| serde_json::from_slice::<Value>(&command(lab, at).output().unwrap().stdout).unwrap());
    let size = |list: &Value| list.as_array().unwrap().len();
    let pods: usize = what_if["workloads"].as_array().unwrap().iter().map(|row| size(&row["pods"])).sum();
    assert_eq!(
        (&scan["summary"]["warn"], size(&what_if["nodes"]), pods),
        (&json!(scale * APPS), scale * APPS / 20, scale * PODS)
    );
}

/// No fencer frees the claims, so `doctor` must find every node wanting, and has fixes to rank.
fn check_verdict(lab: &Lab, nodes: usize) {
    let verdict: Value = serde_json::from_slice(&command(lab, DOCTOR).output().unwrap().stdout).unwrap();
    let not_ready = verdict["nodes"].as_array().unwrap().iter().filter(|node| node["ready"] == false);
    assert_eq!(not_ready.count(), nodes);
    assert!(verdict["fixes"][0].is_object(), "doctor gave no fix");
}

pub fn run() {
    measure(false);
}

pub fn run_tenfold() {
    measure(true);
}

/// Measures `doctor` and the monitor on five nodes with 60 Pods each.
pub fn run_small() {
    let lab = start();
    add_apps(&lab, 0..200);
    add_pods(&lab, 0..300, 200, 60);
    lab.kubectl("delete nodes node-5 node-6 node-7 node-8 node-9").ok();
    check_verdict(&lab, 5);
    let [[time, ..]] = interleaved(ROUNDS, |_| timed(&mut command(&lab, DOCTOR)));
    bound("`doctor` with 5 nodes and 300 Pods", "s", &time, 2.0);
    monitor::measure(&lab, "with 5 nodes and 300 Pods", 300, 32.0, 1.0);
}

fn start() -> Lab {
    Lab::builder()
        .api_server_flag("--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
        .api_server_flag("--audit-log-path=")
        .start()
}

fn measure(then_grow: bool) {
    let lab = start();
    add_apps(&lab, 0..APPS);
    add_pods(&lab, 0..PODS, APPS, 30);
    let memory = server_memory(&lab);
    let work = "the server's memory with 500 Ready nodes, 15,000 Pods, 1,000 namespaces, \
                and 10,000 each of claims, volumes and Deployments";
    bound(work, "MiB", &memory, 60.0);

    check_answers(&lab, 1);
    check_verdict(&lab, APPS / 20);
    let [scan, what_if, doctor, kubectl] =
        interleaved(ROUNDS, |contestant| timed(&mut command(&lab, contestant)));
    compare(
        "`doctor` with 500 nodes and 15,000 Pods",
        "s",
        &doctor[0],
        ("`what-if`", &what_if[0]),
        Some(2.0),
    );
    let usual = [("`scan`", scan), ("`what-if`", what_if)];
    for (name, [time, memory, _]) in &usual {
        let work = format!("{name} there, with 500 nodes and 15,000 Pods");
        compare(&work, "s", time, ("`kubectl get`", &kubectl[0]), Some(1.5));
        bound("its memory", "MiB", memory, 200.0);
    }

    monitor::measure(&lab, "there", PODS, 150.0, 2.0);

    add_pods(&lab, PODS..50_000, APPS, 30);
    compare(
        "the server's memory with 50,000 Pods",
        "MiB",
        &server_memory(&lab),
        ("with 15,000", &memory),
        None,
    );

    if !then_grow {
        return;
    }
    eprintln!("Growing the cluster tenfold, which takes minutes");
    add_apps(&lab, APPS..10 * APPS);
    add_pods(&lab, 50_000..10 * PODS, 10 * APPS, 30);
    growth("the server's memory", "MiB", &server_memory(&lab), &memory, 10.0);
    check_answers(&lab, 10);
    let large: [_; 2] = interleaved(ROUNDS, |contestant| timed(&mut command(&lab, contestant)));
    for ((name, usual), large) in usual.iter().zip(large) {
        growth(name, "s", &large[0], &usual[0], 10.0);
        growth("its own CPU time", "s", &large[2], &usual[2], 10.0);
        growth("its memory", "MiB", &large[1], &usual[1], 10.0);
    }
}
