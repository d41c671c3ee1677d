//! The heartbeats that one replica has seen from each node, and when it saw them.
//!
//! Two questions need different evidence. A node is *silent* if a direct read finds the same heartbeat that was first
//! seen long ago, however late a watch is. A node *sends heartbeats* only if a running watch delivers them, because a
//! change that a list or a read finds may be from any time since the last one.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use outlive_model::facts::Table;
use outlive_model::object::node::{KUBELET_LEASES, Lease, Node};

use crate::heartbeat::{LastHeartbeats, is_held_on, is_renewal};
use crate::watchdog::lease::WatchdogLease;
use crate::watchdog::observed_lease::ObservedLease;

/// A replica calls the API server every second, and one slow answer is not an outage.
const MIN_GAP: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LeaseSource {
    Watch,
    Read,
}

#[derive(Debug, Default)]
pub struct Heartbeats {
    by_node: BTreeMap<String, NodeHeartbeats>,
    /// The Leases that do not belong to a kubelet.
    program_leases: Table<ProgramLease>,
    /// The namespace of the watchdog agents and their Leases.
    pub watchdog_namespace: String,
    /// This is true only if the API server has said that this namespace does not exist.
    pub watchdog_namespace_is_missing: bool,
    /// The watchdog Leases, by the name of the node.
    pub watchdogs: BTreeMap<String, ObservedLease>,
    last_contact: Option<Duration>,
    /// When the replica first reached the API server, or reached it again after a long gap.
    pub in_contact_since: Duration,
    /// When the API server was last found to be away, however briefly.
    pub last_outage: Duration,
    suspect_after: Duration,
}

#[derive(Debug)]
struct ProgramLease {
    lease: Lease,
    /// When the replica last saw a renewal.
    renewed: Option<Duration>,
}

#[derive(Debug, Default)]
pub struct NodeHeartbeats {
    /// This is `None` if a Lease has the name, but no Node does.
    node: Option<Node>,
    latest: LastHeartbeats,
    /// When the replica first saw the latest heartbeat, by any means. The node sent it no later than this.
    pub quiet_since: Duration,
    /// When a running watch last delivered a heartbeat. An outage of the API server clears it.
    pub last_watched: Option<Duration>,
    /// The time in the node's Lease, by the node's own clock. Only reports use it.
    pub renew_time: Option<Timestamp>,
    /// When the node's last silence ended.
    pub back_since: Duration,
    /// When that silence had begun.
    pub last_silence_began: Option<Duration>,
    /// Since when the node has been Ready in its present boot.
    pub ready_since: Option<Duration>,
}

impl Heartbeats {
    /// Records that the API server has answered a call that was made at `asked`. Returns whether the server had been
    /// away. The watches must then start again, because the changes that they still hold are old.
    pub fn contact(&mut self, asked: Duration, now: Duration, suspect_after: Duration) -> bool {
        self.suspect_after = suspect_after;
        let was_away =
            self.last_contact.is_none_or(|last| now.saturating_sub(last) > suspect_after.max(MIN_GAP));
        if was_away {
            self.in_contact_since = now;
            self.by_node.values_mut().for_each(|heartbeats| heartbeats.last_watched = None);
        }
        self.last_contact = self.last_contact.max(Some(asked));
        was_away
    }

    pub fn last_contact(&self) -> Option<Duration> {
        self.last_contact
    }

    pub fn see_node(&mut self, node: Node, now: Duration) {
        let heartbeats = self.by_node.entry(node.name().into()).or_default();
        let is_the_same_boot = heartbeats.node.as_ref().is_some_and(|old| old.boot_id() == node.boot_id());
        if !node.is_ready() {
            heartbeats.ready_since = None;
        } else if heartbeats.ready_since.is_none() || !is_the_same_boot {
            heartbeats.ready_since = Some(now);
        }
        if heartbeats.latest.see_status(&node) || heartbeats.node.is_none() {
            heartbeats.beat(now, self.suspect_after);
            // The first sight of a Node is no sign of life.
            if heartbeats.node.is_some()
                && let Some(watchdog) = self.watchdogs.get_mut(node.name())
            {
                watchdog.record_kubelet_heartbeat(now);
            }
        }
        heartbeats.node = Some(node);
    }

    /// Returns whether the Lease ends a node's silence.
    pub fn see_lease(&mut self, lease: Lease, source: LeaseSource, now: Duration) -> bool {
        if lease.metadata.namespace != KUBELET_LEASES {
            self.see_program_lease(lease, source, now);
            return false;
        }
        let name = lease.metadata.name.clone();
        let heartbeats = self.by_node.entry(name.clone()).or_default();
        heartbeats.renew_time = lease.spec.renew_time;
        if source == LeaseSource::Watch {
            heartbeats.last_watched = Some(now);
        }
        if heartbeats.latest.see_lease(&lease) {
            heartbeats.beat(now, self.suspect_after);
            if let Some(watchdog) = self.watchdogs.get_mut(&name) {
                watchdog.record_kubelet_heartbeat(now);
            }
        }
        heartbeats.back_since == now
    }

    fn see_program_lease(&mut self, lease: Lease, source: LeaseSource, now: Duration) {
        let namespace = lease.metadata.namespace.clone();
        let name = lease.metadata.name.clone();
        // The fencer writes on a watchdog Lease too, and only the agent's writes are a sign of life.
        let mut agent_has_not_written = false;
        if namespace == self.watchdog_namespace {
            agent_has_not_written = !self.see_watchdog_lease(&lease, source, now);
        }
        let renewed = match self.program_leases.get(&namespace, &name) {
            Some(earlier) if agent_has_not_written => earlier.renewed,
            Some(earlier) if is_renewal(&earlier.lease, &lease) => Some(now),
            Some(earlier) if earlier.lease == lease => earlier.renewed,
            Some(_) | None => None,
        };
        self.program_leases.set(&namespace, &name, Some(ProgramLease { lease, renewed }));
    }

    /// Returns whether the agent has written since the Lease was last seen.
    fn see_watchdog_lease(&mut self, lease: &Lease, source: LeaseSource, now: Duration) -> bool {
        let seen = WatchdogLease::of(lease);
        let entry = self.watchdogs.entry(lease.metadata.name.clone());
        let watchdog = entry.or_insert_with(|| ObservedLease::new(seen.clone(), now));
        watchdog.update(seen, source == LeaseSource::Watch, now)
    }

    pub fn retain_nodes(&mut self, exists: impl Fn(&str) -> bool) {
        for (name, heartbeats) in &mut self.by_node {
            if !exists(name) {
                heartbeats.node = None;
            }
        }
    }

    pub fn retain_leases(&mut self, exists: impl Fn(&str, &str) -> bool) {
        self.program_leases.retain(&exists);
        self.watchdogs.retain(|name, _| exists(&self.watchdog_namespace, name));
        self.by_node.retain(|name, heartbeats| heartbeats.node.is_some() || exists(KUBELET_LEASES, name));
    }

    pub fn node(&self, name: &str) -> Option<(&Node, &NodeHeartbeats)> {
        let heartbeats = self.by_node.get(name)?;
        Some((heartbeats.node.as_ref()?, heartbeats))
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&Node, &NodeHeartbeats)> {
        self.by_node.values().filter_map(|heartbeats| Some((heartbeats.node.as_ref()?, heartbeats)))
    }

    /// The name of a Lease that a program on the node has renewed after `since`.
    pub fn program_on(
        &self,
        node: &str,
        has_pod: impl Fn(&str, &str) -> bool,
        since: Duration,
    ) -> Option<String> {
        let (namespace, name, _) = self.program_leases.iter().find(|(.., program)| {
            program.renewed > Some(since) && is_held_on(&program.lease, node, &has_pod)
        })?;
        Some(format!("{namespace}/{name}"))
    }
}

impl NodeHeartbeats {
    fn beat(&mut self, now: Duration, suspect_after: Duration) {
        if now >= self.quiet_since + suspect_after {
            self.back_since = now;
            self.last_silence_began = if self.node.is_some() { Some(self.quiet_since) } else { None };
        }
        self.quiet_since = now;
    }
}
