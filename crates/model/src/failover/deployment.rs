//! Decides what a Deployment does when the node of one of its Pods dies. Outside a rollout it replaces the Pod at once.

use crate::workload::Workload;

/// A Recreate rollout starts no Pod until every old one has gone, and a dead node never confirms that.
pub fn holds_up_a_recreate_rollout(pod_on_a_dead_node: &Workload) -> bool {
    let pod = pod_on_a_dead_node;
    // If a Pod is Terminating despite a grace period of 0, a finalizer holds it.
    let lingers = !pod.pod_spec().vanishes_on_eviction() || pod.meta.is_terminating();
    lingers && !pod.finished
}
