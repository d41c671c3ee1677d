//! Finds the fail-closed webhooks that are down with a node, and keep its Pods from being evicted.

use std::collections::HashMap;

use crate::forecast::pod::FinalOutcome;

#[derive(Debug, Clone, Default)]
pub struct WebhookRefusals {
    /// A release does not help these Pods either.
    pub(super) for_good: HashMap<usize, FinalOutcome>,
}
