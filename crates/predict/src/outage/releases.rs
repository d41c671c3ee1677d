//! Decides whether a dead node is released, and when.

use std::collections::BTreeMap;

use outlive_model::cluster::{Cluster, Pod, PodReleaseImpact};
use outlive_model::failover::{Eviction, NodeLossTaint};

/// Kubernetes looks for a released node's Pods every 20 s, so it removes them after 10 s, plus or minus 10 s.
const POD_COLLECTOR_SECONDS: i64 = 10;
/// The fencer removes the Pods itself, and their volumes move, in this time, plus or minus the same time.
const FENCER_REMOVAL_SECONDS: i64 = 2;
/// Once a release is due, the fencer needs this many seconds to read the power devices and set the taint.
const FENCERS_DELAY: i64 = 1;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum ReleaseSchedule {
    #[default]
    Never,
    /// The node is released this many seconds after its last heartbeat.
    After(i64),
    ByFencers(Vec<EnforcingFencer>),
}

/// This describes one replica of the fencer that is in enforce mode.
#[derive(Debug, Clone, PartialEq)]
pub struct EnforcingFencer {
    pub runs_on: Option<String>,
    pub waits_on_loss: bool,
    /// Its ServiceAccount may keep a Pod on a released node, and finish the evictions of the other Pods.
    pub may_change_pods: bool,
    /// The fencer would release these nodes. The value is the seconds until it has proof that the node is off.
    pub covers: BTreeMap<String, i64>,
}

/// The forecast expects this release of one node, `at` seconds after its last heartbeat.
#[derive(Debug, Clone)]
pub struct ExpectedRelease {
    pub at: i64,
    pub finishes_evictions: bool,
    /// The release leaves these Pods to Kubernetes' own eviction.
    kept: Vec<PodKeptOnNode>,
}

#[derive(Debug, Clone)]
struct PodKeptOnNode {
    namespace: String,
    name: String,
    is_kept_for_good: bool,
}

impl ExpectedRelease {
    /// Returns the seconds from a Pod's eviction until it is removed. The margin is the same number.
    pub fn removal_seconds(&self) -> i64 {
        if self.finishes_evictions { FENCER_REMOVAL_SECONDS } else { POD_COLLECTOR_SECONDS }
    }

    pub fn evicts(&self, pod: &Pod) -> bool {
        self.kept(pod).is_none()
    }

    /// Returns whether the Pod's object is removed, either by this release or after a later eviction.
    pub fn removes(&self, pod: &Pod) -> bool {
        self.kept(pod).is_none_or(|kept| !kept.is_kept_for_good)
    }

    fn kept(&self, pod: &Pod) -> Option<&PodKeptOnNode> {
        self.kept.iter().find(|kept| kept.name == pod.name() && kept.namespace == pod.namespace())
    }
}

pub struct DeadNode<'a> {
    pub name: &'a str,
    pub pods: Vec<&'a Pod>,
    pub tainted_at: Option<i64>,
}

impl ReleaseSchedule {
    /// Returns the earliest release of the node, in seconds after its last heartbeat, or `None` if nothing releases it.
    pub fn earliest(&self, node: &str) -> Option<i64> {
        match self {
            ReleaseSchedule::Never => None,
            ReleaseSchedule::After(seconds) => Some(*seconds),
            ReleaseSchedule::ByFencers(fencers) => {
                fencers.iter().filter_map(|fencer| fencer.covers.get(node).copied()).min()
            }
        }
    }

    /// Returns the node's release, if there is one. A fencer that runs on a dead node releases nothing.
    pub(super) fn of(
        &self,
        cluster: &Cluster,
        node: &DeadNode,
        is_dead: impl Fn(&str) -> bool,
    ) -> Option<ExpectedRelease> {
        match self {
            ReleaseSchedule::Never => None,
            // Whoever releases the node may lack permission to delete Pods.
            ReleaseSchedule::After(at) => {
                Some(ExpectedRelease { at: *at, finishes_evictions: false, kept: Vec::new() })
            }
            ReleaseSchedule::ByFencers(fencers) => {
                let survivors =
                    fencers.iter().filter(|fencer| !fencer.runs_on.as_deref().is_some_and(&is_dead));
                survivors.filter_map(|fencer| fencer.release(cluster, node)).min_by_key(|release| release.at)
            }
        }
    }
}

impl EnforcingFencer {
    fn release(&self, cluster: &Cluster, node: &DeadNode) -> Option<ExpectedRelease> {
        let mut time = *self.covers.get(node.name)?;
        let impacts = cluster.release_impacts(&node.pods, |_| self.waits_on_loss && self.may_change_pods);
        if !impacts.iter().any(PodReleaseImpact::benefits_from_release)
            && cluster.unused_attachments(node.name, &node.pods).is_empty()
        {
            return None;
        }
        let mut kept = Vec::new();
        for PodReleaseImpact { pod, loss, is_kept, .. } in impacts {
            let Some(loss) = loss else { continue };
            let evicted_after = match NodeLossTaint::Unreachable.eviction(pod.spec()) {
                Eviction::After { seconds } if loss.comes_with_eviction => Some(seconds),
                _ => None,
            };
            if is_kept {
                let (namespace, name) = (pod.namespace().into(), pod.name().into());
                kept.push(PodKeptOnNode { namespace, name, is_kept_for_good: evicted_after.is_none() });
            } else if self.waits_on_loss {
                // The fencer waits until Kubernetes would have evicted the Pod anyway. If that never happens, it never
                // releases.
                time = time.max(node.tainted_at? + evicted_after?);
            }
        }
        Some(ExpectedRelease { at: time + FENCERS_DELAY, finishes_evictions: self.may_change_pods, kept })
    }
}
