//! Builds the patches that release a node, and the patch that undoes a release.

use jiff::Timestamp;
use outlive_model::cluster::KEEPS_PODS;
use outlive_model::object::node::{
    MARKED_BY_THE_FENCER, OUT_OF_SERVICE, RELEASED_AT, RELEASED_BOOT, RELEASED_BY,
};
use serde_json::{Value, json};

/// Returns the merge patch that sets the out-of-service taint, and records that `user` did so.
pub fn release(node: &Value, user: &str, now: Timestamp) -> Value {
    release_with("nodeshutdown", node, user, now)
}

/// Returns the same patch as `release`, but with a taint that the fencer's kept Pods tolerate.
pub fn release_around_kept_pods(node: &Value, user: &str, now: Timestamp) -> Value {
    release_with(KEEPS_PODS, node, user, now)
}

fn release_with(taint_value: &str, node: &Value, user: &str, now: Timestamp) -> Value {
    let when = format!("{now:.0}");
    let mut taints = other_taints(node);
    taints
        .push(json!({"key": OUT_OF_SERVICE, "value": taint_value, "effect": "NoExecute", "timeAdded": when}));
    node_patch(
        node,
        taints,
        json!({RELEASED_BY: user, RELEASED_AT: when, RELEASED_BOOT: node["status"]["nodeInfo"]["bootID"]}),
    )
}

/// Returns the merge patch that removes the taint and the annotations of a release.
pub fn undo(node: &Value) -> Value {
    node_patch(node, other_taints(node), json!({RELEASED_BY: null, RELEASED_AT: null, RELEASED_BOOT: null}))
}

/// Returns the strategic merge patch that sets a Node's Ready condition to Unknown. Kubernetes would do the same half a
/// minute later, and it deletes a released node's Pods only after that. The patch leaves `lastHeartbeatTime` alone,
/// because a change there would look like a heartbeat.
pub fn mark_unreachable(node: &Value, now: Timestamp) -> Value {
    let condition = json!({
        "type": "Ready", "status": "Unknown", "lastTransitionTime": format!("{now:.0}"),
        "reason": "NodeStatusUnknown", "message": MARKED_BY_THE_FENCER,
    });
    json!({
        "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
        "status": {"conditions": [condition]},
    })
}

/// Returns the strategic merge patch of a Pod's status that takes the Pod out of its Services. Kubernetes does this
/// only if it has marked the node itself. With the uid, the patch cannot change a new Pod of the same name.
pub fn mark_not_ready(uid: &str, now: Timestamp) -> Value {
    let condition = json!({"type": "Ready", "status": "False", "lastTransitionTime": format!("{now:.0}")});
    json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}})
}

/// Returns a merge patch for a workload's controller. Any change makes Kubernetes try to create its Pods at once.
pub fn end_back_off(now: Timestamp) -> Value {
    json!({"metadata": {"annotations": {RELEASED_AT: format!("{now:.0}")}}})
}

fn other_taints(node: &Value) -> Vec<Value> {
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    taints.filter(|taint| taint["key"] != OUT_OF_SERVICE).cloned().collect()
}

/// The patch replaces the whole list of taints, so it applies only to the version of the Node that was read.
fn node_patch(node: &Value, taints: Vec<Value>, annotations: Value) -> Value {
    json!({
        "metadata": {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": annotations},
        "spec": {"taints": taints},
    })
}
