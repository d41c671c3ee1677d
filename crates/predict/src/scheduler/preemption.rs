//! Finds the Pods that the scheduler would preempt to make room for a replacement.

use std::cmp::Reverse;

use outlive_model::cluster::Pod;

use super::{Candidate, MAX_SCORED_NODES, Scheduler};

impl<'a> Scheduler<'a> {
    /// Returns whether the Pod would fit on some node if Pods of lower priority were preempted.
    pub fn could_preempt(&self, pod: usize) -> bool {
        !self.victims(pod).is_empty()
    }

    /// Returns the likely victims of a replacement that fits no node, or none if preemption does not help.
    ///
    /// The scheduler prefers the node whose victims have the lowest priority, and then the one with the fewest.
    pub fn victims(&self, id: usize) -> Vec<&'a Pod> {
        let pod = self.index.replacement(id);
        if !pod.preempts || pod.priority <= self.index.scheduling.lowest_priority {
            return Vec::new();
        }
        let Err(failure) = self.search(id) else { return Vec::new() };
        let candidate = self.candidate(id);
        let choices = failure.full_nodes.iter().filter_map(|&node| self.victims_on(&candidate, node));
        let cost = |victims: &Vec<&Pod>| (victims.iter().map(|victim| victim.priority).max(), victims.len());
        choices.take(MAX_SCORED_NODES).min_by_key(cost).unwrap_or_default()
    }

    /// Removes every Pod of lower priority, and then puts back as many as fit, the most important first.
    fn victims_on(&self, candidate: &Candidate<'a>, node: usize) -> Option<Vec<&'a Pod>> {
        let mut lesser: Vec<_> =
            self.occupancy.pods_on(node).filter(|other| other.priority < candidate.pod.priority).collect();
        let mut free = self.free(node).clone();
        for other in &lesser {
            free.merge(&other.requests, i64::saturating_add);
        }
        self.fit(candidate, node, &free).ok()?;
        lesser.sort_by_key(|other| Reverse(other.priority));
        let mut victims = Vec::new();
        for other in lesser {
            free.merge(&other.requests, i64::saturating_sub);
            if self.fit(candidate, node, &free).is_err() {
                free.merge(&other.requests, i64::saturating_add);
                victims.push(other);
            }
        }
        Some(victims)
    }
}
