//! Describes how the fencer keeps a Pod on a node that it releases.
//!
//! A toleration can be added to a running Pod, but never removed. So a kept Pod tolerates the out-of-service taint
//! only with a value of the fencer's own. Any other release, and any later one that keeps nothing, evicts it at once.

use serde::{Deserialize, Serialize};

use super::Cluster;
use super::pod::Pod;
use crate::failover::NodeLossTaint;
use crate::object::node::{Node, OUT_OF_SERVICE};
use crate::versioned;

/// The out-of-service taint has this value when a release keeps some Pods.
pub const KEEPS_PODS: &str = "outlive-keeps-pods";
/// This annotation marks a Pod whose `unreachable` toleration the fencer has changed. The chart's admission policy
/// knows its exact text.
pub const KEPT: &str = "outlive.dev/kept";
const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct KeptMark {
    version: u32,
    /// The Pod's toleration had this many seconds before the change.
    pub seconds: i64,
}

impl KeptMark {
    pub fn new(seconds: i64) -> KeptMark {
        KeptMark { version: VERSION, seconds }
    }

    /// Returns `None` also for an annotation that has a later version, or that someone has edited.
    pub fn of(pod: &Pod) -> Option<KeptMark> {
        versioned::read(pod.workload.meta.annotations.get(KEPT)?, VERSION).ok()
    }
}

impl Pod {
    /// A deletion cannot be undone, and the fencer changes only a toleration that it can restore.
    pub fn can_be_kept(&self) -> bool {
        let has_an_unreadable_mark = self.workload.meta.annotations.has(KEPT) && KeptMark::of(self).is_none();
        !self.is_terminating()
            && !has_an_unreadable_mark
            && NodeLossTaint::Unreachable.first_match(&self.spec().tolerations).is_some()
    }

    /// Returns whether an out-of-service taint with this value leaves the Pod alone.
    pub fn stays_under(&self, value: &str) -> bool {
        let first_match =
            self.spec().tolerations.iter().find(|each| each.tolerates(OUT_OF_SERVICE, value, "NoExecute"));
        !self.is_terminating() && first_match.is_some_and(|entry| entry.toleration_seconds.is_none())
    }
}

impl Node {
    pub fn keeps_pods(&self) -> bool {
        self.taint(OUT_OF_SERVICE, "NoExecute").is_some_and(|taint| taint.value == KEEPS_PODS)
    }
}

impl Cluster {
    /// Returns whether the Pod is still on its released node only because the fencer keeps it there.
    pub fn is_kept(&self, pod: &Pod) -> bool {
        pod.stays_under(KEEPS_PODS)
            && !pod.outlasts_release()
            && self.node(pod.node()).is_some_and(Node::keeps_pods)
    }
}
