//! Decides what a StatefulSet does when the node of one of its Pods dies.

use crate::object::pod::PodSpec;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StatefulSetResponse {
    /// A StatefulSet has at most one Pod of each name. The old Pod stays Terminating until its node is released or
    /// returns.
    WaitsForTheOldPod,
    /// The old Pod is deleted although nothing has seen it stop, so two Pods run during a network partition.
    ReplacesUnconfirmed,
}

pub fn on_node_loss(pod: &PodSpec) -> StatefulSetResponse {
    if pod.vanishes_on_eviction() {
        StatefulSetResponse::ReplacesUnconfirmed
    } else {
        StatefulSetResponse::WaitsForTheOldPod
    }
}
