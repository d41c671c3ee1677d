//! What one replica has heard of each node, and when.
//!
//! Two questions need different evidence. That a node is *silent* is shown by a direct read that finds the signs
//! which were first seen long ago, however late a watch is. That it was *heard* is shown only by a running watch:
//! a change that a list or a read finds may be from any time since the last one.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use outlive_model::facts::Table;
use outlive_model::object::node::{Lease, Node};

use crate::heartbeat::{LastHeartbeats, is_held_on, is_renewal};
use crate::watchdog::lease::WatchdogLease;
use crate::watchdog::observed_lease::ObservedLease;

pub const KUBELET_LEASES: &str = "kube-node-lease";
/// A replica asks every second, and one slow answer is no outage.
const MIN_GAP: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LeaseSource {
    Watch,
    Read,
}

#[derive(Debug, Default)]
pub struct Heartbeats {
    by_node: BTreeMap<String, NodeHeartbeats>,
    /// The Leases that are no kubelet's, each with when it was last seen to be renewed.
    program_leases: Table<(Lease, Option<Duration>)>,
    /// Where the watchdog Leases are.
    pub watchdog_namespace: String,
    /// By node.
    pub watchdogs: BTreeMap<String, ObservedLease>,
    last_contact: Option<Duration>,
    /// When the replica first reached the API server, or did again after a long gap.
    pub in_contact_since: Duration,
    /// When the API server was last found to be away, however briefly.
    pub last_outage: Duration,
    suspect_after: Duration,
}

#[derive(Debug, Default)]
pub struct NodeHeartbeats {
    /// `None` where only a Lease has the name.
    node: Option<Node>,
    signs: LastHeartbeats,
    /// No heartbeat that has been seen came later.
    pub quiet_since: Duration,
    pub last_watched: Option<Duration>,
    /// The time in its Lease, by the node's own clock. Only reports use it.
    pub renew_time: Option<Timestamp>,
    /// When its last silence ended.
    pub back_since: Duration,
    /// When that silence had begun.
    pub last_silence_began: Option<Duration>,
    /// In its present boot.
    pub ready_since: Option<Duration>,
}

impl Heartbeats {
    /// The API server has answered a call that was made at `asked`. Returns whether it had been away, after which
    /// the watches must start again: what they still hold is old.
    pub fn contact(&mut self, asked: Duration, now: Duration, suspect_after: Duration) -> bool {
        self.suspect_after = suspect_after;
        let was_away =
            self.last_contact.is_none_or(|last| now.saturating_sub(last) > suspect_after.max(MIN_GAP));
        if was_away {
            self.in_contact_since = now;
            self.by_node.values_mut().for_each(|pulse| pulse.last_watched = None);
        }
        self.last_contact = self.last_contact.max(Some(asked));
        was_away
    }

    pub fn last_contact(&self) -> Option<Duration> {
        self.last_contact
    }

    pub fn see_node(&mut self, node: Node, now: Duration) {
        let pulse = self.by_node.entry(node.name().into()).or_default();
        let is_the_same_boot = pulse.node.as_ref().is_some_and(|old| old.boot_id() == node.boot_id());
        if !node.is_ready() {
            pulse.ready_since = None;
        } else if pulse.ready_since.is_none() || !is_the_same_boot {
            pulse.ready_since = Some(now);
        }
        if pulse.signs.see_status(&node) || pulse.node.is_none() {
            pulse.beat(now, self.suspect_after);
            if let Some(sighting) = self.watchdogs.get_mut(node.name()).filter(|_| pulse.node.is_some()) {
                sighting.record_kubelet_heartbeat(now);
            }
        }
        pulse.node = Some(node);
    }

    /// Returns whether it ends a silence.
    pub fn see_lease(&mut self, lease: Lease, source: LeaseSource, now: Duration) -> bool {
        let namespace = lease.metadata.namespace.clone();
        let name = lease.metadata.name.clone();
        if namespace != KUBELET_LEASES {
            // The fencer writes on a watchdog Lease too, and that is no sign of life.
            let is_the_agents =
                (namespace == self.watchdog_namespace).then(|| self.see_watchdog(&lease, source, now));
            let renewed = match self.program_leases.get(&namespace, &name) {
                Some((_, renewed)) if is_the_agents == Some(false) => *renewed,
                Some((earlier, _)) if is_renewal(earlier, &lease) => Some(now),
                Some((earlier, renewed)) if *earlier == lease => *renewed,
                _ => None,
            };
            self.program_leases.set(&namespace, &name, Some((lease, renewed)));
            return false;
        }
        let pulse = self.by_node.entry(name.clone()).or_default();
        pulse.renew_time = lease.spec.renew_time;
        if source == LeaseSource::Watch {
            pulse.last_watched = Some(now);
        }
        if pulse.signs.see_lease(&lease) {
            pulse.beat(now, self.suspect_after);
            if let Some(sighting) = self.watchdogs.get_mut(&name) {
                sighting.record_kubelet_heartbeat(now);
            }
        }
        pulse.back_since == now
    }

    /// Returns whether its agent has written since.
    fn see_watchdog(&mut self, lease: &Lease, source: LeaseSource, now: Duration) -> bool {
        let seen = WatchdogLease::of(lease);
        let sighting = self.watchdogs.entry(lease.metadata.name.clone());
        sighting.or_insert_with(|| ObservedLease::new(seen.clone(), now)).update(
            seen,
            source == LeaseSource::Watch,
            now,
        )
    }

    pub fn retain_nodes(&mut self, exists: impl Fn(&str) -> bool) {
        for (name, pulse) in &mut self.by_node {
            if !exists(name) {
                pulse.node = None;
            }
        }
    }

    pub fn retain_leases(&mut self, exists: impl Fn(&str, &str) -> bool) {
        self.program_leases.retain(&exists);
        self.watchdogs.retain(|name, _| exists(&self.watchdog_namespace, name));
        self.by_node.retain(|name, pulse| pulse.node.is_some() || exists(KUBELET_LEASES, name));
    }

    pub fn node(&self, name: &str) -> Option<(&Node, &NodeHeartbeats)> {
        let pulse = self.by_node.get(name)?;
        Some((pulse.node.as_ref()?, pulse))
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&Node, &NodeHeartbeats)> {
        self.by_node.values().filter_map(|pulse| Some((pulse.node.as_ref()?, pulse)))
    }

    /// A Lease that a program on the node has renewed after `since`.
    pub fn program_on(
        &self,
        node: &str,
        has_pod: impl Fn(&str, &str) -> bool,
        since: Duration,
    ) -> Option<String> {
        let mut renewed = self.program_leases.iter().filter(|(.., (_, renewed))| *renewed > Some(since));
        let (namespace, name, _) = renewed.find(|(.., (lease, _))| is_held_on(lease, node, &has_pod))?;
        Some(format!("{namespace}/{name}"))
    }
}

impl NodeHeartbeats {
    fn beat(&mut self, now: Duration, suspect_after: Duration) {
        if now >= self.quiet_since + suspect_after {
            self.back_since = now;
            self.last_silence_began = self.node.is_some().then_some(self.quiet_since);
        }
        self.quiet_since = now;
    }
}
