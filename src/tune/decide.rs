//! Decides which running Pods get which tolerations, and why the others are left alone.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

use std::fmt;

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod, UnreadKind};
use outlive_model::failover::NodeLossTaint;
use outlive_predict::{ClusterIndex, has_another_node};
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::tuning::{LeftAlone, TolerationEdit, TolerationOrigin};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TuneGoal {
    /// Tuning applies only in namespaces at `enforce`.
    Tune,
    /// Undoing applies in any namespace, because the label may be gone already.
    Undo,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TuneDecision {
    Tune(TolerationEdit),
    /// The cluster's default comes back.
    Restore(TolerationEdit, TuneReason),
    /// The Pod keeps its seconds. Only its mark changes, because someone has edited the seconds that the mark
    /// records.
    Mark(TolerationEdit),
    AlreadyTuned,
    Leave(TuneReason),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TuneReason {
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

/// Returns a kind that could not be read, and without which a Pod that must not move early could look safe to move.
pub fn unread_required_kind(cluster: &Cluster) -> Option<&UnreadKind> {
    use ObjectKind::{Deployment, Namespace, Node, Pod, ReplicaSet, ReplicationController, StatefulSet};
    let needed = [Node, Pod, Namespace, Deployment, ReplicaSet, ReplicationController, StatefulSet];
    // outlive's own registration names the namespaces that are excluded.
    let registrations = [ObjectKind::MutatingWebhookConfiguration];
    needed.into_iter().chain(ObjectKind::STORAGE).chain(registrations).find_map(|kind| cluster.unread(kind))
}

/// Returns the decision on each Pod that the goal applies to, with the Pod's id. `namespace` is empty for all.
pub fn plan(
    index: &ClusterIndex,
    judge: &PolicyResolver,
    aim: TuneGoal,
    namespace: &str,
) -> Vec<(usize, TuneDecision)> {
    let pods = index
        .cluster
        .all_pods()
        .enumerate()
        .filter(|(_, pod)| namespace.is_empty() || pod.namespace() == namespace);
    pods.filter_map(|(id, pod)| Some((id, decide(index, judge, aim, id, pod)?))).collect()
}

/// `pod` is the Pod with this `id`, or a newer version of it.
pub fn decide(
    index: &ClusterIndex,
    judge: &PolicyResolver,
    aim: TuneGoal,
    id: usize,
    pod: &Pod,
) -> Option<TuneDecision> {
    let node = index.node(index.node_of[id]?);
    if pod.is_terminating()
        || pod.belongs_to_its_node()
        || (aim == TuneGoal::Tune && !judge.enforces(pod.namespace()))
    {
        return None;
    }
    let engine = judge.engine(pod.namespace());
    let (tuning, source) = (&engine.policy.tuning, index.cluster.source_of(pod));
    let wanted = match aim {
        TuneGoal::Undo => Err(TuneReason::Undone),
        TuneGoal::Tune if judge.has_an_invalid_policy(pod.namespace()) => {
            return Some(TuneDecision::Leave(TuneReason::BadPolicy));
        }
        TuneGoal::Tune if !engine.tunes(&pod.workload, source) => Err(TuneReason::Exempt),
        TuneGoal::Tune => {
            tuning.wanted(&pod.workload, &index.cluster.obstacles(pod)).map_err(TuneReason::from)
        }
    };
    let Ok(edit) = tuning.edit(&pod.workload, source, wanted.ok()) else {
        return Some(TuneDecision::Leave(TuneReason::NewerMark));
    };
    if !edit.is_needed_by(&pod.workload) {
        return match wanted {
            Err(TuneReason::Undone) => None,
            Err(why) => Some(TuneDecision::Leave(why)),
            Ok(_) if edit.origins == [TolerationOrigin::Author; 2] => {
                Some(TuneDecision::Leave(TuneReason::Authors))
            }
            Ok(_) => Some(TuneDecision::AlreadyTuned),
        };
    }
    let timer_runs = NodeLossTaint::BOTH.iter().any(|taint| node.taint(taint.key(), "NoExecute").is_some());
    Some(match wanted {
        _ if timer_runs && !edit.changes.is_empty() => TuneDecision::Leave(TuneReason::TimerRuns),
        Err(why) => TuneDecision::Restore(edit, why),
        Ok(_) if edit.changes.is_empty() => TuneDecision::Mark(edit),
        Ok(_) if edit.origins.contains(&TolerationOrigin::ApiServer) && !has_another_node(index, id) => {
            TuneDecision::Leave(TuneReason::NoOtherNode)
        }
        Ok(_) => TuneDecision::Tune(edit),
    })
}

impl TuneDecision {
    pub fn edit(&self) -> Option<&TolerationEdit> {
        match self {
            TuneDecision::Tune(edit) | TuneDecision::Restore(edit, _) | TuneDecision::Mark(edit) => {
                Some(edit)
            }
            TuneDecision::AlreadyTuned | TuneDecision::Leave(_) => None,
        }
    }
}

impl From<LeftAlone> for TuneReason {
    fn from(reason: LeftAlone) -> TuneReason {
        match reason {
            LeftAlone::Owner => TuneReason::Owner,
            LeftAlone::Pinned => TuneReason::Pinned,
            LeftAlone::UsesItsNode => TuneReason::UsesItsNode,
            LeftAlone::SecondWriter => TuneReason::SecondWriter,
        }
    }
}

impl TuneReason {
    /// Its name in JSON. A released code never changes.
    pub fn code(self) -> &'static str {
        match self {
            TuneReason::Undone => "undone",
            TuneReason::TimerRuns => "timer-runs",
            TuneReason::BadPolicy => "invalid-policy",
            TuneReason::NewerMark => "unreadable-mark",
            TuneReason::NoOtherNode => "no-other-node",
            TuneReason::Pinned => "pinned",
            TuneReason::UsesItsNode => "uses-its-node",
            TuneReason::SecondWriter => "second-writer",
            TuneReason::Exempt => "exempt",
            TuneReason::Authors => "authors-seconds",
            TuneReason::Owner => "owner",
        }
    }
}

impl fmt::Display for TuneReason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            TuneReason::Undone => "as asked",
            TuneReason::TimerRuns => {
                "its node is down, so its eviction time is already set and cannot be changed; see: outlive why"
            }
            TuneReason::BadPolicy => "its namespace's policy is invalid; see: outlive status",
            TuneReason::NewerMark => {
                "its annotation outlive.dev/tuned was written by a later version of outlive, or was edited"
            }
            TuneReason::NoOtherNode => {
                "no other node can take it, so an early eviction would only lengthen an outage"
            }
            TuneReason::Pinned => "it is pinned to its node",
            TuneReason::UsesItsNode => "it would move without its hostPath data or its device",
            TuneReason::SecondWriter => "in a network partition, a second writer would start sooner",
            TuneReason::Exempt => "it is exempt from slow-eviction",
            TuneReason::Authors => "its author chose its tolerations",
            TuneReason::Owner => "it has no owner of a kind in the policy's ownerKinds",
        })
    }
}
