//! When the node controller taints each dead node, if it does at all.

use std::collections::{BTreeMap, HashMap};

use super::index::{Index, counts_for_its_zone};
use crate::model::failover::Taint;

/// The controller manager's timers, in seconds.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timers {
    pub grace_period: i64,
    pub monitor_period: i64,
    pub taint_interval: i64,
    pub quota_sync: i64,
}

/// How long the attach-detach controller waits for a dead node to unmount a volume that no Pod claims.
pub const FORCED_DETACH: i64 = 360;
/// Larger zones are slowed by the brake on mass failure, not stopped.
const LARGE_ZONE: usize = 50;
const SLOW_TAINT_INTERVAL: i64 = 100;

impl Timers {
    /// The defaults of a version such as `v1.34.3+k3s1`; of the newest, where it cannot be read.
    pub fn of_version(version: &str) -> Timers {
        let minor = crate::model::object::minor_version(version);
        let grace_period = if minor.is_some_and(|minor| minor < 32) { 40 } else { 50 };
        Timers { grace_period, monitor_period: 5, taint_interval: 10, quota_sync: 300 }
    }

    /// The check after the one that marks the node is the one that taints it.
    pub fn detection(&self) -> i64 {
        self.grace_period + self.monitor_period
    }
}

#[derive(Debug, Clone)]
pub struct Death {
    pub taint: Taint,
    /// `None` where the brake on mass failure holds.
    pub tainted_at: Option<i64>,
    pub margin: i64,
}

#[derive(Debug, Clone)]
pub struct Outage {
    pub timers: Timers,
    pub deaths: BTreeMap<usize, Death>,
    /// What goes down with the nodes, so that nothing acts at all.
    pub headless: Option<&'static str>,
    pub warnings: Vec<String>,
}

impl Outage {
    /// These nodes go silent at the same moment.
    pub fn new(index: &Index, nodes: &[usize], timers: Timers) -> Outage {
        // For each zone: the nodes that newly count against it, and those that queue for a taint.
        let mut hit: HashMap<usize, (usize, i64)> = HashMap::new();
        for &id in nodes {
            let (node, zone) = (index.node(id), hit.entry(index.zone_of[id]).or_default());
            zone.0 += usize::from(node.is_ready() && counts_for_its_zone(node));
            zone.1 +=
                i64::from(Taint::BOTH.iter().all(|taint| node.taint(taint.key(), "NoExecute").is_none()));
        }
        let unready = |zone: usize| index.zones[zone].unready + hit.get(&zone).map_or(0, |(newly, _)| *newly);
        let all_dark = (0..index.zones.len()).all(|zone| unready(zone) == index.zones[zone].size);
        let death = |&id: &usize| {
            let zone = index.zone_of[id];
            let (size, unready) = (index.zones[zone].size, unready(zone));
            // A zone that is wholly dark is drained at full speed, as long as another lives.
            let braked = unready < size && unready >= 3 && unready * 100 >= size * 55;
            let interval = match () {
                () if all_dark => None,
                () if braked => (size > LARGE_ZONE).then_some(SLOW_TAINT_INTERVAL),
                () => Some(timers.taint_interval),
            };
            // The order within a zone cannot be known, so each node is given the middle of the queue.
            let margin = interval.map(|interval| (hit[&zone].1 - 1).max(0) * interval / 2);
            (
                id,
                Death {
                    taint: Taint::Unreachable,
                    tainted_at: margin.map(|margin| timers.detection() + margin),
                    margin: margin.unwrap_or(0),
                },
            )
        };
        let mut outage = Outage {
            timers,
            deaths: nodes.iter().map(death).collect(),
            headless: None,
            warnings: Vec::new(),
        };
        outage.check_control_plane(index);
        if outage.headless.is_none() && outage.deaths.values().any(|death| death.tainted_at.is_none()) {
            outage.warnings.push(
                "so many nodes are down that Kubernetes stops evicting; releasing a node still works".into(),
            );
            if nodes.iter().any(|&node| index.node(node).is_ready()) {
                outage.warnings.push("one of them may still be tainted before the rest are counted".into());
            }
        }
        outage
    }

    fn check_control_plane(&mut self, index: &Index) {
        let lost = |nodes: &[usize]| {
            nodes
                .iter()
                .filter(|node| self.deaths.contains_key(node) && index.node(**node).is_ready())
                .count()
        };
        let alive = |nodes: &[usize]| nodes.iter().filter(|&&node| self.is_alive(index, node)).count();
        let (servers, etcd) = (&index.control_plane, &index.etcd);
        if lost(servers) > 0 && alive(servers) == 0 {
            self.headless = Some("the control plane");
        } else if lost(etcd) > 0 && alive(etcd) * 2 <= etcd.len() {
            self.headless = Some("etcd's quorum");
        } else if lost(servers) > 0 {
            self.warnings
                .push("a control-plane node is among them; if it leads, an election adds about 20 s".into());
        }
        self.warnings.extend(self.headless.map(|what| {
            format!("this takes {what} with it: running Pods go on, but nothing is evicted, rescheduled or released")
        }));
    }

    pub fn is_alive(&self, index: &Index, node: usize) -> bool {
        !self.deaths.contains_key(&node) && index.node(node).is_ready()
    }
}
