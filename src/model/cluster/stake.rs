//! What is at stake for one Pod when its node is released: whether it needs that, and what it may lose.

use super::Cluster;
use super::pod::Pod;
use crate::model::ObjectKind;
use crate::model::facts::HostUse;
use crate::model::failover::{VolumeWait, job, statefulset};
use crate::model::object::meta::INDEX_FAILURES;

#[derive(Debug, Clone, PartialEq)]
pub struct Loss {
    /// Such as "its Job's last try".
    pub what: String,
    /// Kubernetes' own eviction loses the same. Otherwise only a release ever does.
    pub comes_with_eviction: bool,
}

impl Cluster {
    /// Whether a release takes it off its node, and another node can run it.
    pub fn is_moved_by_a_release(&self, pod: &Pod) -> bool {
        !pod.belongs_to_its_node() && !pod.outlasts_release() && self.obstacles(pod).certain_pin().is_none()
    }

    /// Whether its replacement cannot start, or only after many minutes, unless the node is released.
    pub fn waits_for_a_release(&self, pod: &Pod) -> bool {
        if !self.is_moved_by_a_release(pod) || pod.view.is_ownerless_pod() {
            return false;
        }
        let controller_waits = self.controller(pod).is_some_and(|controller| match controller.kind {
            ObjectKind::StatefulSet => {
                statefulset::on_node_loss(pod.spec()) == statefulset::Response::WaitsForTheOldPod
            }
            ObjectKind::Job => matches!(job::on_node_loss(&controller.job, 0), job::Response::Waits { .. }),
            _ => false,
        });
        let volume_waits = self.obstacles(pod).mounts.iter().any(|mount| mount.wait > VolumeWait::Unknown);
        controller_waits || volume_waits || !pod.spec().leaves_a_dead_node()
    }

    /// What a release would lose now, and Kubernetes has not lost yet.
    pub fn loss_on_release(&self, pod: &Pod) -> Option<Loss> {
        if !self.is_moved_by_a_release(pod) {
            return None;
        }
        let obstacles = self.obstacles(pod);
        let mut host_paths = obstacles.host_ties.iter().filter(|tie| tie.is_host_path);
        // Many operators wait for the old Pod, as a StatefulSet does.
        let is_an_operators = !pod.view.is_ownerless_pod() && pod.view.known_owner().is_none();
        if let Some(data) = obstacles.host_tie(HostUse::Data)
            && (self.waits_for_a_release(pod) || is_an_operators)
            && self.wanted_replicas(pod) != Some(0)
        {
            return Some(Loss { what: format!("its data in {}", data.label), comes_with_eviction: false });
        }
        if pod.is_terminating() {
            return None;
        }
        let what = if pod.view.is_ownerless_pod() {
            "everything, as no controller recreates it".into()
        } else if self.is_the_last_try(pod) {
            "its Job's last try".into()
        } else if let Some(tie) = host_paths.next() {
            format!("what is in {}", tie.label)
        } else {
            format!("the safety of {}, which nothing fences", obstacles.unfenced_mount()?.label)
        };
        Some(Loss { what, comes_with_eviction: true })
    }

    fn is_the_last_try(&self, pod: &Pod) -> bool {
        let Some(controller) = self.controller(pod).filter(|each| each.kind == ObjectKind::Job) else {
            return false;
        };
        let failures_of_its_index =
            pod.view.meta.annotations.get(INDEX_FAILURES).and_then(|count| count.parse().ok());
        if controller.job.backoff_limit_per_index.is_some_and(|limit| failures_of_its_index >= Some(limit)) {
            return true;
        }
        let fails_with_it = |other: &&Pod| {
            other.node() == pod.node()
                && !other.is_terminating()
                && other.view.meta.controller() == pod.view.meta.controller()
        };
        let failures = i32::try_from(self.all_pods().filter(fails_with_it).count()).unwrap_or(i32::MAX);
        job::exceeded_limit(&controller.job, controller.job.failed.saturating_add(failures)).is_some()
    }
}
