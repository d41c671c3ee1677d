//! Which running Pods get which tolerations, and why the others are left.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

use std::fmt;

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod, Unread};
use outlive_model::failover::Taint;
use outlive_predict::{Index, has_another_node};
use outlive_prevent::resolver::Judge;
use outlive_prevent::tuning::{Edit, LeftAlone, Whose};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Aim {
    /// In namespaces at `enforce`.
    Tune,
    /// In any namespace, since its label may be gone already.
    Undo,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Tune(Edit),
    /// The cluster's default comes back.
    Restore(Edit, Why),
    /// The Pod keeps its seconds. Only its mark changes, because someone has edited seconds that it names.
    Mark(Edit),
    AlreadyTuned,
    Leave(Why),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    Undone,
    TimerRuns,
    BadPolicy,
    NewerMark,
    NoOtherNode,
    Pinned,
    UsesItsNode,
    SecondWriter,
    Exempt,
    Authors,
    Owner,
}

/// A kind without which a Pod that must not move early could look like one that may.
pub fn blind_spot(cluster: &Cluster) -> Option<&Unread> {
    use ObjectKind::{Deployment, Namespace, Node, Pod, ReplicaSet, ReplicationController, StatefulSet};
    let needed = [Node, Pod, Namespace, Deployment, ReplicaSet, ReplicationController, StatefulSet];
    // outlive's own registration names the namespaces that are excluded.
    let registrations = [ObjectKind::MutatingWebhookConfiguration];
    needed.into_iter().chain(ObjectKind::STORAGE).chain(registrations).find_map(|kind| cluster.unread(kind))
}

/// Each Pod that is a concern of this aim, by its place in the cluster. `namespace` narrows them, or is empty.
pub fn plan(index: &Index, judge: &Judge, aim: Aim, namespace: &str) -> Vec<(usize, Decision)> {
    let pods = index
        .cluster
        .all_pods()
        .enumerate()
        .filter(|(_, pod)| namespace.is_empty() || pod.namespace() == namespace);
    pods.filter_map(|(id, pod)| Some((id, decide(index, judge, aim, id, pod)?))).collect()
}

/// `pod` is the one at `id`, perhaps as it was read later.
pub fn decide(index: &Index, judge: &Judge, aim: Aim, id: usize, pod: &Pod) -> Option<Decision> {
    let node = index.node(index.node_of[id]?);
    if pod.is_terminating()
        || pod.belongs_to_its_node()
        || (aim == Aim::Tune && !judge.enforces(pod.namespace()))
    {
        return None;
    }
    let engine = judge.engine(pod.namespace());
    let (tuning, source) = (&engine.policy.tuning, index.cluster.source_of(pod));
    let wanted = match aim {
        Aim::Undo => Err(Why::Undone),
        Aim::Tune if judge.has_a_bad_policy(pod.namespace()) => return Some(Decision::Leave(Why::BadPolicy)),
        Aim::Tune if !engine.tunes(&pod.view, source) => Err(Why::Exempt),
        Aim::Tune => tuning.wanted(&pod.view, &index.cluster.obstacles(pod)).map_err(Why::from),
    };
    let Ok(edit) = tuning.edit(&pod.view, source, wanted.ok()) else {
        return Some(Decision::Leave(Why::NewerMark));
    };
    if !edit.is_needed_by(&pod.view) {
        return match wanted {
            Err(Why::Undone) => None,
            Err(why) => Some(Decision::Leave(why)),
            Ok(_) if edit.whose == [Whose::Authors; 2] => Some(Decision::Leave(Why::Authors)),
            Ok(_) => Some(Decision::AlreadyTuned),
        };
    }
    let timer_runs = Taint::BOTH.iter().any(|taint| node.taint(taint.key(), "NoExecute").is_some());
    Some(match wanted {
        _ if timer_runs && !edit.changes.is_empty() => Decision::Leave(Why::TimerRuns),
        Err(why) => Decision::Restore(edit, why),
        Ok(_) if edit.changes.is_empty() => Decision::Mark(edit),
        Ok(_) if edit.whose.contains(&Whose::Nobodys) && !has_another_node(index, id) => {
            Decision::Leave(Why::NoOtherNode)
        }
        Ok(_) => Decision::Tune(edit),
    })
}

impl Decision {
    pub fn edit(&self) -> Option<&Edit> {
        match self {
            Decision::Tune(edit) | Decision::Restore(edit, _) | Decision::Mark(edit) => Some(edit),
            Decision::AlreadyTuned | Decision::Leave(_) => None,
        }
    }
}

impl From<LeftAlone> for Why {
    fn from(reason: LeftAlone) -> Why {
        match reason {
            LeftAlone::Owner => Why::Owner,
            LeftAlone::Pinned => Why::Pinned,
            LeftAlone::UsesItsNode => Why::UsesItsNode,
            LeftAlone::SecondWriter => Why::SecondWriter,
        }
    }
}

impl Why {
    /// Its name in JSON. A released code never changes.
    pub fn code(self) -> &'static str {
        match self {
            Why::Undone => "undone",
            Why::TimerRuns => "timer-runs",
            Why::BadPolicy => "invalid-policy",
            Why::NewerMark => "unreadable-mark",
            Why::NoOtherNode => "no-other-node",
            Why::Pinned => "pinned",
            Why::UsesItsNode => "uses-its-node",
            Why::SecondWriter => "second-writer",
            Why::Exempt => "exempt",
            Why::Authors => "authors-seconds",
            Why::Owner => "owner",
        }
    }
}

impl fmt::Display for Why {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Why::Undone => "as asked",
            Why::TimerRuns => {
                "its node is down, so its timer already runs and cannot be moved; see: outlive why"
            }
            Why::BadPolicy => "its namespace's policy is invalid; see: outlive status",
            Why::NewerMark => {
                "its annotation outlive.dev/tuned is of a later version of outlive, or was edited"
            }
            Why::NoOtherNode => {
                "no other node can take it, so an early eviction would only lengthen an outage"
            }
            Why::Pinned => "it is pinned to its node",
            Why::UsesItsNode => "it would move without its hostPath data or its device",
            Why::SecondWriter => "on a partition, a second writer would start sooner",
            Why::Exempt => "it is exempt from slow-eviction",
            Why::Authors => "its author chose its tolerations",
            Why::Owner => "it has no owner of a kind in the policy's ownerKinds",
        })
    }
}
