//! Decides whether a PodDisruptionBudget blocks a drain.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_model::facts::PodDisruptionBudget;
use outlive_model::text::{count, few, quoted};

use super::{DrainObstacle, DrainObstacleKind};
use crate::forecast::pod::{AffectedPod, Outcome};
use crate::index::ClusterIndex;

/// The key is the PodDisruptionBudget's namespace and name.
type PodsByBudget<'a, 'b> = BTreeMap<(&'a str, &'a str), (&'a PodDisruptionBudget, Vec<&'b AffectedPod>)>;

/// Groups the evicted Pods by their PodDisruptionBudget.
///
/// The eviction API refuses a Pod that two of them select, so such a Pod is added to `obstacles` instead.
pub fn by_budget<'a, 'b>(
    index: &ClusterIndex<'a>,
    evicted: &'b [AffectedPod],
    obstacles: &mut BTreeSet<DrainObstacle>,
) -> PodsByBudget<'a, 'b> {
    let mut covered = PodsByBudget::new();
    for affected in evicted {
        let pod = index.pod(affected.pod);
        let budgets: Vec<_> = index.cluster.facts().budgets_of(pod.namespace(), pod.labels()).collect();
        if let [budget] = budgets[..] {
            let (_, pods) =
                covered.entry((pod.namespace(), &budget.metadata.name)).or_insert((budget, Vec::new()));
            pods.push(affected);
        } else if budgets.len() > 1 {
            let names: Vec<_> = budgets.iter().map(|budget| &budget.metadata.name).collect();
            let text = format!(
                "{}: its Pod cannot be evicted, because several PodDisruptionBudgets select it: {}",
                index.name_of(affected.pod),
                few(&names)
            );
            obstacles.insert(DrainObstacle { kind: DrainObstacleKind::Blocks, text });
        }
    }
    covered
}

/// These are a PodDisruptionBudget's counts of Pods before the drain.
pub struct BudgetState {
    ready: i64,
    pub required: i64,
    allowed: i64,
    /// This says why the disruption controller has not counted the Pods. The budget then allows nothing.
    not_counted: Option<String>,
}

impl BudgetState {
    pub fn of(index: &ClusterIndex, budget: &PodDisruptionBudget) -> BudgetState {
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
    pub fn blocks(
        &self,
        index: &ClusterIndex,
        budget: &PodDisruptionBudget,
        covered: &[&AffectedPod],
    ) -> Option<DrainObstacle> {
        // The eviction API takes a budget that requires no Pod for one that has not been counted yet.
        let is_met = self.not_counted.is_none() && self.required > 0 && self.ready >= self.required;
        let evicts_unready_pods = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" || is_met;
        let mut unmovable = 0;
        let mut any_moves = false;
        for affected in covered {
            let pod = index.pod(affected.pod);
            let needs_a_disruption = pod.ready || (pod.started && !evicts_unready_pods);
            if !needs_a_disruption {
                continue;
            }
            if matches!(affected.forecast.outcome, Outcome::Lost | Outcome::Stranded) {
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
        let text =
            format!("{}: PodDisruptionBudget {} {why}", index.name_of(covered[0].pod), budget.metadata.name);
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
