//! Who releases a dead node, and when.

use std::collections::BTreeMap;

use outlive_model::cluster::{Cluster, Pod, PodReleaseImpact};
use outlive_model::failover::{Eviction, NodeLossTaint};

/// Kubernetes looks for a released node's Pods every 20 s, so it removes them this long after, give or take as much.
const CLEARING: i64 = 10;
/// The same where the fencer removes them itself, and their volumes then move.
const FINISHING: i64 = 2;
/// From the time for the proof until the devices are read and the taint is set.
const FENCERS_DELAY: i64 = 1;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum ReleaseSchedule {
    #[default]
    Never,
    /// Seconds after the last heartbeat.
    After(i64),
    ByFencers(Vec<EnforcingFencer>),
}

/// One replica that enforces.
#[derive(Debug, Clone, PartialEq)]
pub struct EnforcingFencer {
    pub runs_on: Option<String>,
    pub waits_on_loss: bool,
    /// Its account may keep a Pod on a released node, and finish the evictions of the others.
    pub may_change_pods: bool,
    /// The nodes that it would release, each with the seconds until it has its proof.
    pub covers: BTreeMap<String, i64>,
}

/// The release of one node.
#[derive(Debug, Clone)]
pub struct ExpectedRelease {
    pub at: i64,
    pub finishes_evictions: bool,
    /// The Pods that it leaves to Kubernetes' own eviction.
    kept: Vec<KeptPod>,
}

#[derive(Debug, Clone)]
struct KeptPod {
    namespace: String,
    name: String,
    is_kept_for_good: bool,
}

impl ExpectedRelease {
    /// From a Pod's eviction until what waits for it is free, give or take as much.
    pub fn clearing(&self) -> i64 {
        if self.finishes_evictions { FINISHING } else { CLEARING }
    }

    pub fn evicts(&self, pod: &Pod) -> bool {
        self.kept(pod).is_none()
    }

    /// Whether the Pod's object goes, by this eviction or after a later one.
    pub fn removes(&self, pod: &Pod) -> bool {
        self.kept(pod).is_none_or(|kept| !kept.is_kept_for_good)
    }

    fn kept(&self, pod: &Pod) -> Option<&KeptPod> {
        self.kept.iter().find(|kept| kept.name == pod.name() && kept.namespace == pod.namespace())
    }
}

/// One of the nodes of an outage.
pub struct DeadNode<'a> {
    pub name: &'a str,
    pub pods: Vec<&'a Pod>,
    pub tainted_at: Option<i64>,
}

impl ReleaseSchedule {
    /// The seconds after its last heartbeat before which the node is not released. `None` for never.
    pub fn earliest(&self, node: &str) -> Option<i64> {
        match self {
            ReleaseSchedule::Never => None,
            ReleaseSchedule::After(seconds) => Some(*seconds),
            ReleaseSchedule::ByFencers(fencers) => {
                fencers.iter().filter_map(|fencer| fencer.covers.get(node).copied()).min()
            }
        }
    }

    /// `None` for never. `is_dead` is asked a node's name.
    pub(super) fn of(
        &self,
        cluster: &Cluster,
        node: &DeadNode,
        is_dead: impl Fn(&str) -> bool,
    ) -> Option<ExpectedRelease> {
        match self {
            ReleaseSchedule::Never => None,
            // Whoever releases it may lack the right to delete Pods.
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
        let stakes = cluster.release_impacts(&node.pods, |_| self.waits_on_loss && self.may_change_pods);
        if !stakes.iter().any(PodReleaseImpact::benefits_from_release)
            && cluster.unused_attachments(node.name, &node.pods).is_empty()
        {
            return None;
        }
        let mut kept = Vec::new();
        for PodReleaseImpact { pod, loss, is_kept, .. } in stakes {
            let Some(loss) = loss else { continue };
            let evicted_after = match NodeLossTaint::Unreachable.eviction(pod.spec()) {
                Eviction::After { seconds } if loss.comes_with_eviction => Some(seconds),
                _ => None,
            };
            if is_kept {
                let (namespace, name) = (pod.namespace().into(), pod.name().into());
                kept.push(KeptPod { namespace, name, is_kept_for_good: evicted_after.is_none() });
            } else if self.waits_on_loss {
                time = time.max(node.tainted_at? + evicted_after?);
            }
        }
        Some(ExpectedRelease { at: time + FENCERS_DELAY, finishes_evictions: self.may_change_pods, kept })
    }
}
