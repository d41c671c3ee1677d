//! Plays a kubelet: it tells the API server what a real one would, and runs nothing.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::volumes::Storage;
use super::{items, now, text};
use crate::Client;

pub(super) const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/// All kubelets share one listing of the cluster in each round.
pub(super) struct ClusterListing {
    nodes: Vec<Value>,
    pods: Vec<Value>,
    storage: Storage,
}

impl ClusterListing {
    pub fn read(api: &Client) -> Result<Self> {
        let pods = api.list("/api/v1/pods")?;
        Ok(Self { nodes: api.list("/api/v1/nodes")?, storage: Storage::read(api, &pods)?, pods })
    }
}

pub(super) fn renew_lease(api: &Client, node: &str) -> Result<()> {
    let renewal = json!({"spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}});
    api.patch(&format!("{LEASES}/{node}"), &renewal)?.text().map(drop)
}

pub(super) fn report_a_new_boot(api: &Client, node: &str) -> Result<()> {
    let status =
        json!({"status": {"nodeInfo": {"bootID": jiff::Timestamp::now().as_nanosecond().to_string()}}});
    api.patch(&format!("/api/v1/nodes/{node}/status"), &status)?.text().map(drop)
}

pub(super) fn healthy_conditions() -> [Value; 4] {
    [("Ready", "True"), ("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False")].map(
        |(kind, status)| {
            json!({
                "type": kind, "status": status, "reason": "SimulatedKubelet", "message": "the node is healthy",
                "lastHeartbeatTime": now(), "lastTransitionTime": now(),
            })
        },
    )
}

pub(super) fn sync(api: &Client, name: &str, cluster: &ClusterListing) -> Result<()> {
    let node =
        cluster.nodes.iter().find(|node| node["metadata"]["name"] == name).context("the Node is gone")?;
    let attached = items(&node["status"]["volumesAttached"]);
    let is_attached = |disk: &String| attached.iter().any(|volume| volume["name"] == *disk);
    let mut in_use = BTreeSet::new();
    let mut startable = Vec::new();
    for pod in cluster.pods.iter().filter(|pod| pod["spec"]["nodeName"] == name) {
        if pod["metadata"]["deletionTimestamp"].is_string() {
            confirm_deletion(api, pod)?;
        } else if !has_ended(pod)
            && let Some(disks) = cluster.storage.disks(pod)
        {
            if !is_ready(pod) && disks.iter().all(is_attached) {
                startable.push(pod);
            }
            in_use.extend(disks);
        }
    }
    // A disk is reported in use before it is mounted, so that it cannot be detached under a Pod.
    report(api, node, &in_use)?;
    startable.into_iter().try_for_each(|pod| start(api, pod))
}

fn report(api: &Client, node: &Value, in_use: &BTreeSet<String>) -> Result<()> {
    let path = format!("/api/v1/nodes/{}/status", text(&node["metadata"]["name"]));
    if !is_ready(node) {
        api.patch(&path, &json!({"status": {"conditions": healthy_conditions()}}))?.text()?;
    }
    if !items(&node["status"]["volumesInUse"]).iter().map(text).eq(in_use) {
        api.patch(&path, &json!({"status": {"volumesInUse": in_use}}))?.text()?;
    }
    Ok(())
}

fn start(api: &Client, pod: &Value) -> Result<()> {
    let since = pod["status"]["startTime"].as_str().map_or_else(now, str::to_owned);
    let running = json!({"running": {"startedAt": since}});
    let done = json!({"terminated": {"exitCode": 0, "reason": "Completed"}});
    let init = items(&pod["spec"]["initContainers"]).iter().map(|container| {
        container_status(container, if container["restartPolicy"] == "Always" { &running } else { &done })
    });
    // Without running containers the controller manager would free a dead Pod's disk, as real ones do not.
    let status = json!({
        "phase": "Running",
        "startTime": since,
        "conditions": conditions(&["Initialized", "ContainersReady", "Ready"], "True"),
        "initContainerStatuses": init.collect::<Vec<_>>(),
        "containerStatuses": container_statuses(pod, &running),
    });
    set_status(api, pod, status)
}

fn confirm_deletion(api: &Client, pod: &Value) -> Result<()> {
    if !has_ended(pod) {
        let killed = json!({"terminated": {"exitCode": 143, "reason": "Error"}});
        let status = json!({
            "phase": "Failed",
            "conditions": conditions(&["ContainersReady", "Ready"], "False"),
            "initContainerStatuses": null,
            "containerStatuses": container_statuses(pod, &killed),
        });
        set_status(api, pod, status)?;
    }
    let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
    api.delete(&path(pod), &options).map(drop)
}

/// The uid keeps the status from landing on a successor of the same name.
fn set_status(api: &Client, pod: &Value, status: Value) -> Result<()> {
    let patch = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status});
    api.patch(&format!("{}/status", path(pod)), &patch).map(drop)
}

fn container_statuses(pod: &Value, state: &Value) -> Vec<Value> {
    items(&pod["spec"]["containers"]).iter().map(|container| container_status(container, state)).collect()
}

fn container_status(container: &Value, state: &Value) -> Value {
    let running = state["running"].is_object();
    json!({
        "name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
        "state": state, "started": running, "ready": running || state["terminated"]["exitCode"] == 0,
    })
}

fn conditions(kinds: &[&str], status: &str) -> Vec<Value> {
    kinds.iter().map(|kind| json!({"type": kind, "status": status, "lastTransitionTime": now()})).collect()
}

fn is_ready(object: &Value) -> bool {
    let ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    items(&object["status"]["conditions"]).iter().any(ready)
}

fn has_ended(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

fn path(pod: &Value) -> String {
    let metadata = &pod["metadata"];
    format!("/api/v1/namespaces/{}/pods/{}", text(&metadata["namespace"]), text(&metadata["name"]))
}
