//! Decides whether a PodDisruptionBudget blocks a drain.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::cluster::Pod;
use outlive_model::facts::PodDisruptionBudget;
use outlive_model::text::{count, few};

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
        BudgetState { ready, required, allowed: budget.disruptions_allowed().unwrap_or(ready - required) }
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
        let evicts_unready_pods =
            budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" || self.ready >= self.required;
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
        let why = if self.allowed > 0 {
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
