//! Decides whether the API server's own admission refuses a replacement.

use outlive_model::ObjectKind;
use outlive_model::cluster::{Controller, Quota};
use outlive_model::text::{clip, printable, quoted};

use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;

const LONGEST_MESSAGE: usize = 300;
/// A failure with one of these words can end with nobody's help.
const WEBHOOK_IS_DOWN: &str = "failed calling webhook";
const QUOTA_IS_FULL: &str = "exceeded quota";

pub fn pod_security(index: &ClusterIndex, id: usize) -> Option<FinalOutcome> {
    let pod = index.replacement(id);
    let labels = index.cluster.facts().namespaces.get("", pod.namespace())?;
    let version = index.node_of[id].map_or("", |node| &index.node(node).status.node_info.kubelet_version);
    let (level, what) = pod.violations.refused_by(labels, version)?;
    Some(FinalOutcome::new(
        Outcome::Stranded,
        Cause::PodSecurityRefuses { level, what },
        Remedy::MeetPodSecurity,
    ))
}

pub fn limit_ranges(index: &ClusterIndex, id: usize) -> Option<FinalOutcome> {
    let pod = index.replacement(id);
    index.cluster.limit_ranges.within(pod.namespace()).find_map(|(name, range)| {
        let cause = Cause::LimitRangeRefuses { what: range.refusal(pod)?, quoted_name: quoted(name) };
        Some(FinalOutcome::new(Outcome::Stranded, cause, Remedy::SetResources))
    })
}

pub fn quotas(index: &ClusterIndex, outage: &Outage, id: usize) -> Option<FinalOutcome> {
    let pod = index.replacement(id);
    let refusals = index.cluster.quotas.within(pod.namespace()).filter_map(|(_, quota)| {
        let covers = quota.covers(pod);
        if covers == Some(false) {
            return None;
        }
        let mut refusal = missing_amount(index, quota, id).or_else(|| too_small(index, outage, quota, id))?;
        if covers.is_none() {
            refusal.outcome = Outcome::Unknown;
        }
        Some(refusal)
    });
    refusals.min_by_key(|refusal| refusal.outcome)
}

fn missing_amount(index: &ClusterIndex, quota: &Quota, id: usize) -> Option<FinalOutcome> {
    let resource = quota.missing_amount(index.replacement(id))?.into();
    let may_get_a_default = index.cluster.unread(ObjectKind::LimitRange).is_some();
    let outcome = if may_get_a_default { Outcome::Unknown } else { Outcome::Stranded };
    let cause = Cause::QuotaNeedsAmount { quoted_quota: quoted(&quota.metadata.name), resource };
    Some(FinalOutcome::new(outcome, cause, Remedy::SetResources))
}

/// If the quota has room for only some of the outage's replacements, nobody can tell which of them get it.
fn too_small(index: &ClusterIndex, outage: &Outage, quota: &Quota, id: usize) -> Option<FinalOutcome> {
    let (old, new) = (index.pod(id), index.replacement(id));
    let is_the_same_size = (&old.requests, &old.limits) == (&new.requests, &new.limits);
    if is_the_same_size && quota.lacking_resource(new, &[old], &[new]).is_none() {
        return None;
    }
    let on_dead_nodes = outage.failures.keys().flat_map(|&node| &index.pods_on[node]).copied();
    let leaving: Vec<_> = on_dead_nodes
        .filter(|&other| {
            index.pod(other).namespace() == old.namespace() && !index.pod(other).belongs_to_its_node()
        })
        .collect();
    let all_old: Vec<_> = leaving.iter().map(|&other| index.pod(other)).collect();
    let mut all_new: Vec<_> = leaving.iter().map(|&other| index.replacement(other)).collect();
    all_new.retain(|other| other.workload.meta.controller().is_some());
    let (outcome, resource) = match quota.lacking_resource(new, &all_old, &[new]) {
        Some(resource) => (Outcome::Stranded, resource),
        None => (Outcome::Unknown, quota.lacking_resource(new, &all_old, &all_new)?),
    };
    let cause =
        Cause::QuotaTooSmall { quoted_quota: quoted(&quota.metadata.name), resource: resource.into() };
    Some(FinalOutcome::new(outcome, cause, Remedy::LeaveRoomInQuota))
}

/// The forecast itself times a full quota that it has read, and a webhook that is down in a running outage.
pub fn failing_controller(index: &ClusterIndex, outage: &Outage, id: usize) -> Option<FinalOutcome> {
    let pod = index.pod(id);
    let controller = index.cluster.controller(pod)?;
    let message = controller.creation_failure.as_deref()?;
    let is_timed = (message.contains(QUOTA_IS_FULL) && index.cluster.quotas.has_namespace(pod.namespace()))
        || (message.contains(WEBHOOK_IS_DOWN) && outage.clock.is_some());
    if is_timed {
        return None;
    }
    already_refused(controller).or_else(|| Some(creation_fails(Outcome::Unknown, controller, message)))
}

/// Returns the failure that the controller reports, unless that can end with nobody's help.
pub fn already_refused(controller: &Controller) -> Option<FinalOutcome> {
    let message = controller.creation_failure.as_deref()?;
    if message.contains(WEBHOOK_IS_DOWN) || message.contains(QUOTA_IS_FULL) {
        return None;
    }
    Some(creation_fails(Outcome::Stranded, controller, message))
}

fn creation_fails(outcome: Outcome, controller: &Controller, message: &str) -> FinalOutcome {
    let message = clip(&printable(message), LONGEST_MESSAGE);
    FinalOutcome::new(
        outcome,
        Cause::CreationFails { kind: controller.kind.name(), message },
        Remedy::RepairCreation,
    )
}
