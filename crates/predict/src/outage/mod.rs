//! Which nodes are away, and when the node controller taints each, if it does at all.

pub mod control_plane;
mod delay;
mod eviction;
pub mod releases;
mod replacement;
mod risk;
pub mod simulation;
pub mod storage_daemons;
pub mod waiting;

use std::collections::{BTreeMap, HashMap, HashSet};

use outlive_model::ObjectKind;
use outlive_model::failover::NodeLossTaint;

use crate::index::{ClusterIndex, Zone, counts_for_its_zone};
use crate::outage::control_plane::ControlPlaneDown;
use crate::outage::releases::{DeadNode, ExpectedRelease};

/// The controller manager's timers, in seconds, and its pace.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timers {
    pub grace_period: i64,
    pub monitor_period: i64,
    pub taint_interval: i64,
    pub quota_sync: i64,
    /// How many calls each of its controllers makes in a second.
    pub api_rate: i64,
}

/// The brake on mass failure holds from this many unready nodes, and this share of their zone.
const BRAKE_NODES: usize = 3;
const BRAKE_PERCENT: usize = 55;
/// Larger zones are slowed by the brake on mass failure, not stopped.
const LARGE_ZONE: usize = 50;
const SLOW_TAINT_INTERVAL: i64 = 100;

impl Timers {
    /// The defaults of a version such as `v1.34.3+k3s1`; of the newest, where it cannot be read.
    pub fn of_version(version: &str) -> Timers {
        let minor = outlive_model::object::minor_version(version);
        let grace_period = if minor.is_some_and(|minor| minor < 32) { 40 } else { 50 };
        Timers { grace_period, monitor_period: 5, taint_interval: 10, quota_sync: 300, api_rate: 20 }
    }

    /// The check after the one that marks the node is the one that taints it.
    pub fn detection(&self) -> i64 {
        self.grace_period + self.monitor_period
    }
}

#[derive(Debug, Clone)]
pub struct NodeFailure {
    pub taint: NodeLossTaint,
    /// `None` where the brake on mass failure holds.
    pub tainted_at: Option<i64>,
    pub margin: i64,
    pub release: Option<ExpectedRelease>,
    /// How long after the outage's first node it went silent.
    pub since: i64,
}

/// For an outage that is under way, in seconds since 1970.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    pub began: i64,
    pub now: i64,
}

#[derive(Debug, Clone)]
pub struct Outage {
    pub timers: Timers,
    pub deaths: BTreeMap<usize, NodeFailure>,
    pub headless: Option<ControlPlaneDown>,
    pub clock: Option<Clock>,
    /// The nodes do not die, but are drained and then rebooted.
    pub is_a_drain: bool,
    /// The Pods that a budget keeps running in a drain until others have taken over.
    pub spared: HashSet<usize>,
    pub warnings: Vec<String>,
}

impl Outage {
    /// These nodes go silent at the same moment.
    pub fn new(index: &ClusterIndex, nodes: &[usize], timers: Timers) -> Outage {
        let mut outage = Outage::of(index, deaths(index, nodes, timers), timers);
        if outage.headless.is_some() {
            return outage;
        }
        outage.time_the_releases(index, nodes);
        if outage.deaths.values().any(|death| death.tainted_at.is_none() && death.release.is_none()) {
            outage
                .warn("so many nodes are down that Kubernetes stops evicting; releasing a node still works");
            if nodes.iter().any(|&node| index.node(node).is_ready()) {
                outage.warn("one of them may still be tainted before the rest are counted");
            }
        }
        outage
    }

    pub fn drain(index: &ClusterIndex, nodes: &[usize], timers: Timers) -> Outage {
        let death = NodeFailure {
            taint: NodeLossTaint::Unreachable,
            tainted_at: None,
            margin: 0,
            release: None,
            since: 0,
        };
        let deaths = nodes.iter().map(|&node| (node, death.clone())).collect();
        Outage { is_a_drain: true, warnings: Vec::new(), ..Outage::of(index, deaths, timers) }
    }

    fn of(index: &ClusterIndex, deaths: BTreeMap<usize, NodeFailure>, timers: Timers) -> Outage {
        let mut outage = Outage {
            timers,
            deaths,
            headless: None,
            clock: None,
            is_a_drain: false,
            spared: HashSet::new(),
            warnings: Vec::new(),
        };
        outage.check_control_plane(index);
        outage
    }

    /// How long after the outage's first node this one went silent.
    pub fn since(&self, index: &ClusterIndex, node: &str) -> i64 {
        self.deaths.iter().find(|&(&id, _)| index.node(id).name() == node).map_or(0, |(_, death)| death.since)
    }

    /// How long the outage has lasted.
    pub fn age(&self) -> Option<i64> {
        self.clock.map(|clock| clock.now - clock.began)
    }

    /// The death of the node that a Pod is on.
    pub fn death_of(&self, index: &ClusterIndex, pod: usize) -> Option<&NodeFailure> {
        self.deaths.get(&index.node_of[pod]?)
    }

    /// The ready Pods of this Pod's workload on nodes that live.
    pub fn serving(&self, index: &ClusterIndex, pod: usize) -> impl Iterator<Item = usize> {
        index.siblings(pod).iter().copied().filter(|&other| self.serves(index, other))
    }

    pub fn serves(&self, index: &ClusterIndex, pod: usize) -> bool {
        let stays =
            index.node_of[pod].is_some_and(|node| self.is_alive(index, node)) || self.spared.contains(&pod);
        stays && index.pod(pod).is_serving()
    }

    /// Whether this Pod's StatefulSet is left with less than the majority that its budget asks for.
    pub fn lacks_its_majority(&self, index: &ClusterIndex, id: usize) -> bool {
        let pod = index.pod(id);
        if pod.workload.known_owner() != Some(ObjectKind::StatefulSet) {
            return false;
        }
        let Some(replicas) = index.cluster.wanted_replicas(pod) else { return false };
        let majority = replicas / 2 + 1;
        let mut budgets = index.cluster.facts().budgets_of(pod.namespace(), pod.labels());
        budgets.any(|budget| budget.required_ready_pods(replicas) >= majority)
            && (self.serving(index, id).count() as i64) < majority
    }

    /// The release of the last of the nodes; `None` where one is never released.
    pub fn last_release(&self) -> Option<&ExpectedRelease> {
        let all: Option<Vec<_>> = self.deaths.values().map(|death| death.release.as_ref()).collect();
        all?.into_iter().max_by_key(|release| release.at)
    }

    fn time_the_releases(&mut self, index: &ClusterIndex, nodes: &[usize]) {
        let is_dead = |name: &str| nodes.iter().any(|&node| index.node(node).name() == name);
        for (&id, death) in &mut self.deaths {
            let pods = index.pods_on[id].iter().map(|&pod| index.pod(pod)).collect();
            let node = DeadNode { name: index.node(id).name(), pods, tainted_at: death.tainted_at };
            death.release = index.releases.of(index.cluster, &node, is_dead);
        }
    }

    pub fn is_alive(&self, index: &ClusterIndex, node: usize) -> bool {
        !self.deaths.contains_key(&node) && index.node(node).is_ready()
    }

    fn check_control_plane(&mut self, index: &ClusterIndex) {
        let plane = &index.control_plane;
        let dies = |node| self.deaths.contains_key(&node) && index.node(node).is_ready();
        let lives = |node| self.is_alive(index, node);
        let headless = plane.without(dies, lives);
        let warning = if let Some(ControlPlaneDown { what, is_certain }) = headless {
            let takes = if is_certain { "takes" } else { "may take" };
            format!(
                "this {takes} {what} with it: running Pods go on, but nothing is evicted, rescheduled or released"
            )
        } else if plane.servers.iter().any(|&node| dies(node)) {
            "a control-plane node is among them; if it leads, an election adds about 20 s".into()
        } else {
            return;
        };
        self.headless = headless;
        self.warn(warning);
    }

    fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }
}

fn deaths(index: &ClusterIndex, nodes: &[usize], timers: Timers) -> BTreeMap<usize, NodeFailure> {
    let mut zones = index.zones.clone();
    // For each zone, how many of its nodes queue for a taint.
    let mut queues: HashMap<usize, i64> = HashMap::new();
    for &id in nodes {
        let node = index.node(id);
        if node.is_ready() && counts_for_its_zone(node) {
            zones[index.zone_of[id]].unready += 1;
        }
        if NodeLossTaint::BOTH.iter().all(|taint| node.taint(taint.key(), "NoExecute").is_none()) {
            *queues.entry(index.zone_of[id]).or_default() += 1;
        }
    }
    let all_dark = zones.iter().all(|zone| zone.unready == zone.size);
    let mut deaths = BTreeMap::new();
    for &id in nodes {
        let zone = index.zone_of[id];
        let mut death = NodeFailure {
            taint: NodeLossTaint::Unreachable,
            tainted_at: None,
            margin: 0,
            release: None,
            since: 0,
        };
        if !all_dark && let Some(interval) = taint_interval(zones[zone], timers) {
            // The order within a zone cannot be known, so each node is given the middle of the queue.
            let others = queues.get(&zone).map_or(0, |queue| queue - 1);
            death.margin = others * interval / 2;
            death.tainted_at = Some(timers.detection() + death.margin);
        }
        deaths.insert(id, death);
    }
    deaths
}

/// `None` where the brake on mass failure stops the tainting.
fn taint_interval(Zone { size, unready }: Zone, timers: Timers) -> Option<i64> {
    // A zone that is wholly dark is drained at full speed, as long as another lives.
    let is_braked = unready < size && unready >= BRAKE_NODES && unready * 100 >= size * BRAKE_PERCENT;
    if !is_braked {
        Some(timers.taint_interval)
    } else if size > LARGE_ZONE {
        Some(SLOW_TAINT_INTERVAL)
    } else {
        None
    }
}
