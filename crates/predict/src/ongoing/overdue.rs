//! Corrects a forecast that the cluster already contradicts, so that nothing that was refused is called due.

use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;

/// A Pod shows as Terminating within this many seconds of the end of its toleration.
const EVICTION_SECONDS: i64 = 10;

pub fn correct(index: &ClusterIndex, outage: &Outage, affected: &mut AffectedPod) {
    let Some(age) = outage.age() else { return };
    if affected.forecast.outcome != Outcome::Recovers {
        return;
    }
    let down_for = age - outage.since(index, &affected.node);
    let refusal = refused_eviction(index, outage, affected, down_for)
        .or_else(|| unscheduled_replacement(index, affected, down_for));
    if let Some(refusal) = refusal {
        affected.forecast.end(refusal);
    }
}

/// Finds a Pod that has outstayed its toleration on a tainted node. Kubernetes does not repeat a refused eviction.
fn refused_eviction(
    index: &ClusterIndex,
    outage: &Outage,
    AffectedPod { pod: id, forecast, .. }: &AffectedPod,
    down_for: i64,
) -> Option<FinalOutcome> {
    let pod = index.pod(*id);
    let node = index.node(index.node_of[*id]?);
    node.taint(outage.failure_of(index, *id)?.taint.key(), "NoExecute")?;
    let is_evicted_by_the_taint =
        matches!(forecast.causes.first(), Some(Cause::EvictedAfter { .. } | Cause::EvictedAtOnce { .. }));
    let due = forecast.made_at.max(forecast.evicted_at)?.saturating_add(forecast.margin_seconds);
    let is_late = down_for > due.saturating_add(EVICTION_SECONDS);
    if !is_evicted_by_the_taint || !is_late || pod.is_terminating() || node.is_released() {
        return None;
    }
    Some(FinalOutcome::new(
        Outcome::Unknown,
        Cause::EvictionOverdue { pod: pod.name().into() },
        Remedy::Release { node: node.name().into() },
    ))
}

/// Finds a replacement that should have a node by now, and that the scheduler has refused.
fn unscheduled_replacement(
    index: &ClusterIndex,
    AffectedPod { pod: id, forecast, .. }: &AffectedPod,
    down_for: i64,
) -> Option<FinalOutcome> {
    if down_for <= forecast.seconds?.saturating_add(forecast.margin_seconds) {
        return None;
    }
    let mut siblings = index.siblings(*id).iter().map(|&other| index.pod(other));
    let pending = siblings.find(|pod| pod.unschedulable && pod.node().is_empty() && !pod.is_terminating())?;
    Some(FinalOutcome::new(
        Outcome::Unknown,
        Cause::NotScheduled { pod: pending.name().into() },
        Remedy::DescribePod { namespace: pending.namespace().into(), pod: pending.name().into() },
    ))
}
