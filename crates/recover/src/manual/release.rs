//! Decides the next step of a release by hand: refuse it, listen for longer, or set the taint.

use std::time::Duration;

use outlive_model::cluster::Cluster;
use outlive_model::object::node::{Lease, Node};

use crate::heartbeat::{HeldLeases, SignOfLife, SilentKubelet};

/// One reading of a Node, and of the Leases that could show that its machine runs.
pub struct NodeAndLeases {
    pub node: Node,
    /// The Lease of the node's kubelet.
    pub lease: Option<Lease>,
    /// The Leases that belong to no kubelet. This is `None` if the user may not list them.
    pub other_leases: Option<Vec<Lease>>,
}

/// The first reading of a node that is to be released. Each later reading is compared with it.
pub struct ManualRelease {
    kubelet: SilentKubelet,
    held_leases: Option<HeldLeases>,
}

#[derive(Debug, PartialEq)]
pub enum ReleaseStep {
    Refuse(SignOfLife),
    /// A running kubelet could still send a heartbeat within this time.
    Listen(Duration),
    /// The caller may set the taint, but only on the version of the Node that it has just read.
    Taint,
}

impl ManualRelease {
    /// Fails if the first reading already shows that the node runs.
    pub fn begin(cluster: &Cluster, first: NodeAndLeases) -> Result<ManualRelease, SignOfLife> {
        let kubelet = SilentKubelet::observe(&first.node, first.lease.as_ref())?;
        let held_leases = first.other_leases.map(|leases| HeldLeases::on(first.node.name(), cluster, leases));
        Ok(ManualRelease { kubelet, held_leases })
    }

    pub fn checks_the_leases_of_pods(&self) -> bool {
        self.held_leases.is_some()
    }

    pub fn sign_of_life(&self, reading: &NodeAndLeases) -> Option<SignOfLife> {
        if let Err(sign) = self.kubelet.check_still_silent(&reading.node, reading.lease.as_ref()) {
            return Some(sign);
        }
        let (Some(held_leases), Some(current_leases)) = (&self.held_leases, &reading.other_leases) else {
            return None;
        };
        held_leases.check_not_renewed(current_leases).err()
    }

    /// `elapsed` is the time from the end of the first reading to the start of this one.
    pub fn next_step(&self, reading: &NodeAndLeases, elapsed: Duration) -> ReleaseStep {
        if let Some(sign) = self.sign_of_life(reading) {
            return ReleaseStep::Refuse(sign);
        }
        if elapsed < self.kubelet.proof_after {
            return ReleaseStep::Listen(self.kubelet.proof_after - elapsed);
        }
        ReleaseStep::Taint
    }
}
