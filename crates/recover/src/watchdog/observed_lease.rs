//! One node's watchdog Lease as a fencer has seen it, and what that proves.

use std::time::Duration;

use super::lease::{AgentState, AgentStatus, WatchdogLease};

/// A kubelet outlives an agent that is killed by the device's timeout. No machine is back so soon after a reset.
const LAST_WORD: Duration = Duration::from_secs(12);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ObservedLease {
    pub lease: WatchdogLease,
    /// When its claim was first seen, which is after the agent sent it.
    pub status_since: Duration,
    pub desired_since: Duration,
    pub(super) last_seen: Duration,
    /// The agent is known to have written its claim after this time. A claim that was merely found has none, since a
    /// restore of etcd may have brought it back.
    pub(super) renewed_after: Option<Duration>,
    /// A kubelet was heard long after the claim. It may be that of a new boot, which has promised nothing.
    pub has_later_heartbeat: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProofOfDeath {
    /// The Node's boot has promised nothing that counts, or its time has not come, or it has outlived it.
    None,
    /// The promise has come due, unless the Lease has a later version. Revoking this one shows that it has none.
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

    /// Returns whether the claim has changed. A watch brings only real writes, but a read can find an older claim.
    pub fn update(&mut self, lease: WatchdogLease, is_from_a_watch: bool, now: Duration) -> bool {
        let is_renewed = lease.status != self.lease.status;
        if is_renewed {
            let is_the_next =
                lease.status.as_ref().is_some_and(|claim| claim.follows == self.lease.resource_version);
            self.renewed_after = (is_from_a_watch || is_the_next).then_some(self.last_seen);
            self.status_since = now;
            self.has_later_heartbeat = false;
        }
        if lease.desired != self.lease.desired {
            self.desired_since = now;
        }
        self.lease = lease;
        self.last_seen = now;
        is_renewed
    }

    pub fn record_kubelet_heartbeat(&mut self, now: Duration) {
        self.has_later_heartbeat |= now > self.status_since + LAST_WORD;
    }

    pub fn status_of_boot(&self, boot: &str) -> Option<&AgentStatus> {
        self.lease.status.as_ref().filter(|claim| claim.boot == boot)
    }

    /// Whether the promise may be one that the agent has taken back, and a restore of etcd has brought again.
    /// `back_since` is when the API server came back. A replica that revoked the boot knew better, and that lasts.
    pub fn may_be_restored(&self, boot: &str, back_since: Duration) -> bool {
        self.renewed_after <= Some(back_since) && !self.lease.has_revoked(boot)
    }

    /// `awake_since` is when the API server came back. The wait counts anew from then, because each armed node was
    /// reset meanwhile, and its new boot needs time to be heard.
    pub fn reset_deadline(&self, claim: &AgentStatus, awake_since: Duration) -> Duration {
        self.status_since.max(awake_since) + Duration::from_secs(claim.wait.into())
    }

    /// `boot` is the one that the Node names.
    pub fn proof(&self, boot: &str, awake_since: Duration, now: Duration) -> ProofOfDeath {
        let Some(claim) = self.status_of_boot(boot).filter(|claim| claim.duty == AgentState::Armed) else {
            return ProofOfDeath::None;
        };
        if self.has_later_heartbeat
            || self.may_be_restored(boot, awake_since)
            || now < self.reset_deadline(claim, awake_since)
        {
            ProofOfDeath::None
        } else if self.lease.has_revoked(boot) {
            ProofOfDeath::Dead
        } else {
            ProofOfDeath::Revocable
        }
    }
}
