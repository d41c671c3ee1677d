//! Which of Longhorn's volumes have their last copy on one node.

use std::collections::BTreeSet;

use outlive_model::object::storage::Replica;

/// It keeps only the volumes' names, so the fencer stays small.
pub struct Copies<'a> {
    node: &'a str,
    down: &'a [String],
    here: BTreeSet<String>,
    elsewhere: BTreeSet<String>,
}

impl<'a> Copies<'a> {
    /// `down` names the nodes that are not Ready.
    pub fn new(node: &'a str, down: &'a [String]) -> Self {
        Copies { node, down, here: BTreeSet::new(), elsewhere: BTreeSet::new() }
    }

    pub fn add(&mut self, Replica { spec, .. }: Replica) {
        // A replica that is being rebuilt has not been healthy yet.
        if spec.healthy_at.is_empty() {
            return;
        }
        // Longhorn marks a silent node's replicas as failed, and salvages the volume from them once the node is back.
        if spec.node_id == self.node {
            self.here.insert(spec.volume_name);
        } else if spec.failed_at.is_empty() && !self.down.contains(&spec.node_id) {
            self.elsewhere.insert(spec.volume_name);
        }
    }

    /// As a message names them.
    pub fn last(&self) -> Vec<String> {
        self.here.difference(&self.elsewhere).map(|volume| format!("Longhorn volume {volume}")).collect()
    }

    /// What stands in place of the volumes' names, where any volume might be one.
    pub fn unread(cause: &str) -> String {
        format!("some volume, perhaps (Longhorn's replicas cannot be read: {cause})")
    }
}
