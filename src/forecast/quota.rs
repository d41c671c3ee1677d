//! Whether a ResourceQuota has room for a replacement while the old Pod still counts.

use super::pod::Pod;
use crate::object::meta::Meta;
use crate::object::quantity::Quantities;
use crate::object::{List, Present, fields};

fields! {
    pub struct Quota {
        pub metadata: Meta,
        pub spec: Spec,
        pub status: Status,
    }

    pub struct Spec {
        pub scopes: List<String>,
        pub scope_selector: Present,
    }

    pub struct Status {
        pub hard: Quantities,
        pub used: Quantities,
    }
}

/// How long an evicted Pod keeps its share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Full {
    UntilItsGracePeriodEnds,
    /// The quota has scopes, which are not modelled.
    Perhaps,
    /// The quota counts objects.
    UntilItIsGone,
}

impl Quota {
    /// Takes the replacement's share, or says why it cannot.
    pub fn take(&mut self, pod: &Pod) -> Option<Full> {
        let share = |name: &str| match name.split_once('.') {
            _ if name == "count/pods" => 1000,
            Some(("requests", resource)) => pod.requests.get(resource),
            Some(("limits", resource)) => pod.limits.get(resource),
            _ => pod.requests.get(name),
        };
        let Status { hard, used } = &mut self.status;
        let exceeded = hard
            .iter()
            .filter(|&(name, hard)| share(name) > 0 && used.get(name).saturating_add(share(name)) > hard);
        let full = exceeded
            .map(
                |(name, _)| {
                    if name == "count/pods" { Full::UntilItIsGone } else { Full::UntilItsGracePeriodEnds }
                },
            )
            .max();
        if full.is_none() {
            hard.iter().for_each(|(name, _)| used.set(name, used.get(name).saturating_add(share(name))));
        }
        full.map(|full| {
            if self.spec.scopes.is_empty() && !self.spec.scope_selector.0 { full } else { Full::Perhaps }
        })
    }
}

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
    const LONGEST_PAUSE: i64 = 1000;
    let mut tries = (0..=18).map(|doublings| (5 << doublings) / 1000);
    tries.find(|&second| second >= after).unwrap_or(after.saturating_add(LONGEST_PAUSE))
}
