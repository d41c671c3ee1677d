//! The server's memory, and `scan` and `what-if`, in a large cluster.

use outlive_lab::Lab;
use serde_json::{Value, json};

use crate::OUTLIVE;
use crate::measure::{Samples, bound, compare, interleaved, peak_mib, timed};
use crate::objects::{claim, deployment, pod};

const NODES: usize = 500;
const WRITERS: usize = 8;

/// `make` gives the collection's path and the object for each number.
fn create(lab: &Lab, numbers: std::ops::Range<usize>, make: impl Fn(usize) -> (String, Value) + Sync) {
    let write = |writer: usize| {
        numbers
            .clone()
            .skip(writer)
            .step_by(WRITERS)
            .map(&make)
            .for_each(|(path, object)| drop(lab.api().post(&path, &object).unwrap().text().unwrap()));
    };
    let write = &write;
    std::thread::scope(|scope| (0..WRITERS).for_each(|writer| drop(scope.spawn(move || write(writer)))));
}

fn within(group: &str, number: usize, resource: &str) -> String {
    format!("{group}/namespaces/team-{}/{resource}", number % 1000)
}

fn scheduled_pod(number: usize) -> (String, Value) {
    let mut pod = pod(&format!("pod-{number}"), &format!("app-{}", number % 10_000), 3);
    pod["spec"]["nodeName"] = format!("node-{}", number % NODES).into();
    (within("/api/v1", number, "pods"), pod)
}

pub fn run() {
    let lab = Lab::builder()
        .api_server_flag("--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
        .start();
    let name = |number: usize| format!("app-{number}");
    create(&lab, 0..1000, |number| {
        (
            "/api/v1/namespaces".into(),
            json!({"metadata": {"name": format!("team-{number}"), "labels": {"outlive.dev/mode": "enforce"}}}),
        )
    });
    create(&lab, 0..NODES, |number| {
        let status = json!({"allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]});
        ("/api/v1/nodes".into(), json!({"metadata": {"name": format!("node-{number}")}, "status": status}))
    });
    create(&lab, 0..10_000, |number| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "csi": {"driver": "disk.example", "volumeHandle": name(number)}});
        ("/api/v1/persistentvolumes".into(), json!({"metadata": {"name": name(number)}, "spec": spec}))
    });
    create(&lab, 0..10_000, |number| {
        (within("/api/v1", number, "persistentvolumeclaims"), claim(&name(number)))
    });
    create(&lab, 0..10_000, |number| {
        (within("/apis/apps/v1", number, "deployments"), deployment(&name(number), 3))
    });
    let mut webhook = lab.install(OUTLIVE);
    let without_pods = Samples(vec![peak_mib(webhook.id()).unwrap()]);
    bound(
        "memory with 1,000 namespaces and 10,000 each of claims, volumes and Deployments",
        "MiB",
        &without_pods,
        48.0,
    );
    webhook.stop();
    lab.kubectl("delete mutatingwebhookconfiguration,validatingwebhookconfiguration outlive").ok();

    create(&lab, 0..15_000, scheduled_pod);
    let [scan, what_if, kubectl] = interleaved(|contestant| {
        let program = if contestant == 2 { lab.programs().join("kubectl") } else { OUTLIVE.into() };
        let args = ["scan -A -o json", "what-if -o json", "get -A namespaces,nodes,pods,deployments,pvc,pv"]
            [contestant];
        timed(lab.command(program, &lab.kubeconfig()).args(args.split(' ')))
    });
    for (command, [time, memory]) in [("scan", &scan), ("what-if", &what_if)] {
        compare(
            &format!("`{command}` with 500 nodes and 15,000 Pods more"),
            "s",
            time,
            ("`kubectl get`", &kubectl[0]),
            Some(1.5),
        );
        bound("its memory", "MiB", memory, 200.0);
    }

    create(&lab, 15_000..50_000, scheduled_pod);
    let webhook = lab.install(OUTLIVE);
    bound(
        "the server's memory again, with 50,000 Pods",
        "MiB",
        &Samples(vec![peak_mib(webhook.id()).unwrap()]),
        48.0,
    );
}
