//! How long a Pod stays on a lost node, and the edit that shortens it.

use std::fmt;

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use jsonptr::PointerBuf;
use serde_json::{Value, json};

use crate::object::pod::Toleration;
use crate::workload::{Kind, Workload};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Taint {
    NotReady,
    Unreachable,
}

impl Taint {
    /// In the order in which the API server appends its entries.
    pub const BOTH: [Taint; 2] = [Taint::NotReady, Taint::Unreachable];

    pub fn key(self) -> &'static str {
        match self {
            Taint::NotReady => "node.kubernetes.io/not-ready",
            Taint::Unreachable => "node.kubernetes.io/unreachable",
        }
    }

    pub fn short_name(self) -> &'static str {
        &self.key()["node.kubernetes.io/".len()..]
    }

    /// The entry that decides: Kubernetes takes the first that matches.
    pub fn first_match(self, tolerations: &[Toleration]) -> Option<(usize, &Toleration)> {
        tolerations.iter().enumerate().find(|(_, entry)| entry.tolerates(self.key(), "", "NoExecute"))
    }

    /// Whether the API server appends its default entry to this list.
    pub fn gets_default(self, tolerations: &[Toleration]) -> bool {
        !tolerations.iter().any(|entry| {
            (entry.key.is_empty() || entry.key == self.key()) && matches!(&*entry.effect, "" | "NoExecute")
        })
    }

    /// Whether an entry is, field for field, what the API server adds.
    pub fn is_default(self, entry: &Toleration, seconds: i64) -> bool {
        entry.key == self.key()
            && entry.operator == "Exists"
            && entry.value.is_empty()
            && entry.effect == "NoExecute"
            && entry.toleration_seconds == Some(seconds)
    }

    pub fn entry(self, seconds: i64) -> Value {
        json!({"key": self.key(), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds})
    }
}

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
    pub fn changes(&self, workload: &Workload, author: Option<&Workload>) -> Vec<Change> {
        let pod = workload.pod();
        let stateful = workload.pod_owner_kind() == Some("StatefulSet") || pod.claim_names().next().is_some();
        let wanted = if stateful { self.stateful } else { self.stateless };
        let change = |(taint, seconds): (Taint, i64)| match taint.first_match(&pod.tolerations) {
            None if workload.kind != Kind::Pod && seconds == self.cluster_default => None,
            None => Some(Change { taint, index: None, seconds }),
            Some((index, _))
                if seconds != self.cluster_default && self.was_added(workload, taint, author) =>
            {
                Some(Change { taint, index: Some(index), seconds })
            }
            Some(_) => None,
        };
        Taint::BOTH.into_iter().zip(wanted).filter_map(change).collect()
    }

    /// Whether the entry that decides a taint came from the API server and not from the author.
    pub fn was_added(&self, pod: &Workload, taint: Taint, author: Option<&Workload>) -> bool {
        let list = &pod.pod().tolerations;
        let Some((index, entry)) = taint.first_match(list) else { return false };
        if pod.kind != Kind::Pod || !taint.is_default(entry, self.cluster_default) {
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
        let in_template = author.is_some_and(|author| !taint.gets_default(&author.pod().tolerations));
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
