//! Runs the steps of one forecast in order.

use std::collections::HashSet;

use crate::forecast::Forecast;
use crate::forecast::pod::AffectedPod;
use crate::index::ClusterIndex;
use crate::outage::simulation::{CreationDelays, simulate};
use crate::outage::waiting::{ResolvedOutage, settle};
use crate::outage::{Outage, Timers};
use crate::scheduler::Scheduler;

/// Forecasts an outage in which these nodes die together. A `namespace` that is not empty limits the rows.
pub fn what_if(index: &ClusterIndex, nodes: &[usize], timers: Timers, namespace: &str) -> Forecast {
    let outage = Outage::new(index, nodes, timers);
    let pods = pods_of(index, nodes);
    let settled =
        simulate_with_waits(index, &outage, |delays| simulate(index, &outage, &pods, HashSet::new(), delays));
    Forecast::new(index, outage, settled, namespace)
}

/// Returns the nodes' Pods. It leaves out a Ready node's Terminating Pods, which are gone in a moment.
pub fn pods_of(index: &ClusterIndex, nodes: &[usize]) -> Vec<usize> {
    let mut pods = Vec::new();
    for &node in nodes {
        let is_alive = index.node(node).is_ready();
        pods.extend(
            index.pods_on[node].iter().filter(|&&pod| !(is_alive && index.pod(pod).is_terminating())),
        );
    }
    pods
}

/// Simulates the outage, and adds the time that Pods wait for each other.
///
/// A replacement that is created late may find the capacity taken, and cannot satisfy an earlier Pod's affinity. So the
/// simulation runs a second time if a wait delays the creation of a Pod.
pub fn simulate_with_waits(
    index: &ClusterIndex,
    outage: &Outage,
    simulate: impl Fn(&CreationDelays) -> Vec<AffectedPod>,
) -> ResolvedOutage {
    let settled = settle(index, outage, simulate(&CreationDelays::new()));
    if settled.delays.is_empty() {
        return settled;
    }
    settle(index, outage, simulate(&settled.delays)).with_causes_of_delays(&settled)
}

/// Returns another node that has room for a copy of this Pod, with no preemption.
pub fn another_node(index: &ClusterIndex, pod: usize) -> Option<usize> {
    let outage = Outage::drain(index, &[index.node_of[pod]?], Timers::of_version(""));
    let found = Scheduler::new(index, &outage, HashSet::new()).find(pod).ok();
    found.filter(|&node| Some(node) != index.node_of[pod])
}

/// Returns whether another node would take this Pod's replacement, once the old Pod is gone.
pub fn has_another_node(index: &ClusterIndex, pod: usize) -> bool {
    let Some(node) = index.node_of[pod] else { return false };
    let outage = Outage::drain(index, &[node], Timers::of_version(""));
    let scheduler = Scheduler::new(index, &outage, HashSet::new());
    scheduler.find(pod).is_ok() || scheduler.could_preempt(pod)
}
