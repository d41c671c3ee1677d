//! Decides whether a ResourceQuota admits a replacement, both while the old Pod counts against it and afterwards.

use std::collections::HashMap;

use super::pod::Pod;
use super::pod::resources::{Amounts, COMPUTE_RESOURCES};
use crate::facts::Table;
use crate::object::meta::Meta;
use crate::object::quantity::{ONE, Quantities};
use crate::object::{List, fields};

fields! {
    pub struct Quota {
        pub metadata: Meta,
        pub spec: QuotaSpecJson,
        pub status: QuotaStatusJson,
    }

    pub struct QuotaSpecJson {
        pub scopes: List<String>,
        pub scope_selector: ScopeSelectorJson,
    }

    pub struct ScopeSelectorJson {
        pub match_expressions: List<ScopeJson>,
    }

    pub struct ScopeJson {
        pub scope_name: String,
        pub operator: String,
        pub values: List<String>,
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
    /// The quota has a scope that is not modelled.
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
    /// Returns whether the quota counts the Pod, or `None` if a scope that is not modelled decides that.
    pub fn covers(&self, pod: &Pod) -> Option<bool> {
        let named = self.spec.scopes.iter().map(|name| is_in_scope(pod, name, "Exists", &[]));
        let selected = self.spec.scope_selector.match_expressions.iter();
        let selected = selected.map(|each| is_in_scope(pod, &each.scope_name, &each.operator, &each.values));
        let answers: Vec<_> = named.chain(selected).collect();
        if answers.contains(&Some(false)) {
            Some(false)
        } else if answers.contains(&None) {
            None
        } else {
            Some(true)
        }
    }

    /// Returns a request or a limit that the quota requires of every container, and that one of them does not set.
    pub fn missing_amount(&self, pod: &Pod) -> Option<&str> {
        if pod.has_own_resources {
            return None;
        }
        self.status.hard.iter().map(|(name, _)| name).find(|name| {
            let (part, resource): (fn(Amounts) -> Option<i64>, _) = match name.strip_prefix("limits.") {
                Some(resource) => (Amounts::limit, resource),
                None => (Amounts::request, name.trim_start_matches("requests.")),
            };
            let resource = COMPUTE_RESOURCES.iter().position(|each| *each == resource);
            resource.is_some_and(|at| pod.containers.iter().any(|each| part(each.amounts[at]).is_none()))
        })
    }

    /// Returns a resource that `pod` uses, and of which there is too little for the `new` Pods once the `old` are gone.
    pub fn lacking_resource(&self, pod: &Pod, old: &[&Pod], new: &[&Pod]) -> Option<&str> {
        let QuotaStatusJson { hard, used } = &self.status;
        let total = |pods: &[&Pod], name| {
            let counted = pods.iter().filter(|each| self.covers(each) != Some(false));
            counted.map(|each| usage(each, name)).fold(0, i64::saturating_add)
        };
        let (name, _) = hard.iter().find(|&(name, limit)| {
            let staying = used.get(name).saturating_sub(total(old, name)).max(0);
            usage(pod, name) > 0 && staying.saturating_add(total(new, name)) > limit
        })?;
        Some(name)
    }

    /// Charges the replacement to this quota, or returns how long the quota is too full for it.
    fn charge(&mut self, pod: &Pod) -> Option<QuotaFull> {
        let covers = self.covers(pod);
        if covers == Some(false) {
            return None;
        }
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
        if covers.is_none() {
            Some(QuotaFull::Perhaps)
        } else if hard.iter().any(|(name, limit)| name == OBJECT_COUNT && is_exceeded(name, limit)) {
            Some(QuotaFull::UntilItIsGone)
        } else {
            Some(QuotaFull::UntilItsGracePeriodEnds)
        }
    }
}

fn is_in_scope(pod: &Pod, scope: &str, operator: &str, values: &[String]) -> Option<bool> {
    let is_best_effort =
        || COMPUTE_RESOURCES.iter().all(|name| pod.requests.get(name) == 0 && pod.limits.get(name) == 0);
    let is_listed = || values.iter().any(|value| **value == *pod.priority_class);
    match (scope, operator) {
        ("Terminating", _) => Some(pod.has_deadline),
        ("NotTerminating", _) => Some(!pod.has_deadline),
        ("BestEffort", _) => Some(is_best_effort()),
        ("NotBestEffort", _) => Some(!is_best_effort()),
        ("PriorityClass", "In") => Some(is_listed()),
        ("PriorityClass", "NotIn") => Some(!is_listed()),
        ("PriorityClass", "Exists") => Some(!pod.priority_class.is_empty()),
        ("PriorityClass", "DoesNotExist") => Some(pod.priority_class.is_empty()),
        _ => None,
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
