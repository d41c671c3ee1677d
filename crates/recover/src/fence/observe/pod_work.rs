//! What one replica has done to one node's Pods, and what its ServiceAccount may do to them.

use std::collections::BTreeMap;
use std::time::Duration;

use outlive_model::on_node_loss::ON_NODE_LOSS_ANNOTATION;

use crate::keep::TolerationsPatch;

/// A webhook that refused an edit may work again after this time.
const RETRY_AFTER: Duration = Duration::from_secs(15);

const EDIT: &str = "patch pods";
const READ_NAMESPACES: &str = "get namespaces";
const DELETE: &str = "delete pods";
const RELEASES_LATE: &str =
    "releases are slower, and one Pod can hold back a whole node, because the fencer's account";

#[derive(Debug, Default)]
pub struct PodWork {
    /// When the edit of a Pod last failed, by the Pod's uid.
    refused: BTreeMap<String, Duration>,
    pub last_sweep: Option<EvictionSweep>,
    /// The edits that would give the kept Pods their own toleration seconds back.
    pub restorations: Vec<TolerationsPatch>,
    /// When the Pods for those edits were read.
    pub restorations_seen: Duration,
}

/// One round of deleting the Pods that the taint has evicted.
#[derive(Debug, Clone, Copy)]
pub struct EvictionSweep {
    pub ended: Duration,
    /// The taint had not evicted every Pod yet.
    pub expects_more: bool,
}

impl PodWork {
    pub fn record_refusal(&mut self, uid: &str, now: Duration) {
        self.refused.retain(|_, at| now < *at + RETRY_AFTER);
        self.refused.insert(uid.into(), now);
    }

    pub fn was_refused(&self, uid: &str, now: Duration) -> bool {
        self.refused.get(uid).is_some_and(|at| now < *at + RETRY_AFTER)
    }
}

pub fn may_edit_pods(missing_permissions: &[String]) -> bool {
    !missing_permissions.iter().any(|permission| permission == EDIT)
}

/// The problems to report for missing permissions that a release can do without.
pub fn problems(missing_permissions: &[String]) -> Vec<String> {
    let (to_change, to_read): (Vec<_>, Vec<_>) = missing_permissions
        .iter()
        .map(String::as_str)
        .filter(|&permission| permission != READ_NAMESPACES)
        .partition(|permission| [EDIT, DELETE].contains(permission));
    let mut problems = Vec::new();
    if !to_change.is_empty() {
        problems.push(format!("{RELEASES_LATE} may not {}", to_change.join(", ")));
    }
    if !to_read.is_empty() {
        problems.push(format!(
            "a node that hangs may be left on, because the fencer's account may not {}",
            to_read.join(", ")
        ));
    }
    if missing_permissions.iter().any(|permission| permission == READ_NAMESPACES) {
        problems.push(format!(
            "{ON_NODE_LOSS_ANNOTATION} on a Namespace is ignored, because the fencer's account may not {READ_NAMESPACES}"
        ));
    }
    problems
}

pub fn may_edit_and_delete_pods(missing_permissions: &[String]) -> bool {
    !missing_permissions.iter().any(|permission| permission == EDIT || permission == DELETE)
}
