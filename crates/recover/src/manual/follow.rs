//! Follows a released node's Pods and volumes until their replacements are Ready, and says what has not.

use outlive_model::ObjectKind;
use outlive_model::cluster::UnreadKind;
use outlive_predict::{ClusterIndex, Outcome, WorkloadForecast};

use super::awaited::AwaitedWorkload;
use crate::effects;
use crate::heartbeat::SignOfLife;

pub struct ReleaseFollower {
    node: String,
    awaited: Vec<AwaitedWorkload>,
    /// What a release does not bring back, or not safely.
    beyond_help: Vec<WorkloadForecast>,
}

/// What one look at the cluster found, and what to do about it.
#[derive(Debug, Default)]
pub struct ReleaseProgress {
    /// The workloads that have come back since the last look.
    pub back: Vec<WorkloadForecast>,
    pub to_wake: Vec<BackedOffController>,
    pub end: Option<ReleaseEnd>,
}

/// A controller in back-off, which any change makes try again at once.
#[derive(Debug, PartialEq)]
pub struct BackedOffController {
    pub kind: ObjectKind,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug)]
pub enum ReleaseEnd {
    CameBack(SignOfLife),
    /// Someone else has removed the taint.
    TakenBack,
    Done(ReleaseSummary),
}

#[derive(Debug)]
pub struct ReleaseSummary {
    pub leftovers: Vec<String>,
    pub attachments_unread: Option<UnreadKind>,
    pub not_back: Vec<WorkloadForecast>,
    pub beyond_help: Vec<WorkloadForecast>,
}

impl ReleaseEnd {
    pub fn is_all_clear(&self) -> bool {
        let ReleaseEnd::Done(remains) = self else { return false };
        remains.leftovers.is_empty()
            && remains.attachments_unread.is_none()
            && remains.not_back.is_empty()
            && remains.beyond_help.is_empty()
    }
}

impl ReleaseFollower {
    /// `rows` is what `why` said of the node before its release.
    pub fn new(index: &ClusterIndex, node: &str, rows: &[WorkloadForecast]) -> ReleaseFollower {
        let mut follow = ReleaseFollower { node: node.into(), awaited: Vec::new(), beyond_help: Vec::new() };
        for row in rows {
            if let Some(awaited) = AwaitedWorkload::of(index, row) {
                follow.awaited.push(awaited);
            } else if row.worst_pod.outcome.needs_a_person() && row.worst_pod.outcome != Outcome::Stuck {
                follow.beyond_help.push(row.clone());
            }
        }
        follow
    }

    pub fn look(
        &mut self,
        index: &ClusterIndex,
        sign_of_life: Option<SignOfLife>,
        timed_out: bool,
    ) -> ReleaseProgress {
        let mut progress = ReleaseProgress::default();
        if let Some(alive) = sign_of_life {
            progress.end = Some(ReleaseEnd::CameBack(alive));
            return progress;
        }
        if index.cluster.node(&self.node).is_some_and(|node| !node.is_released()) {
            progress.end = Some(ReleaseEnd::TakenBack);
            return progress;
        }
        for each in &self.awaited {
            if let Some((kind, name)) = each.controller_to_wake(index) {
                progress.to_wake.push(BackedOffController {
                    kind: *kind,
                    namespace: each.row.namespace.clone(),
                    name: name.clone(),
                });
            }
        }
        let leftovers = effects::leftovers(index.cluster, &self.node);
        let mut not_back = Vec::new();
        for each in &mut self.awaited {
            if !each.is_back(index) {
                not_back.push(each.row.clone());
            } else if !each.was_back {
                each.was_back = true;
                progress.back.push(each.row.clone());
            }
        }
        if timed_out || (not_back.is_empty() && leftovers.is_empty()) {
            progress.end = Some(ReleaseEnd::Done(ReleaseSummary {
                leftovers,
                attachments_unread: index.cluster.unread(ObjectKind::VolumeAttachment).cloned(),
                not_back,
                beyond_help: self.beyond_help.clone(),
            }));
        }
        progress
    }
}
