//! Finds what refuses a Pod's replacement, or keeps it from starting, although the old Pod runs.

mod admission;
mod siblings;
pub mod volumes;

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_model::text::quoted;

pub use self::admission::already_refused;
use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;

/// Returns the worst of the refusals that hold on every node.
pub fn find(index: &ClusterIndex, outage: &Outage, pod: usize) -> Option<FinalOutcome> {
    let refusals = [
        volumes::deleted_claim(index, index.pod(pod)),
        admission::pod_security(index, pod),
        admission::limit_ranges(index, pod),
        admission::quotas(index, outage, pod),
        admission::failing_controller(index, outage, pod),
        siblings::start_failure(index, outage, pod),
    ];
    refusals.into_iter().flatten().min_by_key(|refusal| refusal.outcome)
}

/// A StatefulSet needs the old Pod's name. Everything else ignores a Pod that a release has marked as failed.
///
/// In a drain the Pod ends in the usual way, which the finalizer's controller expects.
pub fn finalizer(outage: &Outage, pod: &Pod) -> Option<FinalOutcome> {
    if outage.is_a_drain || pod.workload.known_owner() != Some(ObjectKind::StatefulSet) {
        return None;
    }
    let cause = Cause::HeldByFinalizer { quoted_finalizer: quoted(pod.finalizer.as_deref()?) };
    Some(FinalOutcome::new(Outcome::Unknown, cause, Remedy::RemoveFinalizer))
}
