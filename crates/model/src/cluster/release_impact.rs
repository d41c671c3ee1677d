//! Decides for each Pod of a node whether it needs the node's release, and what it may lose by the release.

use super::Cluster;
use super::keep::KEEPS_PODS;
use super::pod::Pod;
use super::quota::RemainingQuotas;
use super::waits::ReplacementWaits;
use crate::ObjectKind;
use crate::facts::HostResource;
use crate::failover::{Eviction, FailoverObstacles, NodeLossTaint, job};
use crate::object::meta::INDEX_FAILURES;
use crate::on_node_loss::OnNodeLoss;

#[derive(Debug, Clone, PartialEq)]
pub struct PodLoss {
    /// This is text such as "its Job's last try".
    pub what: String,
    /// Kubernetes' own eviction causes the same loss. If this is false, only a release causes it.
    pub comes_with_eviction: bool,
}

#[derive(Debug)]
pub struct PodReleaseImpact<'a> {
    pub pod: &'a Pod,
    /// The release takes the Pod off its node, and a controller makes another on some other node.
    pub moves: bool,
    /// Without a release, the Pod's workload stays down for long, or gets a second writer.
    pub needs_a_release: bool,
    /// If its eviction starts a second writer, the Pod tolerates an unreachable node for this many seconds.
    pub second_writer_after: Option<i64>,
    /// The Pod would lose this by an eviction now. What it has lost already does not count.
    pub loss: Option<PodLoss>,
    /// The fencer keeps the Pod on its node, so the Pod loses nothing.
    pub is_kept: bool,
}

impl PodReleaseImpact<'_> {
    pub fn benefits_from_release(&self) -> bool {
        self.moves || self.needs_a_release
    }
}

impl Cluster {
    /// `pods` are all the Pods of one node whose machine is off. `may_edit` says which of them the fencer may change.
    pub fn release_impacts<'a>(
        &self,
        pods: &[&'a Pod],
        may_edit: impl Fn(&Pod) -> bool,
    ) -> Vec<PodReleaseImpact<'a>> {
        // A Pod that tolerates only the taint's usual value needs a toleration for the fencer's value too.
        let keeps_pods =
            pods.iter().all(|pod| !pod.outlasts_release() || pod.stays_under(KEEPS_PODS) || may_edit(pod));
        let mut quotas = RemainingQuotas::default();
        pods.iter().map(|pod| self.release_impact(pod, keeps_pods && may_edit(pod), &mut quotas)).collect()
    }

    fn release_impact<'a>(
        &self,
        pod: &'a Pod,
        may_edit: bool,
        quotas: &mut RemainingQuotas,
    ) -> PodReleaseImpact<'a> {
        let mut impact = PodReleaseImpact {
            pod,
            moves: false,
            needs_a_release: false,
            second_writer_after: None,
            loss: None,
            is_kept: false,
        };
        if pod.belongs_to_its_node() || pod.outlasts_release() {
            return impact;
        }
        let obstacles = self.obstacles(pod);
        if pod.workload.is_ownerless_pod() || obstacles.certain_pin().is_some() {
            impact.loss = self.loss_with_its_eviction(pod, None);
        } else {
            let waits = self.waits(pod, &obstacles, quotas);
            impact.moves = true;
            impact.needs_a_release = waits.need_a_release() || obstacles.second_writer_mount().is_some();
            if let Eviction::After { seconds } = NodeLossTaint::Unreachable.eviction(pod.spec())
                && obstacles.second_writer_mount().is_some()
                && !waits.hold_up_the_replacement()
            {
                impact.second_writer_after = Some(seconds);
            }
            impact.loss = self.loss_by_moving(pod, &obstacles, &waits);
        }
        if obstacles.is_free_to_move {
            impact.loss = None;
        }
        if let Some(loss) = &impact.loss
            && may_edit
            && pod.can_be_kept()
        {
            impact.is_kept = true;
            impact.moves = false;
            impact.needs_a_release &= loss.comes_with_eviction && pod.spec().leaves_a_dead_node();
        }
        impact
    }

    /// Once the machine is off, a Pod loses nothing because of a device or an unfenced volume.
    fn loss_by_moving(
        &self,
        pod: &Pod,
        obstacles: &FailoverObstacles,
        waits: &ReplacementWaits,
    ) -> Option<PodLoss> {
        let data = obstacles.host_dependency(HostResource::Data).map(|dependency| dependency.label.as_str());
        if let Some(label) = data
            && waits.hold_up_the_replacement()
            && self.wanted_replicas(pod) != Some(0)
        {
            return Some(PodLoss { what: format!("its data in {label}"), comes_with_eviction: false });
        }
        self.loss_with_its_eviction(pod, data)
    }

    /// `data` names the hostPath that the Pod's replacement would lack.
    fn loss_with_its_eviction(&self, pod: &Pod, data: Option<&str>) -> Option<PodLoss> {
        if pod.is_terminating() || is_never_restarted(pod) {
            return None;
        }
        let what = if pod.workload.is_ownerless_pod() {
            "everything, as no controller recreates it".into()
        } else if self.is_the_last_try(pod) {
            "its Job's last try".into()
        } else {
            format!("what is in {}", data?)
        };
        Some(PodLoss { what, comes_with_eviction: true })
    }

    /// Returns whether a power-off ends the Pod for good, because nothing restarts or replaces it. A Pod whose owner
    /// has chosen `move` does not count.
    pub fn is_ended_by_a_power_off(&self, pod: &Pod) -> bool {
        is_never_restarted(pod)
            && !pod.is_terminating()
            && self.on_node_loss(pod) != Some(OnNodeLoss::Move)
            && (pod.workload.is_ownerless_pod() || self.is_the_last_try(pod))
    }

    fn is_the_last_try(&self, pod: &Pod) -> bool {
        let Some(controller) = self.controller(pod).filter(|each| each.kind == ObjectKind::Job) else {
            return false;
        };
        let failures_of_its_index =
            pod.workload.meta.annotations.get(INDEX_FAILURES).and_then(|count| count.parse().ok());
        if controller.job.backoff_limit_per_index.is_some_and(|limit| failures_of_its_index >= Some(limit)) {
            return true;
        }
        let fails_with_it = |other: &&Pod| {
            other.node() == pod.node()
                && !other.is_terminating()
                && other.workload.meta.controller() == pod.workload.meta.controller()
        };
        let failures = i32::try_from(self.all_pods().filter(fails_with_it).count()).unwrap_or(i32::MAX);
        job::exceeded_limit(&controller.job, controller.job.failed.saturating_add(failures)).is_some()
    }
}

/// When the machine boots again, the kubelet finds that the containers have ended, and fails such a Pod.
fn is_never_restarted(pod: &Pod) -> bool {
    pod.spec().restart_policy == "Never"
}
