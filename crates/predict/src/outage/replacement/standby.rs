//! Decides whether a replicated database serves without one of its instances.

use outlive_model::text::few;
use outlive_model::vendors::{self, DatabaseRole, Seconds};

use super::operator;
use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;

/// Completes a forecast that ends at the Pod's eviction, if the database does not need the Pod's replacement to serve.
pub(super) fn stand_in(
    index: &ClusterIndex,
    outage: &Outage,
    id: usize,
    evicted: &PodForecast,
) -> Option<PodForecast> {
    match vendors::database_role(&index.pod(id).workload)? {
        DatabaseRole::Primary { promotion } => promote(index, outage, id, promotion, evicted),
        // A drain evicts a standby, so in a drain its PodDisruptionBudget decides.
        DatabaseRole::Standby if !outage.is_a_drain && is_dispensable(index, outage, id) => {
            let mut forecast = evicted.clone();
            forecast.end(FinalOutcome::new(Outcome::PerNode, Cause::DatabaseServesWithoutIt, None));
            Some(forecast)
        }
        DatabaseRole::Standby => None,
    }
}

/// Returns whether the Pod is a standby whose primary serves, or can be replaced by another standby.
pub fn is_dispensable(index: &ClusterIndex, outage: &Outage, id: usize) -> bool {
    let role = |pod: usize| vendors::database_role(&index.pod(pod).workload);
    let is_a_working_primary = |&pod: &usize| {
        matches!(role(pod), Some(DatabaseRole::Primary { .. }))
            && (outage.serves(index, pod) || successor(index, outage, pod).is_some())
    };
    role(id) == Some(DatabaseRole::Standby) && index.siblings(id).iter().any(is_a_working_primary)
}

/// Names the standbys on other nodes, if the Pod is a database's primary and none of them is Ready.
pub(super) fn unready_standbys(index: &ClusterIndex, outage: &Outage, id: usize) -> Option<Cause> {
    let role = |pod: usize| vendors::database_role(&index.pod(pod).workload);
    let DatabaseRole::Primary { .. } = role(id)? else { return None };
    let is_left =
        |&pod: &usize| role(pod) == Some(DatabaseRole::Standby) && outage.failure_of(index, pod).is_none();
    let left: Vec<_> = index.siblings(id).iter().copied().filter(is_left).collect();
    if left.is_empty() || left.iter().any(|&pod| outage.serves(index, pod)) {
        return None;
    }
    let names: Vec<_> = left.iter().map(|&pod| index.pod(pod).name()).collect();
    Some(Cause::NoStandbyReady { pods: few(&names) })
}

fn promote(
    index: &ClusterIndex,
    outage: &Outage,
    id: usize,
    promotion: Seconds,
    evicted: &PodForecast,
) -> Option<PodForecast> {
    successor(index, outage, id)?;
    // The operator acts through the API server, and only once Kubernetes has marked the Pod.
    if !outage.is_a_drain
        && (outage.control_plane_down.is_some() || outage.refusal_by_a_webhook(id).is_some())
    {
        return None;
    }
    let (maker, _) = vendors::operator_of(&index.pod(id).workload)?;
    let (vendor, within) = (maker.name(), promotion.latest);
    if !index.cluster.all_pods().any(|pod| maker.is_operator(&pod.workload)) {
        return Some(PodForecast::untimed(
            Outcome::Unknown,
            Cause::OperatorNotFound { vendor },
            Remedy::AskTheOperator,
        ));
    }
    let (begins_at, cause) = if outage.is_a_drain {
        (0, Cause::SwitchesOver { vendor, within })
    } else {
        (operator::noticed_at(outage, evicted), Cause::StandbyPromoted { vendor, within })
    };
    Some(PodForecast {
        outcome: Outcome::Recovers,
        seconds: Some(begins_at + promotion.middle()),
        margin_seconds: promotion.margin(),
        tainted_at: evicted.tainted_at,
        causes: vec![cause],
        ..PodForecast::open()
    })
}

/// Returns a standby that the operator can promote, if this Pod is a database's primary.
///
/// In a drain the standby's node must not be cordoned, and the operator waits while another standby is starting.
pub fn successor(index: &ClusterIndex, outage: &Outage, id: usize) -> Option<usize> {
    let role = |pod: usize| vendors::database_role(&index.pod(pod).workload);
    let DatabaseRole::Primary { .. } = role(id)? else { return None };
    let mut standbys =
        index.siblings(id).iter().copied().filter(|&pod| role(pod) == Some(DatabaseRole::Standby));
    let stays = |pod: usize| outage.failure_of(index, pod).is_none();
    if !outage.is_a_drain {
        return standbys.find(|&pod| outage.serves(index, pod));
    }
    if standbys.clone().any(|pod| stays(pod) && index.pod(pod).started && !index.pod(pod).ready) {
        return None;
    }
    let is_schedulable =
        |pod: usize| index.node_of[pod].is_some_and(|node| !index.node(node).spec.unschedulable);
    standbys.find(|&pod| stays(pod) && outage.serves(index, pod) && is_schedulable(pod))
}
