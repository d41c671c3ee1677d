//! Reads a PodDisruptionBudget, and computes how many Pods it requires.

use serde_json::Value;

use crate::object::fields;
use crate::object::meta::{Labels, Meta};
use crate::object::selector::LabelSelector;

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

    /// Returns `None` until the disruption controller has written the status.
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
