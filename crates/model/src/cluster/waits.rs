//! Decides what the replacement of a dead node's Pod waits for. The forecast and the fencer both ask here.

use super::Cluster;
use super::pod::Pod;
use super::quota::{QuotaFull, RemainingQuotas};
use crate::ObjectKind;
use crate::failover::job::JobResponse;
use crate::failover::statefulset::StatefulSetResponse;
use crate::failover::{FailoverObstacles, VolumeWait, deployment, job, statefulset};
use crate::vendors::{self, OperatorResponse};

#[derive(Debug, Clone, PartialEq)]
pub struct ReplacementWaits {
    /// The Pod tolerates a dead node for ever, so nothing starts to replace it.
    pub is_never_evicted: bool,
    /// This controller makes no new Pod until the old one is gone.
    pub controller: Option<WaitingController>,
    /// The Pod's CronJob starts no later run until the Pod is gone.
    pub holds_up_later_runs: bool,
    /// The quota with this name is too full for the replacement.
    pub quota: Option<(QuotaFull, String)>,
    /// This is the longest wait for any of the Pod's volumes.
    pub volumes: VolumeWait,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WaitingController {
    StatefulSet,
    Job,
    RecreateRollout,
    /// Many operators wait as a StatefulSet does, so outlive assumes that of every operator that it does not know.
    Operator,
}

impl ReplacementWaits {
    /// Returns whether, without a release, the replacement cannot start, or starts only after many minutes.
    pub fn hold_up_the_replacement(&self) -> bool {
        self.is_never_evicted
            || self.controller.is_some()
            || matches!(self.quota, Some((QuotaFull::UntilItIsGone, _)))
            || self.volumes > VolumeWait::Unknown
    }

    pub fn need_a_release(&self) -> bool {
        self.hold_up_the_replacement() || self.holds_up_later_runs
    }
}

impl Cluster {
    /// The replacement is charged to `quotas`, which all the Pods of one outage share.
    pub fn waits(
        &self,
        pod: &Pod,
        obstacles: &FailoverObstacles,
        quotas: &mut RemainingQuotas,
    ) -> ReplacementWaits {
        let controller = self.waiting_controller(pod);
        let is_replaced_beside_itself = controller.is_none() && !pod.spec().vanishes_on_eviction();
        ReplacementWaits {
            is_never_evicted: !pod.spec().leaves_a_dead_node(),
            controller,
            holds_up_later_runs: self.holds_up_its_cron_job(pod),
            quota: if is_replaced_beside_itself { quotas.charge(&self.quotas, pod) } else { None },
            volumes: obstacles.mounts.iter().map(|mount| mount.wait).max().unwrap_or(VolumeWait::None),
        }
    }

    fn waiting_controller(&self, pod: &Pod) -> Option<WaitingController> {
        let is_owned_by_an_operator =
            pod.workload.meta.controller().is_some() && pod.workload.known_owner().is_none();
        if is_owned_by_an_operator {
            let waits = match vendors::operator_of(&pod.workload).map(|(_, response)| response) {
                Some(OperatorResponse::ReplacesAtOnce | OperatorResponse::DeletesByForce(_)) => false,
                Some(OperatorResponse::WaitsForTheOldPod | OperatorResponse::RestartsTheMachine) | None => {
                    !pod.spec().vanishes_on_eviction()
                }
            };
            return waits.then_some(WaitingController::Operator);
        }
        let controller = self.controller(pod)?;
        match controller.kind {
            ObjectKind::StatefulSet => match statefulset::on_node_loss(pod.spec()) {
                StatefulSetResponse::WaitsForTheOldPod => Some(WaitingController::StatefulSet),
                StatefulSetResponse::ReplacesUnconfirmed => None,
            },
            ObjectKind::Job => {
                match job::on_node_loss(&controller.job, controller.job.failed.saturating_add(1)) {
                    JobResponse::Waits { .. } => Some(WaitingController::Job),
                    JobResponse::Retries | JobResponse::Fails { .. } => None,
                }
            }
            _ => {
                let is_being_recreated =
                    controller.replicas == 0 && self.parent(pod).is_some_and(|parent| parent.recreates);
                if is_being_recreated && deployment::holds_up_a_recreate_rollout(&pod.workload) {
                    Some(WaitingController::RecreateRollout)
                } else {
                    None
                }
            }
        }
    }
}
