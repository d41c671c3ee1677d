//! Measures the fencer's memory with 500 nodes that send heartbeats, each with a plug, while ten of them die.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use outlive_lab::{Lab, Plug, cpu_time, fence_config, has_taint};
use serde_json::{Value, json};

use crate::OUTLIVE;
use crate::large_cluster::create;
use crate::measure::{Samples, bound, peak};
use crate::objects::pod;

const NODES: usize = 500;
const VICTIMS: usize = 10;
const PODS_ON_EACH: usize = 30;
const HEARTBEAT: Duration = Duration::from_secs(10);
/// Each device is read twice, and the victims die halfway.
const BEATS: usize = 12;
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

fn name(number: usize) -> String {
    format!("node-{number}")
}

/// Returns a Node as large as a real one, which lists 50 images.
fn node(number: usize) -> Value {
    let image = |image| json!({"names": [format!("registry.example/team/app-{image}@sha256:{image:064}")], "sizeBytes": 1});
    let labels: serde_json::Map<_, _> =
        (0..12).map(|label| (format!("node.example/label-{label}"), "value".into())).collect();
    let condition =
        |kind| json!({"type": kind, "status": "True", "message": "kubelet is posting ready status"});
    let status = json!({
        "allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"}, "nodeInfo": {"bootID": format!("{number:036}")},
        "conditions": (["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"].map(condition)),
        "images": Vec::from_iter((0..50).map(image)),
    });
    json!({"metadata": {"name": name(number), "labels": labels}, "status": status})
}

pub fn run() {
    let lab = Lab::builder()
        .api_server_flag("--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
        .api_server_flag("--audit-log-path=")
        .start();
    create(&lab, 0..NODES, |number| ("/api/v1/nodes".into(), node(number)));
    create(&lab, 0..NODES, |number| (LEASES.into(), json!({"metadata": {"name": name(number)}})));
    create(&lab, 0..VICTIMS * PODS_ON_EACH, |number| {
        let mut pod = pod(&format!("pod-{number}"), "app", 3);
        pod["spec"]["nodeName"] = name(number / PODS_ON_EACH).into();
        ("/api/v1/namespaces/default/pods".into(), pod)
    });
    let plugs: Vec<_> =
        (0..NODES).map(|number| (name(number), Plug::new(Ipv4Addr::LOCALHOST.into(), drop))).collect();
    let wiring: Vec<_> = plugs.iter().map(|(name, plug)| (name.as_str(), plug)).collect();
    lab.install_fencer(&fence_config("mode: enforce", &wiring));
    let replica = lab.fencer(OUTLIVE, "");

    let started = Instant::now();
    for beat in 0..BEATS {
        let dead = if beat < BEATS / 2 { 0 } else { VICTIMS };
        plugs[..dead].iter().for_each(|(_, plug)| plug.set(false));
        for number in dead..NODES {
            let renewal = json!({"spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}});
            lab.api().patch(&format!("{LEASES}/{}", name(number)), &renewal).unwrap().text().unwrap();
        }
        std::thread::sleep((HEARTBEAT * (beat as u32 + 1)).saturating_sub(started.elapsed()));
    }
    let nodes = lab.api().list("/api/v1/nodes").unwrap();
    assert_eq!(
        nodes.iter().filter(|node| has_taint(node, "node.kubernetes.io/out-of-service")).count(),
        VICTIMS
    );
    assert_eq!(replica.metrics().sum("outlive_fence_node_releasable", &[]), NODES as f64);
    let id = replica.process.id();
    bound("the fencer's memory with 500 nodes, ten of which lose power", "MiB", &peak(id), 32.0);
    let share = 100.0 * cpu_time(id).unwrap().div_duration_f64(started.elapsed());
    bound("its CPU", "% of a core", &Samples(vec![share]), 10.0);
}
