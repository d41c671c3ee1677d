//! Reads and changes the Node that is being fenced, and its Pods.

use jiff::Timestamp;
use outlive_kube::{Api, ApiError};
use outlive_model::ObjectKind;
use outlive_model::object::node::{FENCER, KUBELET_LEASES, Lease, Node};
use outlive_recover::fence::decide::step::NodeChange;
use outlive_recover::fence::event::FenceEvent;
use outlive_recover::fence::observe::workloads::PodOnNode;
use outlive_recover::taint;
use serde::Deserialize;
use serde_json::{Value, json};

/// The few fields, as JSON, that a conditional patch of a Node needs. A whole Node is too large to keep for each
/// machine.
pub struct NodeVersion(String);

pub async fn read_node(api: &Api, name: &str) -> Result<Option<(Node, NodeVersion)>, ApiError> {
    let Some(json) = api.get::<Value>(&ObjectKind::Node.object_path("", name)).await? else {
        return Ok(None);
    };
    let version = json!({
        "metadata": {"resourceVersion": json["metadata"]["resourceVersion"]},
        "spec": {"taints": json["spec"]["taints"]},
        "status": {"nodeInfo": {"bootID": json["status"]["nodeInfo"]["bootID"]}},
    });
    Ok(Some((Node::deserialize(&json)?, NodeVersion(version.to_string()))))
}

pub async fn read_lease(api: &Api, node: &str) -> Result<Option<Lease>, ApiError> {
    api.get(&ObjectKind::Lease.object_path(KUBELET_LEASES, node)).await
}

/// Does nothing if the Node has changed since that version.
pub async fn change(
    api: &Api,
    name: &str,
    NodeVersion(node): &NodeVersion,
    what: NodeChange,
    now: Timestamp,
) -> Result<(), ApiError> {
    let path = ObjectKind::Node.object_path("", name);
    let node = &serde_json::from_str(node)?;
    let changed = match what {
        NodeChange::Taint => api.patch(&path, &taint::release(node, FENCER, now)).await,
        NodeChange::TaintAroundKeptPods => {
            api.patch(&path, &taint::release_around_kept_pods(node, FENCER, now)).await
        }
        NodeChange::MarkSilent => api.patch_status(&path, &taint::mark_unreachable(node, now)).await,
        NodeChange::RemoveTaint => api.patch(&path, &taint::undo(node)).await,
    };
    match changed {
        Err(error) if error.has_code(409) => Ok(()),
        other => other,
    }
}

/// `None` removes the annotation.
pub async fn annotate(api: &Api, name: &str, key: &str, value: Option<&str>) -> Result<(), ApiError> {
    api.patch(&ObjectKind::Node.object_path("", name), &json!({"metadata": {"annotations": {key: value}}}))
        .await
}

/// A Pod that is gone, or whose name now belongs to a new Pod, needs no mark.
pub async fn mark_not_ready(api: &Api, pod: &PodOnNode, now: Timestamp) -> Result<(), ApiError> {
    let path = ObjectKind::Pod.object_path(&pod.namespace, &pod.name);
    match api.patch_status(&path, &taint::mark_not_ready(&pod.uid, now)).await {
        Err(ApiError::Refused { code: 404 | 409 | 422, .. }) => Ok(()),
        other => other,
    }
}

/// Writes an Event on the Node. `kubectl describe` finds it only if its uid is the Node's name.
pub async fn record_event(api: &Api, event: &FenceEvent, now: Timestamp) -> Result<(), ApiError> {
    let now = format!("{now:.0}");
    let event = json!({
        "metadata": {"generateName": "outlive-fence-"},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": event.node, "uid": event.node},
        "type": if event.reason.is_warning() { "Warning" } else { "Normal" },
        "reason": event.reason.name(), "message": event.message,
        "source": {"component": "outlive-fence"}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    });
    api.create(&ObjectKind::Event.path("default"), &event).await.map(drop)
}
