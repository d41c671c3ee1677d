//! Decides whether a ResourceQuota admits a replacement while the old Pod still counts against it.

use std::collections::HashMap;

use super::pod::Pod;
use crate::facts::Table;
use crate::object::meta::Meta;
use crate::object::quantity::{ONE, Quantities};
use crate::object::{List, Present, fields};

fields! {
    pub struct Quota {
        pub metadata: Meta,
        pub spec: QuotaSpecJson,
        pub status: QuotaStatusJson,
    }

    pub struct QuotaSpecJson {
        pub scopes: List<String>,
        pub scope_selector: Present,
    }

    pub struct QuotaStatusJson {
        pub hard: Quantities,
        pub used: Quantities,
    }
}

/// How long an evicted Pod keeps a quota full.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum QuotaFull {
    UntilItsGracePeriodEnds,
    /// The quota has scopes, which are not modelled.
    Perhaps,
    /// The quota counts objects.
    UntilItIsGone,
}

/// What remains of each namespace's quotas, as the replacements of one outage use them up.
#[derive(Default)]
pub struct RemainingQuotas(HashMap<String, Vec<Quota>>);

impl RemainingQuotas {
    /// Charges the replacement to its namespace's quotas. Returns the quota that refuses it for longest, with its name.
    pub(super) fn charge(&mut self, stored: &Table<Quota>, pod: &Pod) -> Option<(QuotaFull, String)> {
        let namespace = pod.namespace();
        if !stored.has_namespace(namespace) {
            return None;
        }
        let remaining = self
            .0
            .entry(namespace.into())
            .or_insert_with(|| stored.within(namespace).map(|(_, quota)| quota.clone()).collect());
        remaining.iter_mut().filter_map(|quota| Some((quota.charge(pod)?, quota.metadata.name.clone()))).max()
    }
}

impl Quota {
    /// Charges the replacement to this quota, or returns how long the quota is too full for it.
    fn charge(&mut self, pod: &Pod) -> Option<QuotaFull> {
        let is_scoped = !self.spec.scopes.is_empty() || self.spec.scope_selector.0;
        let QuotaStatusJson { hard, used } = &mut self.status;
        let is_exceeded = |name: &str, limit: i64| {
            let usage = usage(pod, name);
            usage > 0 && used.get(name).saturating_add(usage) > limit
        };
        if !hard.iter().any(|(name, limit)| is_exceeded(name, limit)) {
            for (name, _) in hard.iter() {
                used.set(name, used.get(name).saturating_add(usage(pod, name)));
            }
            return None;
        }
        if is_scoped {
            Some(QuotaFull::Perhaps)
        } else if hard.iter().any(|(name, limit)| name == OBJECT_COUNT && is_exceeded(name, limit)) {
            Some(QuotaFull::UntilItIsGone)
        } else {
            Some(QuotaFull::UntilItsGracePeriodEnds)
        }
    }
}

const OBJECT_COUNT: &str = "count/pods";

/// Returns how much of one of a quota's resources the Pod uses.
fn usage(pod: &Pod, name: &str) -> i64 {
    if name == OBJECT_COUNT {
        return ONE;
    }
    match name.split_once('.') {
        Some(("requests", resource)) => pod.requests.get(resource),
        Some(("limits", resource)) => pod.limits.get(resource),
        _ => pod.requests.get(name),
    }
}
