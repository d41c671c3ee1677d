//! What a StatefulSet does when the node of one of its Pods dies.

use crate::object::pod::PodSpec;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StatefulSetResponse {
    /// It keeps at most one Pod of a name, and the old one stays Terminating until the node is released or returns.
    WaitsForTheOldPod,
    /// The old Pod's object goes though nothing has seen it stop, so on a partition two copies run.
    ReplacesUnconfirmed,
}

pub fn on_node_loss(pod: &PodSpec) -> StatefulSetResponse {
    if pod.vanishes_on_eviction() {
        StatefulSetResponse::ReplacesUnconfirmed
    } else {
        StatefulSetResponse::WaitsForTheOldPod
    }
}
