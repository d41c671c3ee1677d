//! One node's watchdog Lease as a fencer has seen it, and what that proves.

use std::time::Duration;

use super::lease::{Claim, Duty, WatchdogLease};

/// A kubelet outlives an agent that is killed by the device's timeout. No machine is back so soon after a reset.
const LAST_WORD: Duration = Duration::from_secs(12);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Sighting {
    pub lease: WatchdogLease,
    /// When its claim was first seen, which is after the agent sent it.
    pub claim_since: Duration,
    pub order_since: Duration,
    pub(super) last_seen: Duration,
    /// The agent is known to have written its claim after this time. A claim that was merely found has none, since a
    /// restore of etcd may have brought it back.
    pub(super) renewed_after: Option<Duration>,
    /// A kubelet was heard long after the claim. It may be that of a new boot, which has promised nothing.
    pub is_outlived: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Proof {
    /// The Node's boot has promised nothing that counts, or its time has not come, or it has outlived it.
    None,
    /// The promise has come due, unless the Lease has a later version. Revoking this one shows that it has none.
    Revocable,
    Dead,
}

impl Sighting {
    pub fn new(lease: WatchdogLease, now: Duration) -> Sighting {
        Sighting {
            lease,
            claim_since: now,
            order_since: now,
            last_seen: now,
            renewed_after: None,
            is_outlived: false,
        }
    }

    /// Returns whether the claim has changed. A watch brings only real writes, but a read can find an older claim.
    pub fn see(&mut self, lease: WatchdogLease, is_from_a_watch: bool, now: Duration) -> bool {
        let is_renewed = lease.claim != self.lease.claim;
        if is_renewed {
            let is_the_next = lease.claim.as_ref().is_some_and(|claim| claim.follows == self.lease.version);
            self.renewed_after = (is_from_a_watch || is_the_next).then_some(self.last_seen);
            self.claim_since = now;
            self.is_outlived = false;
        }
        if lease.order != self.lease.order {
            self.order_since = now;
        }
        self.lease = lease;
        self.last_seen = now;
        is_renewed
    }

    pub fn hear_the_kubelet(&mut self, now: Duration) {
        self.is_outlived |= now > self.claim_since + LAST_WORD;
    }

    pub fn claim_of(&self, boot: &str) -> Option<&Claim> {
        self.lease.claim.as_ref().filter(|claim| claim.boot == boot)
    }

    /// Whether the promise may be one that the agent has taken back, and a restore of etcd has brought again.
    /// `back_since` is when the API server came back. A replica that revoked the boot knew better, and that lasts.
    pub fn may_be_restored(&self, boot: &str, back_since: Duration) -> bool {
        self.renewed_after <= Some(back_since) && !self.lease.has_revoked(boot)
    }

    /// `awake_since` is when the API server came back. The wait counts anew from then, because each armed node was
    /// reset meanwhile, and its new boot needs time to be heard.
    pub fn due(&self, claim: &Claim, awake_since: Duration) -> Duration {
        self.claim_since.max(awake_since) + Duration::from_secs(claim.wait.into())
    }

    /// `boot` is the one that the Node names.
    pub fn proof(&self, boot: &str, awake_since: Duration, now: Duration) -> Proof {
        let Some(claim) = self.claim_of(boot).filter(|claim| claim.duty == Duty::Armed) else {
            return Proof::None;
        };
        if self.is_outlived || self.may_be_restored(boot, awake_since) || now < self.due(claim, awake_since) {
            Proof::None
        } else if self.lease.has_revoked(boot) {
            Proof::Dead
        } else {
            Proof::Revocable
        }
    }
}
