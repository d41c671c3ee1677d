//! Calculates how long Kubernetes' queues and back-offs keep a replacement waiting.

use outlive_model::vendors::Seconds;

/// A Pod gets this long to start. A client that retries sooner may still find it down.
const POD_START_SECONDS: i64 = 5;

/// Both ends of the range are in seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimeRange {
    pub earliest: i64,
    pub latest: i64,
}

impl TimeRange {
    pub fn around(middle: i64, margin: i64) -> TimeRange {
        TimeRange { earliest: middle.saturating_sub(margin), latest: middle.saturating_add(margin) }
    }

    /// Converts the time that a vendor's step takes. If there is no such step, it takes no time.
    pub fn of_vendor(step: Option<Seconds>) -> TimeRange {
        let (earliest, latest) = step.map_or((0, 0), |step| (step.earliest, step.latest));
        TimeRange { earliest, latest }
    }

    pub fn followed_by(self, step: TimeRange) -> TimeRange {
        TimeRange {
            earliest: self.earliest.saturating_add(step.earliest),
            latest: self.latest.saturating_add(step.latest),
        }
    }

    pub fn middle(self) -> i64 {
        self.earliest.midpoint(self.latest)
    }

    pub fn margin(self) -> i64 {
        self.latest - self.middle()
    }
}

/// Returns the time from an eviction until a full quota admits the replacement.
///
/// The quota counts the old Pod for one grace period after its deletion timestamp, which is itself one grace period
/// after the eviction. The next recount frees the quota, and the controller's next try uses it.
pub fn wait_for_quota(grace: i64, quota_sync: i64) -> TimeRange {
    let expired = grace.saturating_mul(2);
    TimeRange { earliest: next_try(expired), latest: next_try(expired.saturating_add(quota_sync)) }
}

/// Returns the time from a controller's first try to create a Pod until it succeeds, if a webhook is down for `away`.
pub fn wait_for_webhook(away: TimeRange) -> TimeRange {
    TimeRange {
        earliest: next_try(away.earliest),
        latest: next_try(away.latest.saturating_add(POD_START_SECONDS)),
    }
}

/// Works like [`wait_for_webhook`], for a client that doubles its pause up to `longest_pause`, at unknown times.
pub fn wait_for_retries(away: TimeRange, longest_pause: i64) -> TimeRange {
    let back = away.latest.saturating_add(POD_START_SECONDS).max(0);
    TimeRange { earliest: away.earliest.max(0), latest: back.saturating_add(back.min(longest_pause)) }
}

/// Returns the time from the end of a toleration until a Pod is deleted, if `pods` tolerations end together.
///
/// Taint eviction reads, marks and deletes each Pod, at `rate` calls a second after a burst. The calls queue roughly in
/// the order in which they come, so the deletions are the second half. The replacements follow a little behind.
pub fn wait_in_eviction_queue(pods: usize, rate: i64) -> TimeRange {
    const CALLS_FOR_A_POD: i64 = 3;
    let calls = CALLS_FOR_A_POD * pods as i64;
    let after = |calls: i64| (calls - rate * 3 / 2).max(0) / rate.max(1);
    TimeRange { earliest: after(calls / 2), latest: after(calls + calls / 10) }
}

/// Returns the time from the death of a Lease's holder until a standby has the Lease.
///
/// The holder renews, and a standby looks, once in a retry period. The Lease does not record that period, which is
/// usually about a quarter of the duration. The last renewal may be one period old. The standby counts the duration from
/// the look that shows it that renewal, and takes the Lease at a later look. Jitter stretches each pause.
pub fn wait_for_lease(duration: i64) -> TimeRange {
    let duration = duration.clamp(0, i32::MAX.into());
    let retry = (duration + 3) / 4;
    TimeRange { earliest: duration - retry, latest: duration + 3 * retry }
}

/// A ReplicaSet that cannot create a Pod tries again after 5 ms, and doubles the pause up to 1000 s.
fn next_try(after: i64) -> i64 {
    const FIRST_PAUSE_MILLISECONDS: i64 = 5;
    const LONGEST_PAUSE: i64 = 1000;
    let mut tries = (0..=18).map(|doublings| (FIRST_PAUSE_MILLISECONDS << doublings) / 1000);
    tries.find(|&second| second >= after).unwrap_or(after.saturating_add(LONGEST_PAUSE))
}
