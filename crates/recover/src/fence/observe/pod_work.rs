//! What one replica has done to one node's Pods, and what its account may do to them.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::keep::TolerationsPatch;

/// A webhook that refused an edit may be back by then.
const RETRY_AFTER: Duration = Duration::from_secs(15);

const EDIT: &str = "patch pods";
const DELETE: &str = "delete pods";
const RELEASES_LATE: &str =
    "releases are slower, and one Pod can hold back a whole node, because the fencer's account";

#[derive(Debug, Default)]
pub struct PodWork {
    /// When the edit of a Pod last failed, by the Pod's uid.
    refused: BTreeMap<String, Duration>,
    pub last_sweep: Option<EvictionSweep>,
    /// What would give the kept Pods their own seconds back.
    pub restorations: Vec<TolerationsPatch>,
    /// When the survey that found those ended.
    pub restorations_seen: Duration,
}

/// One round of finishing evictions.
#[derive(Debug, Clone, Copy)]
pub struct EvictionSweep {
    pub ended: Duration,
    /// The taint had not evicted every Pod yet.
    pub expects_more: bool,
}

impl PodWork {
    pub fn note_a_refusal(&mut self, uid: &str, now: Duration) {
        self.refused.retain(|_, at| now < *at + RETRY_AFTER);
        self.refused.insert(uid.into(), now);
    }

    pub fn was_refused(&self, uid: &str, now: Duration) -> bool {
        self.refused.get(uid).is_some_and(|at| now < *at + RETRY_AFTER)
    }
}

pub fn may_edit_pods(missing_rights: &[String]) -> bool {
    !missing_rights.iter().any(|right| right == EDIT)
}

/// What a replica reports of the rights that it lacks, and can release nodes without.
pub fn problems(missing_rights: &[String]) -> Vec<String> {
    let (to_change, to_read): (Vec<_>, Vec<_>) =
        missing_rights.iter().map(String::as_str).partition(|right| [EDIT, DELETE].contains(right));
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
    problems
}

pub fn may_edit_and_delete_pods(missing_rights: &[String]) -> bool {
    !missing_rights.iter().any(|right| right == EDIT || right == DELETE)
}
