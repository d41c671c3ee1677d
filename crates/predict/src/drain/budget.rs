//! Decides whether a PodDisruptionBudget blocks a drain.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_model::facts::PodDisruptionBudget;
use outlive_model::text::{count, few, quoted};

use super::{DrainObstacle, DrainObstacleKind};
use crate::forecast::pod::{AffectedPod, Outcome};
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::replacement::budgets::{VendorBudget, vendor_budget};

/// A budget decides on this eviction.
struct BudgetedEviction<'b> {
    affected: &'b AffectedPod,
    handling: VendorBudget,
    /// No other node takes the Pod, so its disruption does not come back.
    is_unmovable: bool,
}

/// The key is the PodDisruptionBudget's namespace and name.
type PodsByBudget<'a, 'b> =
    BTreeMap<(&'a str, &'a str), (&'a PodDisruptionBudget, Vec<BudgetedEviction<'b>>)>;

/// This is what the PodDisruptionBudgets do to a drain.
#[derive(Default)]
pub struct BudgetEffects {
    pub obstacles: BTreeSet<DrainObstacle>,
    /// These Pods keep running until others have taken over.
    pub spared: HashSet<usize>,
}

pub fn effects(index: &ClusterIndex, outage: &Outage, evicted: &[AffectedPod]) -> BudgetEffects {
    let mut effects = BudgetEffects::default();
    for (budget, covered) in by_budget(index, outage, evicted, &mut effects).into_values() {
        let state = BudgetState::of(index, budget);
        effects.obstacles.extend(state.blocks(index, budget, &covered));
        if state.required > 0 {
            effects
                .spared
                .extend(covered.iter().filter(|each| each.is_spared()).map(|each| each.affected.pod));
        }
    }
    effects
}

impl BudgetedEviction<'_> {
    /// A budget does not keep up a Pod that cannot move, or a primary that switches over.
    fn is_spared(&self) -> bool {
        !self.is_unmovable && !matches!(self.handling, VendorBudget::SwitchesWith { .. })
    }
}

/// Groups the evicted Pods by the PodDisruptionBudget that decides on them.
///
/// The eviction API refuses a Pod that two of them select, so such a Pod becomes an obstacle instead.
fn by_budget<'a, 'b>(
    index: &ClusterIndex<'a>,
    outage: &Outage,
    evicted: &'b [AffectedPod],
    effects: &mut BudgetEffects,
) -> PodsByBudget<'a, 'b> {
    let mut covered = PodsByBudget::new();
    for affected in evicted {
        let pod = index.pod(affected.pod);
        let handling = vendor_budget(index, outage, affected.pod);
        let (labels, is_unmovable) = match handling {
            VendorBudget::Bypassed => {
                effects.spared.insert(affected.pod);
                continue;
            }
            VendorBudget::SwitchesWith { standby } => {
                (index.pod(standby).labels(), index.cluster.obstacles(pod).certain_pin().is_some())
            }
            VendorBudget::Applies | VendorBudget::OneForTheNode => {
                (pod.labels(), matches!(affected.forecast.outcome, Outcome::Lost | Outcome::Stranded))
            }
        };
        let budgets: Vec<_> = index.cluster.facts().budgets_of(pod.namespace(), labels).collect();
        if let [budget] = budgets[..] {
            let (_, pods) =
                covered.entry((pod.namespace(), &budget.metadata.name)).or_insert((budget, Vec::new()));
            pods.push(BudgetedEviction { affected, handling, is_unmovable });
        } else if budgets.len() > 1 {
            let names: Vec<_> = budgets.iter().map(|budget| &budget.metadata.name).collect();
            let text = format!(
                "{}: its Pod cannot be evicted, because several PodDisruptionBudgets select it: {}",
                index.name_of(affected.pod),
                few(&names)
            );
            effects.obstacles.insert(DrainObstacle { kind: DrainObstacleKind::Blocks, text });
        }
    }
    covered
}

/// These are a PodDisruptionBudget's counts of Pods before the drain.
struct BudgetState {
    ready: i64,
    required: i64,
    allowed: i64,
    /// This says why the disruption controller has not counted the Pods. The budget then allows nothing.
    not_counted: Option<String>,
}

impl BudgetState {
    fn of(index: &ClusterIndex, budget: &PodDisruptionBudget) -> BudgetState {
        let cluster = index.cluster;
        let is_selected =
            |pod: &&Pod| pod.namespace() == budget.metadata.namespace && budget.selects(pod.labels());
        let selected: Vec<_> = cluster.all_pods().filter(is_selected).collect();
        let workloads: BTreeMap<_, _> = selected
            .iter()
            .map(|pod| (cluster.root_owner(pod), cluster.wanted_replicas(pod).unwrap_or(1)))
            .collect();
        let ready = selected.iter().filter(|pod| pod.is_serving()).count() as i64;
        let required = budget.required_ready_pods(workloads.values().sum());
        let not_counted = why_not_counted(budget, &selected);
        let allowed =
            if not_counted.is_some() { 0 } else { budget.disruptions_allowed().unwrap_or(ready - required) };
        BudgetState { ready, required, allowed, not_counted }
    }

    /// Returns an obstacle if evicting the `covered` Pods needs more disruptions than are allowed.
    ///
    /// A Pod that becomes Ready on another node gives its disruption back, so all such Pods together need only one.
    /// Each Pod that cannot move uses one up.
    fn blocks(
        &self,
        index: &ClusterIndex,
        budget: &PodDisruptionBudget,
        covered: &[BudgetedEviction],
    ) -> Option<DrainObstacle> {
        // The eviction API takes a budget that requires no Pod for one that has not been counted yet.
        let is_met = self.not_counted.is_none() && self.required > 0 && self.ready >= self.required;
        let evicts_unready_pods = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" || is_met;
        let mut unmovable = 0;
        let mut any_moves = false;
        let mut freed_nodes = HashSet::new();
        for eviction in covered {
            let pod = index.pod(eviction.affected.pod);
            let needs_a_disruption = pod.ready || (pod.started && !evicts_unready_pods);
            if !needs_a_disruption {
                continue;
            }
            if eviction.handling == VendorBudget::OneForTheNode && !freed_nodes.insert(pod.node()) {
                continue;
            }
            if eviction.is_unmovable {
                unmovable += 1;
            } else {
                any_moves = true;
            }
        }
        if unmovable + i64::from(any_moves) <= self.allowed.max(0) {
            return None;
        }
        let why = if let Some(cause) = &self.not_counted {
            format!("allows no eviction, because {cause}")
        } else if self.allowed > 0 {
            let (allowed, unmovable) =
                (count(self.allowed as usize, "eviction"), count(unmovable as usize, "Pod"));
            format!("allows {allowed}, but {unmovable} cannot move to another node")
        } else {
            format!("allows no eviction: it requires {} Ready, and has {}", self.required, self.ready)
        };
        let text = format!(
            "{}: PodDisruptionBudget {} {why}",
            index.name_of(covered[0].affected.pod),
            budget.metadata.name
        );
        Some(DrainObstacle { kind: DrainObstacleKind::Blocks, text })
    }
}

fn why_not_counted(budget: &PodDisruptionBudget, selected: &[&Pod]) -> Option<String> {
    // A budget that was counted once can fail later, and its status then says so.
    let may_have_failed = budget.sync_failure().is_some() || budget.disruptions_allowed().is_none();
    let mut owners = selected.iter().filter_map(|pod| pod.workload.known_owner());
    if may_have_failed
        && budget.needs_a_scale()
        && let Some(kind) = owners.find(|kind| matches!(kind, ObjectKind::Job | ObjectKind::DaemonSet))
    {
        return Some(format!(
            "Kubernetes cannot count the Pods of a {} for it. Give it a whole number in minAvailable",
            kind.name()
        ));
    }
    if let Some(error) = budget.sync_failure() {
        return Some(format!("Kubernetes cannot count its Pods: {}", quoted(error)));
    }
    budget.was_never_synced().then(|| "Kubernetes has not counted its Pods yet".into())
}
