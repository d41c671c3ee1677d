//! Who releases a dead node, and when.

use std::collections::BTreeMap;

use crate::model::cluster::{Cluster, Pod};
use crate::model::failover::{Eviction, Taint};

/// Kubernetes looks for a released node's Pods every 20 s, so it removes them this long after, give or take as much.
pub const CLEARING: i64 = 10;
/// From the time for the proof until the devices are read and the taint is set.
const FENCERS_DELAY: i64 = 1;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Releases {
    #[default]
    Never,
    /// Seconds after the last heartbeat.
    After(i64),
    ByFencers(Vec<Fencer>),
}

/// One replica that enforces.
#[derive(Debug, Clone, PartialEq)]
pub struct Fencer {
    pub runs_on: Option<String>,
    pub waits_on_loss: bool,
    /// The nodes that it would release, each with the seconds until it has its proof.
    pub covers: BTreeMap<String, i64>,
}

/// One of the nodes of an outage.
pub struct DeadNode<'a> {
    pub name: &'a str,
    pub pods: Vec<&'a Pod>,
    pub tainted_at: Option<i64>,
}

impl Releases {
    pub fn may_release(&self, node: &str) -> bool {
        match self {
            Releases::Never => false,
            Releases::After(_) => true,
            Releases::ByFencers(fencers) => fencers.iter().any(|fencer| fencer.covers.contains_key(node)),
        }
    }

    /// `None` for never. `is_dead` is asked a node's name.
    pub(super) fn time(
        &self,
        cluster: &Cluster,
        node: &DeadNode,
        is_dead: impl Fn(&str) -> bool,
    ) -> Option<i64> {
        match self {
            Releases::Never => None,
            Releases::After(seconds) => Some(*seconds),
            Releases::ByFencers(fencers) => {
                let survivors =
                    fencers.iter().filter(|fencer| !fencer.runs_on.as_deref().is_some_and(&is_dead));
                survivors.filter_map(|fencer| fencer.time(cluster, node)).min()
            }
        }
    }
}

impl Fencer {
    fn time(&self, cluster: &Cluster, node: &DeadNode) -> Option<i64> {
        let mut time = *self.covers.get(node.name)?;
        for pod in node.pods.iter().filter(|_| self.waits_on_loss) {
            let Some(loss) = cluster.loss_on_release(pod) else { continue };
            match Taint::Unreachable.eviction(pod.spec()) {
                Eviction::After { seconds } if loss.comes_with_eviction => {
                    time = time.max(node.tainted_at? + seconds)
                }
                _ => return None,
            }
        }
        Some(time + FENCERS_DELAY)
    }
}
