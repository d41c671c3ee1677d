//! Decides what a Deployment does when the node of one of its Pods dies. Outside a rollout it replaces the Pod at once.

use crate::workload::Workload;

/// A Recreate rollout starts no Pod until every old one has gone, and a dead node never confirms that.
/// `pod` is on a dead node.
pub fn holds_up_a_recreate_rollout(pod: &Workload) -> bool {
    // If a Pod is Terminating despite a grace period of 0, a finalizer holds it.
    let lingers = !pod.pod_spec().vanishes_on_eviction() || pod.meta.is_terminating();
    lingers && !pod.finished
}
