//! Sorts the Pods of a view into those that would have to move and those that stay, for one judgement.

use std::collections::HashMap;

use outlive_model::object::pod::PodSpec;

use super::Headroom;
use super::amounts::{Resource, ResourceVector};
use super::demand::{Demand, Mobility};
use super::facts::CapacityFacts;
use super::profile::{PodProfile, SharedPlacement};
use super::view::{CapacityView, NodeId};

/// A change is judged in at most this many pools, which bounds the time for a request. Fewer pools only find less.
const MOST_POOLS: usize = 8;

/// These are the priorities of a Pod with no class, and of the two classes that Kubernetes brings.
const BUILT_IN_CLASSES: [(&str, i64); 3] =
    [("", 0), ("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

pub struct Census<'a> {
    pub view: &'a CapacityView,
    /// Each set says for every node whether some Pods may run there. No two sets are equal.
    pub node_sets: Vec<Vec<bool>>,
    pub groups: Vec<PodGroup<'a>>,
    pub arriving: Vec<ArrivingPods>,
    /// For each node, no Pod that looks for a new node after its loss has a higher priority than this.
    pub top_priority: Vec<i64>,
    /// This is what each node has left today.
    free: Vec<ResourceVector>,
}

pub struct PodGroup<'a> {
    pub requests: ResourceVector,
    pub priority: i64,
    pub role: PodRole,
    pub nodes: &'a [NodeId],
}

#[derive(Clone, Copy, PartialEq)]
pub enum PodRole {
    /// The Pods would have to move to a node of the set with this position.
    Moves {
        node_set: usize,
    },
    Stays,
    /// The Pods take room where they run, but need none elsewhere.
    Accepted,
}

/// These Pods of another workload are not scheduled yet. They may land on any node of the set with this position.
pub struct ArrivingPods {
    pub requests: ResourceVector,
    pub count: i64,
    pub node_set: usize,
}

/// These are all the Pods of the changed workload. They take the place of its running Pods.
#[derive(Default)]
pub struct NewPods {
    pub requests: ResourceVector,
    pub priority: i64,
    /// This many Pods would move, and the scheduler may put them on any node of the set with this position.
    pub unplaced: Option<(i64, usize)>,
    /// This many Pods will run on each of these nodes, and stay there.
    pub fixed: Vec<(i64, NodeId)>,
}

fn is_accepted(view: &CapacityView, facts: &CapacityFacts, pod: &PodProfile) -> bool {
    let by_namespace = || facts.accepts_loss_in(&pod.namespace);
    view.traits_of(pod).is_accepted.unwrap_or_else(by_namespace)
}

/// A Pod whose volume is not known may be bound to its node, so it does not count as moving.
fn placement_if_it_moves<'a>(
    view: &CapacityView,
    facts: &CapacityFacts,
    pod: &'a PodProfile,
) -> Option<&'a SharedPlacement> {
    let moves = || {
        !view.traits_of(pod).stays && pod.claims.iter().all(|claim| facts.is_movable(&pod.namespace, claim))
    };
    pod.placement.as_ref().filter(|_| moves())
}

pub fn members(set: &[bool]) -> impl Iterator<Item = NodeId> {
    (0..set.len()).filter(|&node| set[node])
}

pub fn is_subset(part: &[bool], whole: &[bool]) -> bool {
    members(part).all(|node| whole[node])
}

impl<'a> Census<'a> {
    /// The census leaves out the Pods of the `changed` workload. It also leaves out every Pod of negative priority,
    /// because such a Pod is a placeholder that is meant to give way.
    pub fn take(view: &'a CapacityView, facts: &CapacityFacts, changed: Option<&Demand>) -> Census<'a> {
        let mut census = Census {
            view,
            node_sets: Vec::new(),
            groups: Vec::new(),
            arriving: Vec::new(),
            top_priority: vec![0; view.slot_count()],
            free: vec![ResourceVector::default(); view.slot_count()],
        };
        view.nodes().for_each(|(id, node)| census.free[id] = node.allocatable);
        let mut known_sets = HashMap::new();
        for (pod, nodes) in view.profiles() {
            if pod.priority < 0 || changed.is_some_and(|changed| changed.owns(pod)) {
                continue;
            }
            let role = match placement_if_it_moves(view, facts, pod) {
                _ if is_accepted(view, facts, pod) => PodRole::Accepted,
                Some(placement) => {
                    let (node_set, choices) =
                        *known_sets.entry(placement).or_insert_with(|| census.node_set_of(&placement.0));
                    let has_nowhere_to_go = choices < 2 || (pod.is_one_per_node && nodes.len() >= choices);
                    if has_nowhere_to_go { PodRole::Stays } else { PodRole::Moves { node_set } }
                }
                None => PodRole::Stays,
            };
            for &node in nodes {
                census.free[node] = census.free[node].minus(pod.requests);
                if pod.placement.is_some() {
                    census.top_priority[node] = census.top_priority[node].max(pod.priority);
                }
            }
            census.groups.push(PodGroup { requests: pod.requests, priority: pod.priority, role, nodes });
        }
        census
    }

    /// Returns `None` unless it is certain that the workload's Pods need room, and where.
    pub fn new_pods(&mut self, demand: &Demand) -> Option<NewPods> {
        let priority = self.priority_of(&demand.priority_class).filter(|&priority| priority >= 0)?;
        let mut pods = NewPods { requests: demand.requests, priority, ..NewPods::default() };
        let (node_set, choices) = self.node_set_of(&demand.placement);
        let on_each = |count| members(&self.node_sets[node_set]).map(|node| (count, node)).collect();
        match &demand.mobility {
            Mobility::Stays => return None,
            Mobility::OnEveryNode => pods.fixed = on_each(1),
            Mobility::OnNode(name) => {
                let (node, _) = self.view.nodes().find(|&(node, _)| self.view.name_of(node) == name)?;
                pods.fixed = vec![(demand.replicas, node)];
            }
            Mobility::Moves { is_one_per_node: true } if demand.replicas >= choices as i64 => {
                pods.fixed = on_each(1);
            }
            Mobility::Moves { .. } if choices < 2 => pods.fixed = on_each(demand.replicas),
            Mobility::Moves { .. } => pods.unplaced = Some((demand.replicas, node_set)),
        }
        // A Pod that does not fit on its only node stays Pending, and takes nothing.
        for (count, node) in &mut pods.fixed {
            *count = demand.requests.times_it_fits(self.free[*node]).min(*count);
        }
        Some(pods)
    }

    /// Adds the replicas that a workload lacks, if they would move, and as many as have room today.
    pub fn expect_pods_of(&mut self, demand: &Demand, facts: &CapacityFacts) {
        if facts.accepts_loss_in(&demand.namespace) {
            return;
        }
        let Some(NewPods { requests, priority, unplaced: Some((wanted, node_set)), .. }) =
            self.new_pods(demand)
        else {
            return;
        };
        let own = self.view.profiles().filter(|(pod, _)| demand.owns(pod));
        let scheduled: i64 = own.map(|(_, nodes)| nodes.len() as i64).sum();
        let places = members(&self.node_sets[node_set]).map(|node| requests.times_it_fits(self.free[node]));
        let count = (wanted - scheduled).min(places.fold(0, i64::saturating_add));
        if count > 0 {
            self.expect_priority(priority);
            self.arriving.push(ArrivingPods { requests, count, node_set });
        }
    }

    /// Allows for Pods of this priority on any node.
    pub fn expect_priority(&mut self, priority: i64) {
        self.top_priority.iter_mut().for_each(|top| *top = priority.max(*top));
    }

    /// A pool is a set of nodes that some Pods cannot leave. The largest pool comes first.
    pub fn pools(&self) -> Vec<Vec<bool>> {
        let mut all = vec![false; self.view.slot_count()];
        self.view.nodes().for_each(|(node, _)| all[node] = true);
        let mut pools: Vec<_> =
            self.node_sets.iter().filter(|set| **set != all && members(set).count() > 1).cloned().collect();
        pools.sort_by_cached_key(|set| std::cmp::Reverse((members(set).count(), set.clone())));
        pools.insert(0, all);
        pools
    }

    /// Returns the pools in which the new Pods certainly take room. The smallest pool comes first.
    pub fn pools_touched_by(&self, pods: &NewPods) -> Vec<Vec<bool>> {
        let is_touched = |pool: &Vec<bool>| match pods.unplaced {
            Some((_, node_set)) => is_subset(&self.node_sets[node_set], pool),
            None => pods.fixed.iter().any(|&(_, node)| pool[node]),
        };
        self.pools().into_iter().rev().filter(is_touched).take(MOST_POOLS).collect()
    }

    /// Returns what is left for a Pod with no selector and no toleration, after the worst node's Pods have moved.
    pub fn headroom(&self, resource: Resource) -> Headroom {
        let any_pod = PodSpec::default();
        let mut nodes: Vec<_> =
            self.view.nodes().filter(|(_, node)| node.takes(&any_pod)).map(|(id, _)| id).collect();
        if nodes.is_empty() {
            nodes = self.view.nodes().map(|(id, _)| id).collect();
        }
        let mut lost = self.free.clone();
        for group in self.groups.iter().filter(|group| matches!(group.role, PodRole::Moves { .. })) {
            group.nodes.iter().for_each(|&node| lost[node] = lost[node].plus(group.requests));
        }
        let free = nodes.iter().fold(ResourceVector::default(), |sum, &node| sum.plus(self.free[node]));
        let left = |&node: &NodeId| (free.minus(lost[node]).of(resource), self.view.name_of(node));
        let (amount, node) = nodes.iter().map(left).min().unwrap_or_default();
        Headroom { node: node.into(), resource, amount }
    }

    /// A template names only its class. The class's priority is known from any Pod that has it.
    fn priority_of(&self, class: &str) -> Option<i64> {
        let built_in =
            BUILT_IN_CLASSES.iter().find(|(name, _)| *name == class).map(|(_, priority)| *priority);
        let of_pods = || self.view.profiles().filter(|(pod, _)| *pod.priority_class == *class);
        built_in.or_else(|| of_pods().map(|(pod, _)| pod.priority).min())
    }

    /// Returns the position of the set of nodes that take such a Pod, and their number.
    fn node_set_of(&mut self, placement: &PodSpec) -> (usize, usize) {
        let mut set = vec![false; self.view.slot_count()];
        self.view.nodes().for_each(|(id, node)| set[id] = node.takes(placement));
        let size = members(&set).count();
        let known = self.node_sets.iter().position(|known| *known == set);
        let position = known.unwrap_or(self.node_sets.len());
        if known.is_none() {
            self.node_sets.push(set);
        }
        (position, size)
    }
}
