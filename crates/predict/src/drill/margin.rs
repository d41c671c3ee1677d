//! Decides how much later than its forecast something may be back.
//!
//! A forecast ends when the new Pod is scheduled and has its volumes, but a drill measures until it is Ready.

use outlive_model::cluster::Pod;

/// This covers the steps that the forecast rounds away, such as the controllers' queues, and the drill's own polling.
pub const SLACK_SECONDS: i64 = 30;
/// A server may hold the Leases of the controller manager and the scheduler, and others must take them first.
pub const ELECTION_SECONDS: i64 = 30;
/// A Pod whose last start is not known may take this long to start.
const USUAL_START_SECONDS: i64 = 60;
/// A Pod that became Ready later than this after its creation has waited for something, or has restarted.
const LONGEST_START_SECONDS: i64 = 300;

/// Returns how long the Pod's replacement may take to start. That is twice what this Pod took, because the other node
/// is busier and its caches are cold.
pub fn allowed_start_seconds(pod: &Pod) -> i64 {
    let took =
        pod.ready_since.zip(pod.created()).map(|(ready, created)| ready.duration_since(created).as_secs());
    match took {
        Some(seconds @ 0..=LONGEST_START_SECONDS) if !pod.has_failed_to_start => 2 * seconds,
        Some(_) | None => USUAL_START_SECONDS,
    }
}
