//! Finds the volumes that a replacement cannot get, although no filter of the scheduler rejects its node.

use std::collections::{BTreeMap, HashMap, HashSet};

use outlive_model::cluster::Pod;
use outlive_model::facts::storage::AccessMode;
use outlive_model::text::{few, quoted};

use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::scheduler::{Scheduler, csi_volumes};

pub fn deleted_claim(index: &ClusterIndex, pod: &Pod) -> Option<FinalOutcome> {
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

/// Returns the Pods that have no node yet, and whose claim is being provisioned for a dead node.
///
/// A provisioner that runs elsewhere may still finish or give up, unless its volumes are local to their node.
pub fn waiting_for_a_dead_node(index: &ClusterIndex, outage: &Outage) -> Vec<AffectedPod> {
    let facts = index.cluster.facts();
    let is_dead = |name: &str| outage.failures.keys().any(|&node| index.node(node).name() == name);
    let affected = |&id: &usize| {
        let pod = index.pod(id);
        pod.spec().claim_names().find_map(|name| {
            let claim = facts.claims.get(pod.namespace(), name)?;
            let node = claim.selected_node.as_deref().filter(|node| is_dead(node))?;
            let class = claim.class.as_deref().and_then(|class| facts.classes.get("", class));
            let outcome = if class.is_some_and(|class| class.node_bound) {
                Outcome::Stranded
            } else {
                Outcome::Unknown
            };
            let cause = Cause::ClaimSelectedNode { quoted_claim: quoted(name), node: node.into() };
            let forecast = PodForecast::untimed(outcome, cause, Remedy::RecreateClaim);
            Some(AffectedPod { pod: id, node: node.into(), forecast })
        })
    };
    index.scheduling.unscheduled.iter().filter_map(affected).collect()
}

/// The scheduler does not ask whether a node runs the driver of a Pod's volume.
pub fn missing_driver(index: &ClusterIndex, scheduler: &Scheduler, id: usize) -> Option<FinalOutcome> {
    csi_volumes(index.cluster, index.replacement(id)).find_map(|(driver, _)| {
        let without = index.scheduling.nodes_without_driver.get(driver)?;
        let choices = scheduler.fitting(id, without.iter().copied());
        let nodes: Vec<_> = choices.map(|node| index.node(node).name()).collect();
        if nodes.is_empty() {
            return None;
        }
        let may_get_another = scheduler.choices(id).any(|node| without.binary_search(&node).is_err());
        let outcome = if may_get_another { Outcome::Unknown } else { Outcome::Stranded };
        let cause = Cause::DriverMissing { driver: driver.into(), nodes: few(&nodes) };
        Some(FinalOutcome::new(outcome, cause, Remedy::RunDriver))
    })
}

/// This follows the replacements that use a claim which attaches to one node only.
#[derive(Default)]
pub struct SharedClaims<'a> {
    /// The key is a namespace and a claim. The Pods are in the order of scheduling.
    users: BTreeMap<(&'a str, &'a str), Vec<usize>>,
    /// The first user of each claim has taken it to this node.
    attached_to: HashMap<(&'a str, &'a str), usize>,
    /// Nothing forces the users of these claims onto one node.
    parted: HashSet<(&'a str, &'a str)>,
}

impl<'a> SharedClaims<'a> {
    /// Notes that a replacement is about to get this node.
    pub fn add(&mut self, index: &ClusterIndex<'a>, scheduler: &Scheduler, id: usize, node: usize) {
        let (pod, facts) = (index.pod(id), index.cluster.facts());
        for name in pod.spec().claim_names() {
            let volume = facts.claims.get(pod.namespace(), name).and_then(|claim| facts.volume_of(claim));
            if !volume.is_some_and(|volume| {
                volume.access == Some(AccessMode::OneNode) && facts.needs_attaching(volume)
            }) {
                continue;
            }
            let key = (pod.namespace(), name);
            let users = self.users.entry(key).or_default();
            let attached_to = *self.attached_to.entry(key).or_insert(node);
            if users.iter().any(|&other| other != id)
                && scheduler.choices(id).any(|choice| choice != attached_to)
            {
                self.parted.insert(key);
            }
            users.push(id);
        }
    }

    /// Returns each Pod whose replacement may lose its volume to another's.
    pub fn conflicts(&self, index: &ClusterIndex) -> Vec<(usize, FinalOutcome)> {
        let mut conflicts = Vec::new();
        for ((_, claim), users) in self.users.iter().filter(|(key, _)| self.parted.contains(key)) {
            for &pod in users {
                let Some(&other) = users.iter().find(|&&other| other != pod) else { continue };
                let cause =
                    Cause::SharedClaim { quoted_claim: quoted(claim), pod: index.pod(other).name().into() };
                conflicts.push((pod, FinalOutcome::new(Outcome::Unknown, cause, Remedy::KeepTogether)));
            }
        }
        conflicts
    }
}
