//! Follows the drilled node from its last heartbeat until it is back in service.

use jiff::{SignedDuration, Timestamp};
use outlive_model::cluster::Pod;
use outlive_model::failover::NodeLossTaint;
use outlive_model::object::node::Node;

/// A kubelet renews its Lease every 10 s, so after this long it has missed two heartbeats.
const SILENCE: SignedDuration = SignedDuration::from_secs(22);
/// Two readings that are further apart than this say nothing about the time between them.
pub const LONGEST_GAP: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Clone)]
pub struct DrilledNode {
    name: String,
    boot_id: String,
    /// This is the time in the Lease's last renewal before the silence, by the node's own clock.
    renewed: Timestamp,
    /// The reader's clock is at most this far ahead of the node's.
    clock_difference: SignedDuration,
    has_seen_a_heartbeat: bool,
    /// The readings have had no gap since this time. Without an API server, a running kubelet renews nothing either.
    watched_since: Timestamp,
    read_at: Timestamp,
    is_silent: bool,
    was_marked: bool,
    has_returned: bool,
    in_service_at: Option<Timestamp>,
}

impl DrilledNode {
    /// `renewed` is the `renewTime` of the node's Lease.
    pub fn new(node: &Node, renewed: Timestamp, now: Timestamp) -> DrilledNode {
        DrilledNode {
            name: node.name().into(),
            boot_id: node.boot_id().into(),
            renewed,
            clock_difference: now.duration_since(renewed),
            has_seen_a_heartbeat: false,
            watched_since: now,
            read_at: now,
            is_silent: false,
            was_marked: false,
            has_returned: false,
            in_service_at: None,
        }
    }

    pub fn observe(&mut self, node: &Node, renewed: Timestamp, now: Timestamp) {
        if now.duration_since(self.read_at) > LONGEST_GAP {
            self.watched_since = now;
        }
        self.read_at = now;
        let has_rebooted = node.boot_id() != self.boot_id;
        let is_marked = !node.is_ready() || node.is_released();
        self.was_marked |= is_marked;
        if !self.is_silent {
            if renewed != self.renewed && !has_rebooted {
                self.renewed = renewed;
                self.clock_difference = self.clock_difference.min(now.duration_since(renewed));
                self.has_seen_a_heartbeat = true;
            }
            let quiet_for = now.duration_since(self.last_heartbeat().max(self.watched_since));
            self.is_silent = has_rebooted || is_marked || quiet_for >= SILENCE;
        }
        if self.is_silent && renewed != self.renewed {
            self.has_returned = true;
        }
        let is_tainted =
            NodeLossTaint::BOTH.iter().any(|taint| node.taint(taint.key(), "NoExecute").is_some());
        if self.has_returned && !is_marked && !is_tainted {
            self.in_service_at.get_or_insert(now);
        } else {
            self.in_service_at = None;
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Until a heartbeat has been seen to arrive, the difference between the two clocks is not known.
    pub fn has_seen_a_heartbeat(&self) -> bool {
        self.has_seen_a_heartbeat
    }

    /// The time is by the reader's clock.
    pub fn last_heartbeat(&self) -> Timestamp {
        self.renewed.checked_add(self.clock_difference).unwrap_or(self.read_at)
    }

    /// Returns the whole seconds from the last heartbeat until `time`.
    pub fn seconds_until(&self, time: Timestamp) -> i64 {
        time.duration_since(self.last_heartbeat()).as_secs_f64().round() as i64
    }

    /// This stays true after the node has returned.
    pub fn went_silent(&self) -> bool {
        self.is_silent
    }

    /// Returns whether Kubernetes or the fencer has noticed that the node is down.
    pub fn was_marked(&self) -> bool {
        self.was_marked
    }

    pub fn has_returned(&self) -> bool {
        self.has_returned
    }

    pub fn in_service_at(&self) -> Option<Timestamp> {
        self.in_service_at
    }

    /// Returns whether this Pod of the node has become Ready since the node's return. Any other has died with it.
    pub fn has_started_again(&self, pod: &Pod) -> bool {
        // A release leaves such a Pod in place, and nothing may have marked it while the node was off.
        let is_the_kubelets_word = pod.belongs_to_its_node() && self.in_service_at.is_some();
        is_the_kubelets_word
            || (self.has_returned && pod.ready_since.is_some_and(|since| since > self.renewed))
    }
}
