//! The next step towards the taint: listen on, refuse, or set it.

use std::time::Duration;

use outlive_model::cluster::Cluster;
use outlive_model::object::node::{Lease, Node};

use crate::heartbeat::{HeldLeases, SignOfLife, SilentKubelet};

/// What the API server says of a node at one moment.
pub struct NodeAndLeases {
    pub node: Node,
    /// Its kubelet's.
    pub lease: Option<Lease>,
    /// Those that are no kubelet's; `None` without the right to list them.
    pub other_leases: Option<Vec<Lease>>,
}

/// A node as it was when its release began.
pub struct ManualRelease {
    silence: SilentKubelet,
    held: Option<HeldLeases>,
}

#[derive(Debug, PartialEq)]
pub enum ReleaseStep {
    Refuse(SignOfLife),
    /// Its silence is no proof until this much later.
    Listen(Duration),
    /// Taint the very version of the Node that was observed.
    Taint,
}

impl ManualRelease {
    pub fn begin(cluster: &Cluster, first: NodeAndLeases) -> Result<ManualRelease, SignOfLife> {
        Ok(ManualRelease {
            silence: SilentKubelet::observe(&first.node, first.lease.as_ref())?,
            held: first.other_leases.map(|leases| HeldLeases::on(first.node.name(), cluster, leases)),
        })
    }

    pub fn hears_pods(&self) -> bool {
        self.held.is_some()
    }

    pub fn sign_of_life(&self, now: &NodeAndLeases) -> Option<SignOfLife> {
        if let Err(alive) = self.silence.check_still_silent(&now.node, now.lease.as_ref()) {
            return Some(alive);
        }
        self.held.as_ref()?.check_not_renewed(now.other_leases.as_ref()?).err()
    }

    /// `elapsed` is the time from the end of the first observation to the start of this one.
    pub fn next_step(&self, now: &NodeAndLeases, elapsed: Duration) -> ReleaseStep {
        if let Some(alive) = self.sign_of_life(now) {
            return ReleaseStep::Refuse(alive);
        }
        if elapsed < self.silence.proof_after {
            return ReleaseStep::Listen(self.silence.proof_after - elapsed);
        }
        ReleaseStep::Taint
    }
}
