//! The changes that release a node, and the one that takes that back.

use jiff::Timestamp;
use outlive_model::cluster::KEEPS_PODS;
use outlive_model::object::node::{
    MARKED_BY_THE_FENCER, OUT_OF_SERVICE, RELEASED_AT, RELEASED_BOOT, RELEASED_BY,
};
use serde_json::{Value, json};

/// The merge patch that releases the node for `user`.
pub fn release(node: &Value, user: &str, now: Timestamp) -> Value {
    release_with("nodeshutdown", node, user, now)
}

/// The same, but the Pods that the fencer keeps tolerate it.
pub fn release_around_kept_pods(node: &Value, user: &str, now: Timestamp) -> Value {
    release_with(KEEPS_PODS, node, user, now)
}

fn release_with(value: &str, node: &Value, user: &str, now: Timestamp) -> Value {
    let when = format!("{now:.0}");
    let mut taints = other_taints(node);
    taints.push(json!({"key": OUT_OF_SERVICE, "value": value, "effect": "NoExecute", "timeAdded": when}));
    patch(
        node,
        taints,
        json!({RELEASED_BY: user, RELEASED_AT: when, RELEASED_BOOT: node["status"]["nodeInfo"]["bootID"]}),
    )
}

pub fn undo(node: &Value) -> Value {
    patch(node, other_taints(node), json!({RELEASED_BY: null, RELEASED_AT: null, RELEASED_BOOT: null}))
}

/// The strategic merge patch of a Node's status that says what Kubernetes would say half a minute later. Only then
/// does it remove a released node's Pods. The heartbeat's time stays, or the patch would pass for a heartbeat.
pub fn mark_silent(node: &Value, now: Timestamp) -> Value {
    let condition = json!({
        "type": "Ready", "status": "Unknown", "lastTransitionTime": format!("{now:.0}"),
        "reason": "NodeStatusUnknown", "message": MARKED_BY_THE_FENCER,
    });
    json!({
        "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
        "status": {"conditions": [condition]},
    })
}

/// The strategic merge patch of a Pod's status that takes it out of its Services. Kubernetes does this only when
/// it marks the node itself. The uid keeps the patch from a successor of the same name.
pub fn mark_not_ready(uid: &str, now: Timestamp) -> Value {
    let condition = json!({"type": "Ready", "status": "False", "lastTransitionTime": format!("{now:.0}")});
    json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}})
}

/// The merge patch that ends a controller's back-off.
pub fn end_back_off(now: Timestamp) -> Value {
    json!({"metadata": {"annotations": {RELEASED_AT: format!("{now:.0}")}}})
}

fn other_taints(node: &Value) -> Vec<Value> {
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    taints.filter(|taint| taint["key"] != OUT_OF_SERVICE).cloned().collect()
}

/// It applies only to this very version of the Node, because it replaces the whole list of taints.
fn patch(node: &Value, taints: Vec<Value>, annotations: Value) -> Value {
    json!({
        "metadata": {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": annotations},
        "spec": {"taints": taints},
    })
}
