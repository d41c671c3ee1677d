//! Finds what refuses a Pod's replacement, or keeps it from starting, on every node.

use outlive_model::text::quoted;

use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;

pub fn find(index: &ClusterIndex, _outage: &Outage, pod: usize) -> Option<FinalOutcome> {
    let pod = index.pod(pod);
    let claims = &index.cluster.facts().claims;
    let is_going =
        |name: &&str| claims.get(pod.namespace(), name).is_some_and(|claim| claim.is_being_deleted);
    let claim = pod.spec().claim_names().find(is_going)?;
    Some(FinalOutcome::new(
        Outcome::Stranded,
        Cause::ClaimDeleted { quoted_claim: quoted(claim) },
        Remedy::RescueClaim,
    ))
}
