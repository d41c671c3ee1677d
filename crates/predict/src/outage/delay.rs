//! How long Kubernetes' own queues and back-offs keep a replacement waiting.

/// What a Pod is given to start, before a try counts as one that may still miss it.
const START: i64 = 5;

/// From so many seconds to so many.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub earliest: i64,
    pub latest: i64,
}

impl Span {
    pub fn around(middle: i64, margin: i64) -> Span {
        Span { earliest: middle.saturating_sub(margin), latest: middle.saturating_add(margin) }
    }

    pub fn middle(self) -> i64 {
        self.earliest.midpoint(self.latest)
    }

    pub fn margin(self) -> i64 {
        self.latest - self.middle()
    }
}

/// From an eviction until a full quota admits the replacement.
///
/// The share is held for a grace period past the deletion timestamp, which is itself a grace period ahead.
/// It is freed at the next recount, and taken at the controller's next try.
pub fn by_a_quota(grace: i64, quota_sync: i64) -> Span {
    let expired = grace.saturating_mul(2);
    Span { earliest: next_try(expired), latest: next_try(expired.saturating_add(quota_sync)) }
}

/// From a controller's first try to make a Pod until its first after the webhook, which is away for `away`, is back.
pub fn by_a_webhook(away: Span) -> Span {
    Span { earliest: next_try(away.earliest), latest: next_try(away.latest.saturating_add(START)) }
}

/// As [`by_a_webhook`], for one who doubles its pause up to `longest_pause`, and whose rhythm is not known.
pub fn by_retries(away: Span, longest_pause: i64) -> Span {
    let back = away.latest.saturating_add(START).max(0);
    Span { earliest: away.earliest.max(0), latest: back.saturating_add(back.min(longest_pause)) }
}

/// From the end of a toleration until a Pod is deleted, where `pods` end together.
///
/// Taint eviction reads, marks and deletes each Pod, at `rate` calls a second after a burst. The calls queue roughly in
/// the order in which they come, so the deletions are the second half. The replacements follow a little behind.
pub fn by_the_eviction_queue(pods: usize, rate: i64) -> Span {
    const CALLS_FOR_A_POD: i64 = 3;
    let calls = CALLS_FOR_A_POD * pods as i64;
    let after = |calls: i64| (calls - rate * 3 / 2).max(0) / rate.max(1);
    Span { earliest: after(calls / 2), latest: after(calls + calls / 10) }
}

/// A ReplicaSet that cannot create a Pod tries again after 5 ms, and doubles the pause up to 1000 s.
fn next_try(after: i64) -> i64 {
    const FIRST_PAUSE_MILLISECONDS: i64 = 5;
    const LONGEST_PAUSE: i64 = 1000;
    let mut tries = (0..=18).map(|doublings| (FIRST_PAUSE_MILLISECONDS << doublings) / 1000);
    tries.find(|&second| second >= after).unwrap_or(after.saturating_add(LONGEST_PAUSE))
}
