//! Proves a shortfall in one pool of nodes, with two bounds that hold wherever the scheduler puts each Pod.
//!
//! The Pods that cannot leave the pool must all fit on its surviving nodes. The first bound adds up their requests. The
//! second counts how many Pods of one size fit on each survivor. A new Pod counts once in both, whether it lands on the
//! node that dies or on a survivor, so neither bound depends on where it lands.
//!
//! Preemption makes no room for a victim that cannot leave the pool either. It does make room if the victim is accepted,
//! or can run outside the pool.

use std::collections::BTreeSet;

use super::amounts::{Resource, ResourceVector};
use super::census::{ArrivingPods, Census, NewPods, PodRole, is_subset, members};
use super::view::NodeId;

/// At least these requests would fit nowhere after the loss of one node.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Missing {
    pub in_total: ResourceVector,
    pub by_size: ResourceVector,
}

impl Missing {
    /// Each bound is compared with itself, so that a large shortfall of one sort does not hide the growth of the other.
    pub fn exceeds(&self, other: &Missing, resource: Resource) -> bool {
        self.in_total.of(resource) > other.in_total.of(resource)
            || self.by_size.of(resource) > other.by_size.of(resource)
    }

    pub fn of(&self, resource: Resource) -> i64 {
        self.in_total.larger_of_each(self.by_size).of(resource)
    }
}

pub struct Pool<'a> {
    census: &'a Census<'a>,
    nodes: &'a [bool],
    /// This says for each of the census's node sets whether it lies within the pool.
    confines: Vec<bool>,
    /// These are the requests of each node's Pods that would have to move within the pool.
    moving: Vec<Vec<ResourceVector>>,
}

/// This is the most room that Pods up to one priority could get on each node.
struct NodeRooms {
    /// A preempted Pod that must stay in the pool needs its room again, so it is not free.
    shared: Vec<ResourceVector>,
    /// One large Pod can push such Pods to other nodes, and take their room.
    for_one_size: Vec<ResourceVector>,
}

fn sum(all: impl Iterator<Item = ResourceVector>) -> ResourceVector {
    all.fold(ResourceVector::default(), ResourceVector::plus)
}

impl<'a> Pool<'a> {
    pub fn new(census: &'a Census<'a>, nodes: &'a [bool]) -> Pool<'a> {
        let confines: Vec<_> = census.node_sets.iter().map(|set| is_subset(set, nodes)).collect();
        let mut moving = vec![Vec::new(); nodes.len()];
        for group in &census.groups {
            if matches!(group.role, PodRole::Moves { node_set } if confines[node_set]) {
                group.nodes.iter().for_each(|&node| moving[node].push(group.requests));
            }
        }
        Pool { census, nodes, confines, moving }
    }

    /// Returns what is missing after the loss of each node.
    pub fn missing(&self, new: &NewPods) -> Vec<Missing> {
        let unplaced =
            new.unplaced.filter(|&(_, node_set)| self.confines[node_set]).map_or(0, |(count, _)| count);
        let arriving = sum(self.arriving().map(|pods| pods.requests.times(pods.count)));
        let top = &self.census.top_priority;
        let mut missing = vec![Missing::default(); self.nodes.len()];
        for priority in members(self.nodes).map(|node| top[node]).collect::<BTreeSet<_>>() {
            let rooms = self.rooms(priority, new);
            let all_room = sum(members(self.nodes).map(|node| rooms.shared[node]));
            for dead in members(self.nodes).filter(|&node| top[node] == priority) {
                let needed =
                    sum(self.moving[dead].iter().copied()).plus(new.requests.times(unplaced)).plus(arriving);
                missing[dead] = Missing {
                    in_total: needed.minus(all_room.minus(rooms.shared[dead])),
                    by_size: self.missing_by_size(dead, &rooms.for_one_size, new.requests, unplaced),
                };
            }
        }
        missing
    }

    fn arriving(&self) -> impl Iterator<Item = &ArrivingPods> {
        self.census.arriving.iter().filter(|pods| self.confines[pods.node_set])
    }

    fn rooms(&self, priority: i64, new: &NewPods) -> NodeRooms {
        let mut shared = vec![ResourceVector::default(); self.nodes.len()];
        self.census.view.nodes().for_each(|(id, node)| shared[id] = node.allocatable);
        for &(count, node) in &new.fixed {
            shared[node] = shared[node].minus(new.requests.times(count));
        }
        let mut for_one_size = shared.clone();
        for group in &self.census.groups {
            let (may_leave_its_node, may_leave_the_pool) = match group.role {
                _ if group.priority >= priority => (false, false),
                PodRole::Stays => (false, false),
                PodRole::Moves { node_set } => (true, !self.confines[node_set]),
                PodRole::Accepted => (true, true),
            };
            for &node in group.nodes {
                if !may_leave_the_pool {
                    shared[node] = shared[node].minus(group.requests);
                }
                if !may_leave_its_node {
                    for_one_size[node] = for_one_size[node].minus(group.requests);
                }
            }
        }
        NodeRooms { shared, for_one_size }
    }

    /// Tries the size of the new Pods, and the sizes of the dead node's largest Pods.
    fn missing_by_size(
        &self,
        dead: NodeId,
        rooms: &[ResourceVector],
        new: ResourceVector,
        unplaced: i64,
    ) -> ResourceVector {
        let moving = &self.moving[dead];
        let largest = |resource| {
            moving
                .iter()
                .copied()
                .max_by_key(|pod| (pod.of(resource), Resource::ALL.map(|each| pod.of(each))))
        };
        let sizes = [largest(Resource::Cpu), largest(Resource::Memory), (unplaced > 0).then_some(new)];
        let mut missing = ResourceVector::default();
        for size in sizes.into_iter().flatten() {
            let running = moving.iter().filter(|pod| pod.covers(size)).count() as i64;
            let known = self
                .arriving()
                .filter(|pods| pods.requests.covers(size))
                .fold(running, |sum, pods| sum.saturating_add(pods.count));
            let pods = known.saturating_add(if new.covers(size) { unplaced } else { 0 });
            let left_over = self.left_over(pods, size, dead, rooms);
            if left_over == 0 {
                continue;
            }
            // Each node may lack another resource. Then no resource alone explains it, and the last one is named.
            let causes = [Resource::Pods, Resource::Cpu, Resource::Memory].map(|each| size.only(each));
            let causes = causes.into_iter().filter(|&part| part != ResourceVector::default());
            let cause = causes.max_by_key(|&part| self.left_over(pods, part, dead, rooms));
            missing = missing.larger_of_each(cause.unwrap_or_default().times(left_over));
        }
        missing
    }

    /// Returns how many of these Pods find no place on the survivors.
    fn left_over(&self, mut pods: i64, size: ResourceVector, dead: NodeId, rooms: &[ResourceVector]) -> i64 {
        for node in members(self.nodes).filter(|&node| node != dead) {
            pods -= size.times_it_fits(rooms[node]).min(pods);
            if pods == 0 {
                break;
            }
        }
        pods
    }
}
