//! Tracks one node's watchdog Lease as a fencer has seen it, and says what the Lease proves.
//!
//! Every time in this file is on the fencer's own clock.

use std::time::Duration;

use super::lease::{AgentState, AgentStatus, WatchdogLease};

/// A kubelet may send heartbeats for this long after the last renewal and still belong to the same boot: if the agent
/// is killed, the kubelet runs until the device times out. No machine is back this soon after a reset.
const LAST_HEARTBEAT_AFTER_A_KILL: Duration = Duration::from_secs(12);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ObservedLease {
    pub lease: WatchdogLease,
    /// The fencer first saw the agent's status at this time, which is after the agent sent it.
    pub status_since: Duration,
    pub desired_since: Duration,
    pub(super) last_seen: Duration,
    /// The agent is known to have written its status after this time. This is `None` for a status that the fencer
    /// only found, since a restore of etcd may have brought that status back.
    pub(super) renewed_after: Option<Duration>,
    /// The kubelet sent a heartbeat long after the status. It may run in a new boot, which has promised nothing.
    pub has_later_heartbeat: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProofOfDeath {
    /// The Node's boot has no promise that counts, or the wait is not over, or the node was alive after its reset.
    None,
    /// The wait is over, unless the Lease has a later version. If revoking this version succeeds, there is none.
    Revocable,
    Dead,
}

impl ObservedLease {
    pub fn new(lease: WatchdogLease, now: Duration) -> ObservedLease {
        ObservedLease {
            lease,
            status_since: now,
            desired_since: now,
            last_seen: now,
            renewed_after: None,
            has_later_heartbeat: false,
        }
    }

    /// Returns whether the agent's status has changed.
    pub fn update(&mut self, lease: WatchdogLease, is_from_a_watch: bool, now: Duration) -> bool {
        let has_changed = lease.status != self.lease.status;
        if has_changed {
            // A watch delivers only real writes. A read can find an older status, so what it finds counts only if
            // the agent wrote it on the version that the fencer saw last.
            let is_the_next_write = lease
                .status
                .as_ref()
                .is_some_and(|status| status.written_on_version == self.lease.resource_version);
            self.renewed_after =
                if is_from_a_watch || is_the_next_write { Some(self.last_seen) } else { None };
            self.status_since = now;
            self.has_later_heartbeat = false;
        }
        if lease.desired != self.lease.desired {
            self.desired_since = now;
        }
        self.lease = lease;
        self.last_seen = now;
        has_changed
    }

    pub fn record_kubelet_heartbeat(&mut self, now: Duration) {
        if now > self.status_since + LAST_HEARTBEAT_AFTER_A_KILL {
            self.has_later_heartbeat = true;
        }
    }

    pub fn status_of_boot(&self, boot: &str) -> Option<&AgentStatus> {
        self.lease.status.as_ref().filter(|status| status.boot == boot)
    }

    /// Returns whether the status may be an old one that a restore of etcd has brought back. The agent may have
    /// disarmed since it wrote such a status. The API server last came back at `api_up_since`.
    pub fn may_be_restored(&self, boot: &str, api_up_since: Duration) -> bool {
        // The replica that revoked the boot had seen a real renewal, and its revocation stays valid.
        if self.lease.has_revoked(boot) {
            return false;
        }
        self.renewed_after.is_none_or(|time| time <= api_up_since)
    }

    /// Returns when the wait is over. It starts again when the API server comes back, at `api_up_since`: each armed
    /// node was reset during the outage, and its new boot needs time to send a heartbeat.
    pub fn reset_deadline(&self, status: &AgentStatus, api_up_since: Duration) -> Duration {
        self.status_since.max(api_up_since) + Duration::from_secs(status.wait_seconds.into())
    }

    /// `boot` is the boot ID in the Node's status.
    pub fn proof(&self, boot: &str, api_up_since: Duration, now: Duration) -> ProofOfDeath {
        let Some(status) = self.status_of_boot(boot) else { return ProofOfDeath::None };
        if status.state != AgentState::Armed
            || self.has_later_heartbeat
            || self.may_be_restored(boot, api_up_since)
            || now < self.reset_deadline(status, api_up_since)
        {
            return ProofOfDeath::None;
        }
        if self.lease.has_revoked(boot) { ProofOfDeath::Dead } else { ProofOfDeath::Revocable }
    }
}
