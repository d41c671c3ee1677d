//! The drill's timers and its schedule, in seconds, and how they must relate.

use outlive_lab::HEARTBEAT;

/// How far a forecast may be off, beyond its margin.
pub const TOLERANCE: u64 = 8;

pub const GRACE_PERIOD: u64 = 12;
pub const MONITOR_PERIOD: u64 = 2;
pub const TAINT_INTERVAL: u64 = 12;
pub const QUOTA_SYNC: u64 = 2;
/// The lab's controller manager makes so many calls a second.
pub const API_RATE: u64 = 200;
pub const SHORT_TOLERATION: u64 = 2;
pub const DEFAULT_TOLERATION: u64 = 15;
pub const LONG_TOLERATION: u64 = 28;

/// The forecast for the longest toleration, on the second victim of a zone.
const SLOWEST_RECOVERY: u64 = GRACE_PERIOD + MONITOR_PERIOD + TAINT_INTERVAL + LONG_TOLERATION;
/// Once between the taints of two victims in a zone, and once when all that can recover has.
pub const WHY_AT: [u64; 2] =
    [GRACE_PERIOD + MONITOR_PERIOD + TAINT_INTERVAL / 2, SLOWEST_RECOVERY + TOLERANCE + 2];
/// The rollout comes in between.
pub const RELEASE_AT: u64 = WHY_AT[1] + 8;
/// `release` listens for a heartbeat this long before it taints.
pub const LISTENING: u64 = 15;
/// How long after the taint a stuck workload must be ready: the Pod collector's round of 20 s, and then a detach and
/// an attach for each disk in turn.
pub const RELEASE_LIMIT: u64 = 40;
/// How long after the taint `release` and the witness go on watching.
pub const FOLLOWING: u64 = RELEASE_LIMIT + 5;

/// Whether a forecast that left this term out would fail. A node's silence counts from its last heartbeat.
const fn shows(term: u64) -> bool {
    term > TOLERANCE + HEARTBEAT.as_secs()
}

const _: () = {
    assert!(shows(GRACE_PERIOD));
    assert!(shows(TAINT_INTERVAL));
    // So does taking one toleration for another.
    assert!(shows(DEFAULT_TOLERATION - SHORT_TOLERATION));
    assert!(shows(LONG_TOLERATION - DEFAULT_TOLERATION));
    // This term cannot show: a node dies anywhere between two checks, so the tolerance must cover a whole period.
    assert!(MONITOR_PERIOD < TOLERANCE);
    // Otherwise the node controller rounds the grace period up, which would use up tolerance.
    assert!(GRACE_PERIOD.is_multiple_of(MONITOR_PERIOD));
};
