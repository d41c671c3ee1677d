//! The edit that shortens a Pod's stay on a lost node.

use std::fmt;

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use jsonptr::PointerBuf;

use crate::model::ObjectKind;
use crate::model::failover::Taint;
use crate::model::workload::Workload;

/// Seconds for each taint, in the order of [`Taint::BOTH`].
pub type Seconds = [i64; 2];

/// The `tolerations` section of a policy.
#[derive(Debug, Clone, PartialEq)]
pub struct Tuning {
    pub stateless: Seconds,
    pub stateful: Seconds,
    pub cluster_default: i64,
    pub owner_kinds: Vec<String>,
}

impl Default for Tuning {
    fn default() -> Self {
        Tuning {
            stateless: [30, 30],
            stateful: [60, 60],
            cluster_default: 300,
            owner_kinds: ["ReplicaSet", "ReplicationController", "StatefulSet"].map(String::from).into(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Change {
    pub taint: Taint,
    /// The default entry to edit in place; without one, an entry is added.
    pub index: Option<usize>,
    pub seconds: i64,
}

impl Tuning {
    pub fn covers(&self, workload: &Workload) -> bool {
        let listed = |kind: &str| kind != "DaemonSet" && self.owner_kinds.iter().any(|each| each == kind);
        workload.pod_owner_kind().is_some_and(listed) && !workload.is_mirror_pod()
    }

    /// What to change in a Pod or a template. `author` is the workload behind a Pod, where it is known.
    pub fn changes(&self, workload: &Workload, source_workload: Option<&Workload>) -> Vec<Change> {
        let pod = workload.pod();
        let stateful = workload.pod_owner_kind() == Some("StatefulSet") || pod.claim_names().next().is_some();
        let wanted = if stateful { self.stateful } else { self.stateless };
        let change = |(taint, seconds): (Taint, i64)| match taint.first_match(&pod.tolerations) {
            None if workload.kind != ObjectKind::Pod && seconds == self.cluster_default => None,
            None => Some(Change { taint, index: None, seconds }),
            Some((index, _))
                if seconds != self.cluster_default && self.was_added(workload, taint, source_workload) =>
            {
                Some(Change { taint, index: Some(index), seconds })
            }
            Some(_) => None,
        };
        Taint::BOTH.into_iter().zip(wanted).filter_map(change).collect()
    }

    /// Whether the entry that decides a taint came from the API server and not from the author.
    pub fn was_added(&self, pod: &Workload, taint: Taint, source_workload: Option<&Workload>) -> bool {
        let list = &pod.pod().tolerations;
        let Some((index, entry)) = taint.first_match(list) else { return false };
        if pod.kind != ObjectKind::Pod || !taint.is_default(entry, self.cluster_default) {
            return false;
        }
        if !pod.meta.managed.tolerations {
            return true;
        }
        // The client sent at least the first entry, and the API server appends after the client's.
        let leads_the_list = Taint::BOTH
            .into_iter()
            .zip(list.iter())
            .take(index + 1)
            .all(|(taint, entry)| taint.is_default(entry, self.cluster_default));
        let out_of_order = taint == Taint::Unreachable && !Taint::NotReady.gets_default(&list[index..]);
        let in_template = source_workload
            .is_some_and(|source_workload| !taint.gets_default(&source_workload.pod().tolerations));
        !(leads_the_list || out_of_order || in_template || !taint.gets_default(&list[..index]))
    }
}

/// The JSON patch that makes the changes in this very object.
pub fn patch(workload: &Workload, changes: &[Change]) -> Vec<PatchOperation> {
    let path = |tail: &[&str]| {
        let mut path = String::with_capacity(80);
        path.extend([workload.kind.pod_spec(), "/tolerations"].iter().chain(tail).copied());
        PointerBuf::parse(path).expect("these paths need no escapes")
    };
    if workload.pod().tolerations.is_empty() && !changes.is_empty() {
        let value = changes.iter().map(|change| change.taint.entry(change.seconds)).collect();
        return vec![PatchOperation::Add(AddOperation { path: path(&[]), value })];
    }
    let operation = |change: &Change| match change.index {
        Some(index) => PatchOperation::Replace(ReplaceOperation {
            path: path(&["/", &index.to_string(), "/tolerationSeconds"]),
            value: change.seconds.into(),
        }),
        None => PatchOperation::Add(AddOperation {
            path: path(&["/-"]),
            value: change.taint.entry(change.seconds),
        }),
    };
    changes.iter().map(operation).collect()
}

/// Such as "not-ready 30 s, unreachable 30 s".
pub fn describe(changes: &[Change]) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        changes.iter().enumerate().try_for_each(|(at, Change { taint, seconds, .. })| {
            let comma = if at == 0 { "" } else { ", " };
            write!(out, "{comma}{} {seconds} s", taint.short_name())
        })
    })
}
