//! Copies the few facts that a judgement needs, so that the webhook holds no lock on its cache while it judges.

use std::collections::HashSet;

use outlive_model::facts::{Facts, Table};
use outlive_model::on_node_loss::OnNodeLoss;

pub struct CapacityFacts {
    accepting_namespaces: HashSet<Box<str>>,
    /// Each of these claims is bound to a known volume that is not tied to one node.
    movable_claims: Table<()>,
}

impl CapacityFacts {
    pub fn of(facts: &Facts) -> CapacityFacts {
        let accepting =
            facts.namespace_choices.within("").filter(|(_, choice)| **choice == OnNodeLoss::Accept);
        let mut movable_claims = Table::default();
        for (namespace, name, claim) in facts.claims.iter() {
            if facts.volume_of(claim).is_some_and(|volume| !volume.node_bound) {
                movable_claims.set(namespace, name, Some(()));
            }
        }
        CapacityFacts {
            accepting_namespaces: accepting.map(|(name, _)| name.into()).collect(),
            movable_claims,
        }
    }

    pub(super) fn accepts_loss_in(&self, namespace: &str) -> bool {
        self.accepting_namespaces.contains(namespace)
    }

    pub(super) fn is_movable(&self, namespace: &str, claim: &str) -> bool {
        self.movable_claims.get(namespace, claim).is_some()
    }
}
