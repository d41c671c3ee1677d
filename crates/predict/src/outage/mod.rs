//! Describes an outage: which nodes are down, and when the node controller taints each of them.
//!
//! A Pod of a dead node then passes through `eviction`, `replacement`, `simulation` and `waiting`, in that order.

pub mod control_plane;
mod delay;
mod eviction;
pub mod refusal;
pub mod releases;
pub mod replacement;
mod risk;
pub mod simulation;
pub mod storage_daemons;
pub mod waiting;
mod webhooks;

use std::collections::{BTreeMap, HashMap, HashSet};

use outlive_model::failover::NodeLossTaint;

use crate::forecast::pod::FinalOutcome;
use crate::index::{ClusterIndex, ZoneHealth, counts_for_its_zone};
use crate::outage::control_plane::ControlPlaneDown;
use crate::outage::releases::{DeadNode, ExpectedRelease};
use crate::outage::webhooks::WebhookRefusals;

/// These are the controller manager's settings. The times are in seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timers {
    pub grace_period: i64,
    pub monitor_period: i64,
    pub taint_interval: i64,
    pub quota_sync: i64,
    /// Each controller makes this many API calls in a second.
    pub api_rate: i64,
}

/// Kubernetes brakes its evictions when at least this many nodes, and this share of their zone, are not Ready.
const BRAKE_NODES: usize = 3;
const BRAKE_PERCENT: usize = 55;
/// In a zone with more nodes than this, the brake slows the evictions. In a smaller zone it stops them.
const LARGE_ZONE: usize = 50;
const SLOW_TAINT_INTERVAL: i64 = 100;

impl Timers {
    /// Returns the defaults of a version such as `v1.34.3+k3s1`. A version that does not parse gets the newest
    /// defaults.
    pub fn of_version(version: &str) -> Timers {
        let minor = outlive_model::object::minor_version(version);
        let grace_period = if minor.is_some_and(|minor| minor < 32) { 40 } else { 50 };
        Timers { grace_period, monitor_period: 5, taint_interval: 10, quota_sync: 300, api_rate: 20 }
    }

    /// Returns the seconds until a node is tainted. One check marks the node, and the next check taints it.
    pub fn detection(&self) -> i64 {
        self.grace_period + self.monitor_period
    }
}

#[derive(Debug, Clone)]
pub struct NodeFailure {
    pub taint: NodeLossTaint,
    /// This is `None` if so many nodes are down that Kubernetes stops evicting.
    pub tainted_at: Option<i64>,
    pub margin: i64,
    pub release: Option<ExpectedRelease>,
    /// The node stopped this many seconds after the outage's first node.
    pub since: i64,
}

/// The clock belongs to an outage that has already begun. Its times are seconds since 1970.
#[derive(Debug, Clone, Copy)]
pub struct OutageClock {
    pub began: i64,
    pub now: i64,
}

#[derive(Debug, Clone)]
pub struct Outage {
    pub timers: Timers,
    pub failures: BTreeMap<usize, NodeFailure>,
    pub control_plane_down: Option<ControlPlaneDown>,
    pub clock: Option<OutageClock>,
    /// The nodes do not die, but are drained and then rebooted.
    pub is_a_drain: bool,
    /// In a drain, a PodDisruptionBudget keeps these Pods running until others have taken over.
    pub spared: HashSet<usize>,
    pub warnings: Vec<String>,
    refusals: WebhookRefusals,
}

impl Outage {
    /// Returns an outage in which these nodes stop at the same moment.
    pub fn new(index: &ClusterIndex, nodes: &[usize], timers: Timers) -> Outage {
        Outage::without_webhooks(index, nodes, timers).with_webhooks(index)
    }

    /// Adds what the webhooks that are down refuse. That depends on the times of the taints, so it comes last.
    pub fn with_webhooks(mut self, index: &ClusterIndex) -> Outage {
        webhooks::apply(index, &mut self);
        self
    }

    pub fn without_webhooks(index: &ClusterIndex, nodes: &[usize], timers: Timers) -> Outage {
        let mut outage = Outage::of(index, failures(index, nodes, timers), timers);
        if outage.control_plane_down.is_some() {
            return outage;
        }
        outage.time_the_releases(index, nodes);
        if outage.failures.values().any(|failure| failure.tainted_at.is_none() && failure.release.is_none()) {
            outage
                .warn("so many nodes are down that Kubernetes stops evicting; releasing a node still works");
            if nodes.iter().any(|&node| index.node(node).is_ready()) {
                outage.warn("Kubernetes may still taint one of the nodes before it notices the others");
            }
        }
        outage
    }

    pub fn drain(index: &ClusterIndex, nodes: &[usize], timers: Timers) -> Outage {
        let failure = NodeFailure {
            taint: NodeLossTaint::Unreachable,
            tainted_at: None,
            margin: 0,
            release: None,
            since: 0,
        };
        let failures = nodes.iter().map(|&node| (node, failure.clone())).collect();
        Outage { is_a_drain: true, warnings: Vec::new(), ..Outage::of(index, failures, timers) }
    }

    fn of(index: &ClusterIndex, failures: BTreeMap<usize, NodeFailure>, timers: Timers) -> Outage {
        let mut outage = Outage {
            timers,
            failures,
            control_plane_down: None,
            clock: None,
            is_a_drain: false,
            spared: HashSet::new(),
            warnings: Vec::new(),
            refusals: WebhookRefusals::default(),
        };
        outage.check_control_plane(index);
        outage
    }

    /// Returns how many seconds after the outage's first node this node stopped.
    pub fn since(&self, index: &ClusterIndex, node: &str) -> i64 {
        self.failures
            .iter()
            .find(|&(&id, _)| index.node(id).name() == node)
            .map_or(0, |(_, failure)| failure.since)
    }

    /// Returns how long the outage has lasted, if it has begun.
    pub fn age(&self) -> Option<i64> {
        self.clock.map(|clock| clock.now - clock.began)
    }

    /// Returns the failure of the Pod's node, if that node is part of the outage.
    pub fn failure_of(&self, index: &ClusterIndex, pod: usize) -> Option<&NodeFailure> {
        self.failures.get(&index.node_of[pod]?)
    }

    /// Returns the Pod's outcome if a webhook that is down keeps it on its node, even after a release.
    pub fn refusal_by_a_webhook(&self, pod: usize) -> Option<FinalOutcome> {
        self.refusals.for_good.get(&pod).cloned()
    }

    /// Returns the Pods of this Pod's workload that keep serving.
    pub fn serving(&self, index: &ClusterIndex, pod: usize) -> impl Iterator<Item = usize> {
        index.siblings(pod).iter().copied().filter(|&other| self.serves(index, other))
    }

    pub fn serves(&self, index: &ClusterIndex, pod: usize) -> bool {
        let stays =
            index.node_of[pod].is_some_and(|node| self.is_alive(index, node)) || self.spared.contains(&pod);
        stays && index.pod(pod).is_serving()
    }

    /// Returns whether this Pod's StatefulSet loses the majority that its PodDisruptionBudget asks for.
    pub fn lacks_its_majority(&self, index: &ClusterIndex, id: usize) -> bool {
        let majority = index.required_majority(id);
        majority.is_some_and(|majority| self.serving(index, id).take(majority).count() < majority)
    }

    /// Returns the latest of the nodes' releases, or `None` if some node is never released.
    pub fn last_release(&self) -> Option<&ExpectedRelease> {
        let all: Option<Vec<_>> = self.failures.values().map(|failure| failure.release.as_ref()).collect();
        all?.into_iter().max_by_key(|release| release.at)
    }

    fn time_the_releases(&mut self, index: &ClusterIndex, nodes: &[usize]) {
        let is_dead = |name: &str| nodes.iter().any(|&node| index.node(node).name() == name);
        for (&id, failure) in &mut self.failures {
            let pods = index.pods_on[id].iter().map(|&pod| index.pod(pod)).collect();
            let node = DeadNode { name: index.node(id).name(), pods, tainted_at: failure.tainted_at };
            failure.release = index.releases.of(index.cluster, &node, is_dead);
        }
    }

    pub fn is_alive(&self, index: &ClusterIndex, node: usize) -> bool {
        !self.failures.contains_key(&node) && index.node(node).is_ready()
    }

    fn check_control_plane(&mut self, index: &ClusterIndex) {
        let plane = &index.control_plane;
        let dies = |node| self.failures.contains_key(&node) && index.node(node).is_ready();
        let survives = |node| self.is_alive(index, node);
        let control_plane_down = plane.without(dies, survives);
        let warning = if let Some(ControlPlaneDown { what, is_certain }) = control_plane_down {
            let stops = if is_certain { "stops" } else { "may stop" };
            format!(
                "this {stops} {what}: running Pods keep running, but nothing is evicted, rescheduled or released"
            )
        } else if let Some(&server) = plane.servers.iter().find(|&&node| dies(node)) {
            let name = index.node(server).name();
            format!("{name} is a control-plane node. If the leader stops, an election adds about 20 s")
        } else {
            return;
        };
        self.control_plane_down = control_plane_down;
        self.warn(warning);
    }

    fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }
}

fn failures(index: &ClusterIndex, nodes: &[usize], timers: Timers) -> BTreeMap<usize, NodeFailure> {
    let mut zones = index.zones.clone();
    // This counts, for each zone, the nodes that queue for a taint.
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
    let all_zones_are_down = zones.iter().all(|zone| zone.unready == zone.size);
    let mut failures = BTreeMap::new();
    for &id in nodes {
        let zone = index.zone_of[id];
        let mut failure = NodeFailure {
            taint: NodeLossTaint::Unreachable,
            tainted_at: None,
            margin: 0,
            release: None,
            since: 0,
        };
        if !all_zones_are_down && let Some(interval) = taint_interval(zones[zone], timers) {
            // The order within a zone cannot be known, so each node is given the middle of the queue.
            let others = queues.get(&zone).map_or(0, |queue| queue - 1);
            failure.margin = others * interval / 2;
            failure.tainted_at = Some(timers.detection() + failure.margin);
        }
        failures.insert(id, failure);
    }
    failures
}

/// Returns the seconds between two taints in a zone, or `None` if Kubernetes stops tainting there.
fn taint_interval(ZoneHealth { size, unready }: ZoneHealth, timers: Timers) -> Option<i64> {
    // Kubernetes evicts at full speed from a zone that is completely down, as long as another zone is up.
    let is_braked = unready < size && unready >= BRAKE_NODES && unready * 100 >= size * BRAKE_PERCENT;
    if !is_braked {
        Some(timers.taint_interval)
    } else if size > LARGE_ZONE {
        Some(SLOW_TAINT_INTERVAL)
    } else {
        None
    }
}
