//! Decides what a vendor does about the PodDisruptionBudget of a Pod that a drain evicts.

use outlive_model::cluster::Pod;
use outlive_model::facts::storage::AccessMode;
use outlive_model::vendors::{self, BudgetHandling};

use super::standby;
use crate::index::ClusterIndex;
use crate::outage::Outage;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum VendorBudget {
    /// The budget counts the eviction as it counts any other.
    Applies,
    /// The vendor moves the Pod itself, so the budget blocks nothing.
    Bypassed,
    /// All the budget's Pods on one node together use one disruption.
    OneForTheNode,
    /// The Pod changes roles with this standby. The standby's budget then decides the eviction, in place of its own.
    SwitchesWith { standby: usize },
}

pub fn vendor_budget(index: &ClusterIndex, outage: &Outage, id: usize) -> VendorBudget {
    if let Some(standby) = standby::successor(index, outage, id) {
        return VendorBudget::SwitchesWith { standby };
    }
    let pod = index.pod(id);
    let is_bypassed = match vendors::budget_handling(&pod.workload) {
        None => false,
        Some(BudgetHandling::OneEvictionFreesTheNode) => return VendorBudget::OneForTheNode,
        Some(BudgetHandling::MigratesLive) => has_only_shared_claims(index, pod),
        Some(BudgetHandling::RestartsThroughAHelper) => {
            // The operator restarts a Pod only while the others can stand in for it.
            index.siblings(id).iter().all(|&sibling| index.serves_on_a_ready_node(sibling))
                && index.cluster.obstacles(pod).pin.is_none()
                && has_a_drain_helper(index, pod)
        }
    };
    if is_bypassed { VendorBudget::Bypassed } else { VendorBudget::Applies }
}

pub(super) fn has_only_shared_claims(index: &ClusterIndex, pod: &Pod) -> bool {
    let claims = &index.cluster.facts().claims;
    let access = |name| claims.get(pod.namespace(), name)?.access;
    pod.spec().claim_names().all(|name| access(name) == Some(AccessMode::ManyNodes))
}

fn has_a_drain_helper(index: &ClusterIndex, pod: &Pod) -> bool {
    let Some((vendor, _)) = vendors::operator_of(&pod.workload) else { return false };
    index.cluster.all_pods().any(|other| other.is_serving() && vendor.is_drain_helper(&other.workload))
}
