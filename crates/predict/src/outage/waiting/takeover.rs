//! Calculates when a standby takes over from the dead holder of a Lease.

use outlive_model::object::node::Lease;

use crate::dependencies::Leader;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::delay;

/// Kubernetes' own controllers and the CSI sidecars use this duration unless they are told another.
const USUAL_LEASE_SECONDS: i64 = 15;

/// A standby gets the Lease `seconds` after it last saw a renewal, plus or minus the margin.
#[derive(Debug, Clone, PartialEq)]
pub struct Takeover {
    /// The form is `NAMESPACE/NAME`.
    pub lease: String,
    pub seconds: i64,
    pub margin: i64,
}

pub fn lease_takeover(lease: &Lease) -> Takeover {
    let wait = delay::wait_for_lease(lease.spec.lease_duration_seconds.unwrap_or(USUAL_LEASE_SECONDS));
    Takeover {
        lease: format!("{}/{}", lease.metadata.namespace, lease.metadata.name),
        seconds: wait.middle(),
        margin: wait.margin(),
    }
}

/// Returns when a standby takes over, if this Pod's workload works only through a leader, and that leader is dead.
pub fn takeover(index: &ClusterIndex, outage: &Outage, pod: usize) -> Option<Takeover> {
    let leader = slowest_dead_leader(index, outage, index.dependencies.sole_workers(index.workload_of[pod]))?;
    outage.serving(index, pod).next()?;
    Some(lease_takeover(leader.lease))
}

/// Returns the dead leader whose Lease lasts the longest. A drained leader is not dead: it can hand its Lease back.
pub(super) fn slowest_dead_leader<'a>(
    index: &ClusterIndex,
    outage: &Outage,
    leaders: &[Leader<'a>],
) -> Option<Leader<'a>> {
    if outage.is_a_drain {
        return None;
    }
    let dead = leaders.iter().copied().filter(|leader| outage.failure_of(index, leader.pod).is_some());
    dead.max_by_key(|leader| leader.lease.spec.lease_duration_seconds)
}
