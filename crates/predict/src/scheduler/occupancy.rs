//! Tracks which Pods the scheduler sees on which node, while replacements fill the surviving nodes.

use std::collections::HashSet;

use outlive_model::cluster::Pod;

use crate::index::ClusterIndex;
use crate::outage::Outage;

#[derive(Clone)]
pub struct Occupancy<'a> {
    pub index: &'a ClusterIndex<'a>,
    pub outage: &'a Outage,
    /// The dead nodes have been released, so their Pods are gone.
    pub released: bool,
    /// Each pair is a replaced Pod, and the node of its replacement.
    pub scheduled: Vec<(usize, usize)>,
    /// The scheduler ignores these Pods, because a replacement in `scheduled` stands for each.
    pub absent: HashSet<usize>,
}

/// The scheduler sees this Pod on this node.
pub struct PlacedPod<'a> {
    pub pod: &'a Pod,
    pub node: usize,
    pub terminating: bool,
}

impl<'a> Occupancy<'a> {
    /// Returns those of the `old` Pods that still exist, and all replacements so far.
    pub fn seen(&self, old: impl Iterator<Item = usize>) -> impl Iterator<Item = PlacedPod<'a>> {
        let new = self.scheduled.iter().map(|&(pod, node)| PlacedPod {
            pod: self.index.replacement(pod),
            node,
            terminating: false,
        });
        old.filter_map(|pod| self.still_there(pod)).chain(new)
    }

    /// Returns the Pods that use capacity on a healthy node.
    pub fn pods_on(&self, node: usize) -> impl Iterator<Item = &'a Pod> {
        let all = self.seen(self.index.pods_on[node].iter().copied());
        all.filter(move |seen| seen.node == node).map(|seen| seen.pod)
    }

    pub fn still_there(&self, id: usize) -> Option<PlacedPod<'a>> {
        if self.absent.contains(&id) {
            return None;
        }
        let pod = self.index.pod(id);
        let node = self.index.node_of[id]?;
        let Some(failure) = self.outage.failures.get(&node) else {
            // On a live node a Terminating Pod is gone long before this matters.
            if pod.is_terminating() && self.index.node(node).is_ready() {
                return None;
            }
            return Some(PlacedPod { pod, node, terminating: pod.is_terminating() });
        };
        if self.outage.is_a_drain {
            return pod.belongs_to_its_node().then_some(PlacedPod { pod, node, terminating: false });
        }
        let evicted = pod.spec().leaves_a_dead_node();
        let removed_by_a_release = !pod.outlasts_release() || (evicted && failure.tainted_at.is_some());
        if (self.released && removed_by_a_release) || (evicted && pod.spec().vanishes_on_eviction()) {
            return None;
        }
        Some(PlacedPod { pod, node, terminating: evicted })
    }
}
