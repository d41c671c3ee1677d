//! Sets the timers and the schedule of an outage test, in seconds, and checks how they relate.

use outlive_lab::HEARTBEAT;

/// A forecast may be wrong by this much, beyond its margin.
pub const TOLERANCE: u64 = 8;

pub const GRACE_PERIOD: u64 = 12;
pub const MONITOR_PERIOD: u64 = 2;
pub const TAINT_INTERVAL: u64 = 12;
pub const QUOTA_SYNC: u64 = 2;
/// The lab's controller manager makes this many calls a second.
pub const API_RATE: u64 = 200;
pub const SHORT_TOLERATION: u64 = 2;
pub const DEFAULT_TOLERATION: u64 = 15;
pub const LONG_TOLERATION: u64 = 28;

/// This is the forecast for the longest toleration, on the second victim of a zone.
const SLOWEST_RECOVERY: u64 = GRACE_PERIOD + MONITOR_PERIOD + TAINT_INTERVAL + LONG_TOLERATION;
/// `why` runs once between the taints of two victims in a zone, and once after the last recovery.
pub const WHY_AT: [u64; 2] =
    [GRACE_PERIOD + MONITOR_PERIOD + TAINT_INTERVAL / 2, SLOWEST_RECOVERY + TOLERANCE + 2];
/// The rollout happens between the last `why` and the release.
pub const RELEASE_AT: u64 = WHY_AT[1] + 8;
/// `release` listens for a heartbeat this long before it taints.
pub const LISTENING: u64 = 15;
/// A stuck workload must be Ready this long after the taint. That covers the Pod collector's round of 20 s, and then a
/// detach and an attach for each disk in turn.
pub const RELEASE_LIMIT: u64 = 40;
/// `release` and the watcher keep watching for this long after the taint.
pub const FOLLOWING: u64 = RELEASE_LIMIT + 5;

/// Returns whether a forecast that left this term out would fail. Times count from a node's last heartbeat.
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
