//! How long a Pod stays on a lost node.

use serde_json::{Value, json};

use crate::model::object::pod::Toleration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Taint {
    NotReady,
    Unreachable,
}

impl Taint {
    /// In the order in which the API server appends its entries.
    pub const BOTH: [Taint; 2] = [Taint::NotReady, Taint::Unreachable];

    pub fn key(self) -> &'static str {
        match self {
            Taint::NotReady => "node.kubernetes.io/not-ready",
            Taint::Unreachable => "node.kubernetes.io/unreachable",
        }
    }

    pub fn short_name(self) -> &'static str {
        &self.key()["node.kubernetes.io/".len()..]
    }

    /// The entry that decides: Kubernetes takes the first that matches.
    pub fn first_match(self, tolerations: &[Toleration]) -> Option<(usize, &Toleration)> {
        tolerations.iter().enumerate().find(|(_, entry)| entry.tolerates(self.key(), "", "NoExecute"))
    }

    /// Whether the API server appends its default entry to this list.
    pub fn gets_default(self, tolerations: &[Toleration]) -> bool {
        !tolerations.iter().any(|entry| {
            (entry.key.is_empty() || entry.key == self.key()) && matches!(&*entry.effect, "" | "NoExecute")
        })
    }

    /// Whether an entry is, field for field, what the API server adds.
    pub fn is_default(self, entry: &Toleration, seconds: i64) -> bool {
        entry.key == self.key()
            && entry.operator == "Exists"
            && entry.value.is_empty()
            && entry.effect == "NoExecute"
            && entry.toleration_seconds == Some(seconds)
    }

    pub fn entry(self, seconds: i64) -> Value {
        json!({"key": self.key(), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds})
    }
}
