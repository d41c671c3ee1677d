//! Decides whether a Pod that cannot start now shows that a replacement cannot start either.

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;

use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;

pub fn start_failure(index: &ClusterIndex, outage: &Outage, id: usize) -> Option<FinalOutcome> {
    let pod = index.pod(id);
    let failing = index.scheduling.failing.get(&pod.workload.meta.controller()?.name)?;
    let refusals = failing.iter().filter_map(|&other| {
        let sibling = index.pod(other);
        let failure = sibling.start_failure?;
        if !predicts_the_replacement(index, sibling, pod) {
            return None;
        }
        let outcome = if failure.is_certain_to_repeat() {
            Outcome::Stranded
        } else if outage.clock.is_none() && other != id && sibling.created() >= pod.created() {
            Outcome::Unknown
        } else {
            // The running outage may be the cause. Or this Pod has started since the sibling did, so the template works.
            return None;
        };
        let cause = Cause::SiblingCannotStart { pod: sibling.name().into(), reason: failure.into() };
        let remedy = Remedy::DescribePod { namespace: pod.namespace().into(), pod: sibling.name().into() };
        Some(FinalOutcome::new(outcome, cause, remedy))
    });
    refusals.min_by_key(|refusal| refusal.outcome)
}

/// An operator's Pods may all differ. A StatefulSet's Pods have data of their own, so a crash says nothing of the others.
fn predicts_the_replacement(index: &ClusterIndex, sibling: &Pod, pod: &Pod) -> bool {
    let is_alike = match pod.workload.known_owner() {
        None => false,
        Some(ObjectKind::StatefulSet) => {
            let template = index.cluster.controller(pod).and_then(|controller| controller.template.as_ref());
            template.is_some_and(|template| template.replaces_with_the_like_of(pod, sibling))
                && sibling.start_failure.is_some_and(|failure| !failure.is_a_crash())
        }
        Some(_) => true,
    };
    is_alike
        && sibling.namespace() == pod.namespace()
        && sibling.workload.known_owner() == pod.workload.known_owner()
}
