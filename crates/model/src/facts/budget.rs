//! Reads a PodDisruptionBudget, and computes how many Pods it requires.

use serde_json::Value;

use crate::object::meta::{Labels, Meta};
use crate::object::selector::LabelSelector;
use crate::object::{List, fields};

fields! {
    pub struct PodDisruptionBudget {
        pub metadata: Meta,
        pub spec: DisruptionBudgetSpecJson,
        pub status: DisruptionBudgetStatusJson,
    }

    pub struct DisruptionBudgetSpecJson {
        pub selector: Option<LabelSelector>,
        pub min_available: Value,
        pub max_unavailable: Value,
        pub unhealthy_pod_eviction_policy: String,
    }

    pub struct DisruptionBudgetStatusJson {
        pub observed_generation: Option<i64>,
        pub expected_pods: i64,
        pub disruptions_allowed: i64,
        pub conditions: List<DisruptionBudgetConditionJson>,
    }

    pub struct DisruptionBudgetConditionJson {
        pub reason: String,
        pub message: String,
    }
}

impl PodDisruptionBudget {
    pub fn selects(&self, labels: &Labels) -> bool {
        self.spec.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    /// Returns how many of the `expected` Pods must stay Ready.
    pub fn required_ready_pods(&self, expected: i64) -> i64 {
        match resolve_amount(&self.spec.max_unavailable, expected) {
            Some(unavailable) => expected.saturating_sub(unavailable).max(0),
            None => resolve_amount(&self.spec.min_available, expected).unwrap_or(0),
        }
    }

    /// Returns whether the disruption controller must ask the Pods' owners for their scale. It must for every amount
    /// but a whole number in `minAvailable`.
    pub fn needs_a_scale(&self) -> bool {
        !self.spec.max_unavailable.is_null() || self.spec.min_available.is_string()
    }

    /// Returns the disruption controller's error, if it cannot count the Pods. The budget then allows nothing.
    pub fn sync_failure(&self) -> Option<&str> {
        let failure = self.status.conditions.iter().find(|condition| condition.reason == "SyncFailed")?;
        Some(&failure.message)
    }

    /// Returns whether an API server has stored the budget, and no disruption controller has counted its Pods since.
    /// Such a budget allows nothing. A budget from a manifest has no UID.
    pub fn was_never_synced(&self) -> bool {
        self.status.observed_generation.is_none() && !self.metadata.uid.is_empty()
    }

    /// Returns `None` until the disruption controller has counted the Pods.
    pub fn disruptions_allowed(&self) -> Option<i64> {
        if self.status.observed_generation.is_some() { Some(self.status.disruptions_allowed) } else { None }
    }
}

/// Resolves a count, or a percentage of `total`. A percentage is rounded up.
fn resolve_amount(amount: &Value, total: i64) -> Option<i64> {
    if let Some(count) = amount.as_i64() {
        return Some(count);
    }
    let percent: i64 = amount.as_str()?.strip_suffix('%')?.parse().ok()?;
    Some(percent.saturating_mul(total).saturating_add(99) / 100)
}
