//! Finds the volumes of one storage system that have their last healthy replica on one node.

use std::collections::BTreeSet;

use outlive_model::vendors::{Vendor, VendorFact};

/// This keeps only the volumes' names, so that the fencer needs little memory in a large cluster.
pub struct LastReplicas<'a> {
    vendor: Vendor,
    node: &'a str,
    down: &'a [String],
    here: BTreeSet<String>,
    elsewhere: BTreeSet<String>,
}

impl<'a> LastReplicas<'a> {
    /// `down` names the nodes that are silent, or not Ready.
    pub fn new(vendor: Vendor, node: &'a str, down: &'a [String]) -> Self {
        LastReplicas { vendor, node, down, here: BTreeSet::new(), elsewhere: BTreeSet::new() }
    }

    pub fn add(&mut self, fact: VendorFact) {
        let VendorFact::VolumeReplica(replica) = fact else { return };
        if !replica.was_healthy {
            return;
        }
        // A failed replica on the node itself still counts. A storage system marks a dead node's replicas as failed,
        // and salvages the volume from them once the node is back.
        if replica.node == self.node {
            self.here.insert(replica.volume);
        } else if !replica.has_failed && !self.down.contains(&replica.node) {
            self.elsewhere.insert(replica.volume);
        }
    }

    /// The volumes, in the words that a message uses for them.
    pub fn volumes(&self) -> Vec<String> {
        let vendor = self.vendor.name();
        self.here.difference(&self.elsewhere).map(|volume| format!("{vendor} volume {volume}")).collect()
    }

    /// If the replicas cannot be read, any volume might be affected. These words then stand for the volumes' names.
    pub fn unknown_volume(&self, cause: &str) -> String {
        format!("some volume, perhaps ({}'s replicas cannot be read: {cause})", self.vendor.name())
    }
}
