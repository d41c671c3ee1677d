//! Follows a released node until its Pods and volumes are gone and its workloads are back.

use outlive_model::ObjectKind;
use outlive_model::cluster::UnreadKind;
use outlive_predict::{ClusterIndex, Outcome, WorkloadForecast};

use super::awaited::AwaitedWorkload;
use crate::effects;
use crate::heartbeat::SignOfLife;

pub struct ReleaseFollower {
    node: String,
    awaited: Vec<AwaitedWorkload>,
    /// A release does not bring these workloads back, or does not do so safely.
    not_helped: Vec<WorkloadForecast>,
}

/// What one reading of the cluster shows, and what the caller has to do about it.
#[derive(Debug, Default)]
pub struct ReleaseProgress {
    /// These workloads have come back since the last reading.
    pub back: Vec<WorkloadForecast>,
    pub backed_off: Vec<BackedOffController>,
    /// The caller stops following when this is set.
    pub end: Option<ReleaseEnd>,
}

/// A controller that may be waiting before it tries to create a Pod again. Any change to it ends that wait.
#[derive(Debug, PartialEq)]
pub struct BackedOffController {
    pub kind: ObjectKind,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug)]
pub enum ReleaseEnd {
    /// The machine runs, so a volume may have two writers.
    NodeCameBack(SignOfLife),
    /// Someone else has removed the taint.
    TaintRemoved,
    /// Nothing is left to wait for, or the time is up.
    Done(ReleaseSummary),
}

/// These problems remain at the end of a release.
#[derive(Debug)]
pub struct ReleaseSummary {
    /// These Pods and attachments are still on the node.
    pub leftovers: Vec<String>,
    pub attachments_unread: Option<UnreadKind>,
    pub not_back: Vec<WorkloadForecast>,
    pub not_helped: Vec<WorkloadForecast>,
}

impl ReleaseEnd {
    pub fn is_all_clear(&self) -> bool {
        match self {
            ReleaseEnd::NodeCameBack(_) | ReleaseEnd::TaintRemoved => false,
            ReleaseEnd::Done(summary) => {
                summary.leftovers.is_empty()
                    && summary.attachments_unread.is_none()
                    && summary.not_back.is_empty()
                    && summary.not_helped.is_empty()
            }
        }
    }
}

impl ReleaseFollower {
    /// `workloads` is what `outlive why` said about the node before its release.
    pub fn new(index: &ClusterIndex, node: &str, workloads: &[WorkloadForecast]) -> ReleaseFollower {
        let mut awaited = Vec::new();
        let mut not_helped = Vec::new();
        for forecast in workloads {
            let outcome = forecast.worst_pod.outcome;
            if let Some(workload) = AwaitedWorkload::of(index, forecast) {
                awaited.push(workload);
            } else if outcome.needs_a_person() && outcome != Outcome::Stuck {
                not_helped.push(forecast.clone());
            }
        }
        ReleaseFollower { node: node.into(), awaited, not_helped }
    }

    pub fn update(
        &mut self,
        index: &ClusterIndex,
        sign_of_life: Option<SignOfLife>,
        timed_out: bool,
    ) -> ReleaseProgress {
        let mut progress = ReleaseProgress::default();
        if let Some(sign) = sign_of_life {
            progress.end = Some(ReleaseEnd::NodeCameBack(sign));
            return progress;
        }
        if index.cluster.node(&self.node).is_some_and(|node| !node.is_released()) {
            progress.end = Some(ReleaseEnd::TaintRemoved);
            return progress;
        }
        let mut not_back = Vec::new();
        for workload in &mut self.awaited {
            progress.backed_off.extend(workload.backed_off_controller(index));
            if !workload.is_back(index) {
                not_back.push(workload.forecast.clone());
            } else if !workload.is_reported_back {
                workload.is_reported_back = true;
                progress.back.push(workload.forecast.clone());
            }
        }
        let leftovers = effects::leftovers(index.cluster, &self.node);
        if timed_out || (not_back.is_empty() && leftovers.is_empty()) {
            progress.end = Some(ReleaseEnd::Done(ReleaseSummary {
                leftovers,
                attachments_unread: index.cluster.unread(ObjectKind::VolumeAttachment).cloned(),
                not_back,
                not_helped: self.not_helped.clone(),
            }));
        }
        progress
    }
}
