//! Starts a cluster with short timers, and gets each shape's Pods onto their nodes.

use std::time::Duration;

use outlive_lab::{Lab, LabBuilder, PATIENCE, eventually, has_taint, is_serving};
use serde_json::{Value, json};

use crate::layout::Layout;
use crate::objects::{APP, NEIGHBOURS, Shape, UNREACHABLE};
use crate::timing::{API_RATE, DEFAULT_TOLERATION, GRACE_PERIOD, MONITOR_PERIOD, QUOTA_SYNC, TAINT_INTERVAL};
use crate::webhook;

/// Tells outlive the timers that `start` sets.
pub fn timer_flags() -> String {
    format!(
        "--grace-period {GRACE_PERIOD} --monitor-period {MONITOR_PERIOD} --taint-interval {TAINT_INTERVAL} \
         --quota-sync {QUOTA_SYNC} --api-rate {API_RATE}"
    )
}

pub fn builder() -> LabBuilder {
    Lab::builder()
        .node_monitor(Duration::from_secs(MONITOR_PERIOD), Duration::from_secs(GRACE_PERIOD))
        .controller_manager_flag(&format!("--node-eviction-rate={}", 1.0 / TAINT_INTERVAL as f32))
        .controller_manager_flag(&format!("--resource-quota-sync-period={QUOTA_SYNC}s"))
        .api_server_flag(&format!("--default-unreachable-toleration-seconds={DEFAULT_TOLERATION}"))
}

pub fn start(layout: &Layout, shapes: &[Shape]) -> Lab {
    let lab = layout.nodes().into_iter().fold(builder(), |builder, node| builder.node(node)).start();
    layout.already_dead.iter().for_each(|node| lab.silence(&node.name));
    eventually("the nodes that go first are noticed", PATIENCE, || {
        let nodes = lab.api().list("/api/v1/nodes").unwrap();
        nodes.iter().filter(|node| has_taint(node, UNREACHABLE)).count() == layout.already_dead.len()
    });
    shapes.iter().map(|shape| shape.name).chain([NEIGHBOURS]).for_each(|name| lab.namespace(name, &[]));
    create(&lab, shapes.iter().flat_map(|shape| &shape.other_objects));
    for command in shapes.iter().flat_map(|shape| &shape.first) {
        lab.kubectl(command).ok();
    }

    for victim in &layout.victims {
        let here: Vec<_> = shapes.iter().filter(|shape| shape.home == *victim).collect();
        place(&lab, &victim.name, &here, || create(&lab, here.iter().map(|shape| &shape.workload)));
    }
    for survivor in &layout.survivors {
        let here: Vec<_> = shapes.iter().filter(|shape| shape.replicas.contains(survivor)).collect();
        place(&lab, &survivor.name, &here, || here.iter().for_each(|shape| add_replica(&lab, shape)));
    }
    eventually("every Pod is ready", PATIENCE, || lab.pods().iter().all(is_serving));
    for command in shapes.iter().flat_map(|shape| &shape.later) {
        lab.kubectl(command).ok();
    }
    shapes.iter().filter(|shape| !shape.guards.is_empty()).for_each(|shape| webhook::register(&lab, shape));
    lab
}

pub fn create<'a>(lab: &Lab, objects: impl IntoIterator<Item = &'a Value>) {
    let items: Vec<_> = objects.into_iter().collect();
    if !items.is_empty() {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        lab.kubectl_stdin("create --validate=false -f -", &list.to_string()).ok();
    }
}

/// Returns the API path of a Deployment or a StatefulSet.
pub fn path(shape: &Shape) -> String {
    format!("/apis/apps/v1/namespaces/{}/{}s/{APP}", shape.name, shape.kind().to_lowercase())
}

fn add_replica(lab: &Lab, shape: &Shape) {
    let workload = lab.api().get(&path(shape)).unwrap().json().unwrap();
    let replicas = workload["spec"]["replicas"].as_u64().unwrap() + 1;
    lab.api().patch(&path(shape), &json!({"spec": {"replicas": replicas}})).unwrap().text().unwrap();
}

fn place(lab: &Lab, node: &str, shapes: &[&Shape], make_pods: impl FnOnce()) {
    lab.steer_to(node, || {
        make_pods();
        eventually(&format!("each shape has a Pod on {node}"), PATIENCE, || {
            let pods = lab.pods();
            let runs = |name: &&str| {
                let here =
                    |pod: &&Value| pod["metadata"]["namespace"] == *name && pod["spec"]["nodeName"] == node;
                pods.iter().filter(here).any(is_serving)
            };
            let missing: Vec<_> = shapes.iter().map(|shape| shape.name).filter(|name| !runs(name)).collect();
            if missing.is_empty() { Ok(()) } else { Err(format!("none for {missing:?}")) }
        });
    });
}
