//! Decides which running Pods get which tolerations, and why the others are left alone.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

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
    /// Someone has edited all the seconds that the mark records. The Pod keeps them, and only loses its mark.
    RemoveMark(TolerationEdit),
    AlreadyTuned,
    Leave(TuneReason),
}

/// Each reason has its sentence, and its code in JSON. A code never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error, strum::IntoStaticStr)]
pub enum TuneReason {
    #[error("as asked")]
    #[strum(serialize = "undone")]
    Undone,
    #[error("its node is down, so its eviction time is already set and cannot be changed; see: outlive why")]
    #[strum(serialize = "timer-runs")]
    TimerRuns,
    #[error("its namespace's policy is invalid; see: outlive status")]
    #[strum(serialize = "invalid-policy")]
    InvalidPolicy,
    #[error("its annotation outlive.dev/tuned was written by a later version of outlive, or was edited")]
    #[strum(serialize = "unreadable-mark")]
    UnreadableMark,
    #[error("no other node can take it, so an early eviction would only lengthen an outage")]
    #[strum(serialize = "no-other-node")]
    NoOtherNode,
    #[error("it is pinned to its node")]
    #[strum(serialize = "pinned")]
    Pinned,
    #[error("it would move without its hostPath data or its device")]
    #[strum(serialize = "uses-its-node")]
    UsesItsNode,
    #[error("in a network partition, a second writer would start sooner")]
    #[strum(serialize = "second-writer")]
    SecondWriter,
    #[error("it is exempt from slow-eviction")]
    #[strum(serialize = "exempt")]
    Exempt,
    #[error("its author chose its tolerations")]
    #[strum(serialize = "authors-seconds")]
    AuthorsSeconds,
    #[error("it has no controller, or its controller's kind is not in the policy's ownerKinds")]
    #[strum(serialize = "owner")]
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
    resolver: &PolicyResolver,
    goal: TuneGoal,
    namespace: &str,
) -> Vec<(usize, TuneDecision)> {
    let pods = index
        .cluster
        .all_pods()
        .enumerate()
        .filter(|(_, pod)| namespace.is_empty() || pod.namespace() == namespace);
    pods.filter_map(|(id, pod)| Some((id, decide(index, resolver, goal, id, pod)?))).collect()
}

/// `pod` is the Pod with this `id`, or a newer version of it.
pub fn decide(
    index: &ClusterIndex,
    resolver: &PolicyResolver,
    goal: TuneGoal,
    id: usize,
    pod: &Pod,
) -> Option<TuneDecision> {
    let node = index.node(index.node_of[id]?);
    if pod.is_terminating()
        || pod.belongs_to_its_node()
        || (goal == TuneGoal::Tune && !resolver.enforces(pod.namespace()))
    {
        return None;
    }
    let engine = resolver.engine(pod.namespace());
    let tuning = &engine.policy.tuning;
    let source = index.cluster.source_of(pod);
    // An `Err` holds the reason why the Pod should have the cluster's default.
    let wanted = match goal {
        TuneGoal::Undo => Err(TuneReason::Undone),
        TuneGoal::Tune if resolver.has_an_invalid_policy(pod.namespace()) => {
            return Some(TuneDecision::Leave(TuneReason::InvalidPolicy));
        }
        TuneGoal::Tune if !engine.tunes(&pod.workload, source) => Err(TuneReason::Exempt),
        TuneGoal::Tune => {
            tuning.wanted(&pod.workload, &index.cluster.obstacles(pod)).map_err(TuneReason::from)
        }
    };
    let Ok(edit) = tuning.edit(&pod.workload, source, wanted.ok()) else {
        return Some(TuneDecision::Leave(TuneReason::UnreadableMark));
    };
    let author_set_both = edit.origins == [TolerationOrigin::Author; 2];
    if !edit.is_needed_by(&pod.workload) {
        return match wanted {
            Err(TuneReason::Undone) => None,
            Err(reason) => Some(TuneDecision::Leave(reason)),
            Ok(_) if author_set_both => Some(TuneDecision::Leave(TuneReason::AuthorsSeconds)),
            Ok(_) => Some(TuneDecision::AlreadyTuned),
        };
    }
    let timer_runs = NodeLossTaint::BOTH.iter().any(|taint| node.taint(taint.key(), "NoExecute").is_some());
    if timer_runs && !edit.changes.is_empty() {
        return Some(TuneDecision::Leave(TuneReason::TimerRuns));
    }
    if let Err(reason) = wanted {
        return Some(TuneDecision::Restore(edit, reason));
    }
    if edit.changes.is_empty() {
        return Some(if author_set_both { TuneDecision::RemoveMark(edit) } else { TuneDecision::Mark(edit) });
    }
    if edit.origins.contains(&TolerationOrigin::ApiServer) && !has_another_node(index, id) {
        return Some(TuneDecision::Leave(TuneReason::NoOtherNode));
    }
    Some(TuneDecision::Tune(edit))
}

impl TuneDecision {
    /// Returns why the Pod does not get the policy's seconds, if it does not.
    pub fn reason(&self) -> Option<TuneReason> {
        match self {
            TuneDecision::Restore(_, reason) | TuneDecision::Leave(reason) => Some(*reason),
            TuneDecision::RemoveMark(_) => Some(TuneReason::AuthorsSeconds),
            TuneDecision::Tune(_) | TuneDecision::Mark(_) | TuneDecision::AlreadyTuned => None,
        }
    }

    pub fn edit(&self) -> Option<&TolerationEdit> {
        match self {
            TuneDecision::Tune(edit)
            | TuneDecision::Restore(edit, _)
            | TuneDecision::Mark(edit)
            | TuneDecision::RemoveMark(edit) => Some(edit),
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
    pub fn code(self) -> &'static str {
        self.into()
    }
}
