//! Which of a vendor's volumes have their last copy on one node.

use std::collections::BTreeSet;

use outlive_model::vendors::{Vendor, VendorFact};

/// It keeps only the volumes' names, so the fencer stays small.
pub struct Copies<'a> {
    vendor: Vendor,
    node: &'a str,
    down: &'a [String],
    here: BTreeSet<String>,
    elsewhere: BTreeSet<String>,
}

impl<'a> Copies<'a> {
    /// `down` names the nodes that are not Ready.
    pub fn new(vendor: Vendor, node: &'a str, down: &'a [String]) -> Self {
        Copies { vendor, node, down, here: BTreeSet::new(), elsewhere: BTreeSet::new() }
    }

    pub fn add(&mut self, fact: VendorFact) {
        let VendorFact::VolumeReplica(replica) = fact else { return };
        if !replica.was_healthy {
            return;
        }
        // A storage system marks a dead node's replicas as failed, and salvages the volume from them once the node is back.
        if replica.node == self.node {
            self.here.insert(replica.volume);
        } else if !replica.has_failed && !self.down.contains(&replica.node) {
            self.elsewhere.insert(replica.volume);
        }
    }

    /// As a message names them.
    pub fn last(&self) -> Vec<String> {
        let vendor = self.vendor.name();
        self.here.difference(&self.elsewhere).map(|volume| format!("{vendor} volume {volume}")).collect()
    }

    /// What stands in place of the volumes' names, where any volume might be one.
    pub fn unread(&self, cause: &str) -> String {
        format!("some volume, perhaps ({}'s replicas cannot be read: {cause})", self.vendor.name())
    }
}
