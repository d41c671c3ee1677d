//! Puts an outage together: each Pod's own fate, and then what each waits for.

use std::collections::HashSet;

use crate::forecast::Forecast;
use crate::forecast::pod::AffectedPod;
use crate::index::ClusterIndex;
use crate::outage::simulation::{Delays, play};
use crate::outage::waiting::{Settled, settle};
use crate::outage::{Outage, Timers};
use crate::scheduler::Scheduler;

/// These nodes, by their place in the cluster, die together. `namespace` narrows the rows, or is empty.
pub fn what_if(index: &ClusterIndex, nodes: &[usize], timers: Timers, namespace: &str) -> Forecast {
    let outage = Outage::new(index, nodes, timers);
    let pods = pods_of(index, nodes);
    let settled = unfold(index, &outage, |delays| play(index, &outage, &pods, HashSet::new(), delays));
    Forecast::new(index, outage, settled, namespace)
}

/// A live node is done with its Terminating Pods in a moment.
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

/// A replacement that is made late finds the room taken, and is no partner for others. So it is played again.
pub fn unfold(index: &ClusterIndex, outage: &Outage, play: impl Fn(&Delays) -> Vec<AffectedPod>) -> Settled {
    let settled = settle(index, outage, play(&Delays::new()));
    if settled.delays.is_empty() { settled } else { settle(index, outage, play(&settled.delays)) }
}

/// Whether some other node would take this Pod's replacement, once the old Pod is gone.
pub fn has_another_node(index: &ClusterIndex, pod: usize) -> bool {
    let Some(node) = index.node_of[pod] else { return false };
    let outage = Outage::drain(index, &[node], Timers::of_version(""));
    let scheduler = Scheduler::new(index, &outage, HashSet::new());
    scheduler.find(pod).is_ok() || scheduler.could_preempt(pod)
}
