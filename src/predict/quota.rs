//! How long a full ResourceQuota keeps a replacement waiting.

/// The earliest and latest second after an eviction at which a full quota admits the replacement.
///
/// The share is held for a grace period past the deletion timestamp, which is itself a grace period ahead.
/// It is freed at the next recount, and taken at the controller's next try.
pub fn wait(grace: i64, quota_sync: i64) -> (i64, i64) {
    let expired = grace.saturating_mul(2);
    (next_try(expired), next_try(expired.saturating_add(quota_sync)))
}

/// A ReplicaSet that cannot create a Pod tries again after 5 ms, and doubles the pause up to 1000 s.
fn next_try(after: i64) -> i64 {
    const FIRST_PAUSE_MILLISECONDS: i64 = 5;
    const LONGEST_PAUSE: i64 = 1000;
    let mut tries = (0..=18).map(|doublings| (FIRST_PAUSE_MILLISECONDS << doublings) / 1000);
    tries.find(|&second| second >= after).unwrap_or(after.saturating_add(LONGEST_PAUSE))
}
