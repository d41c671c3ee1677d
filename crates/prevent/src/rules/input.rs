//! Gathers a workload and everything that the rules may know about it.

use outlive_model::facts::{Autoscaler, DeadPod, Facts};
use outlive_model::failover::{FailoverObstacles, Mount, VolumeLock, VolumeWait};
use outlive_model::object::pod::PodAffinityTerm;
use outlive_model::object::selector::LabelSelector;
use outlive_model::vendors::PodDeleter;
use outlive_model::workload::Workload;

use crate::capacity::Shortfall;
use crate::tuning::Tuning;

pub struct RuleInput<'a> {
    pub workload: &'a Workload,
    pub facts: &'a Facts,
    pub obstacles: FailoverObstacles,
    pub autoscaler: Option<&'a Autoscaler>,
    /// This is set for an update that starts a rollout, if the rollout would wait for a Pod on a dead node.
    pub dead_pod: Option<&'a DeadPod>,
    /// This is set for a change that causes a shortfall of room, or makes one larger.
    pub shortfall: Option<&'a Shortfall>,
    pub tuning: &'a Tuning,
}

impl<'a> RuleInput<'a> {
    pub fn new(
        workload: &'a Workload,
        facts: &'a Facts,
        obstacles: FailoverObstacles,
        tuning: &'a Tuning,
    ) -> Self {
        RuleInput {
            workload,
            facts,
            obstacles,
            autoscaler: facts.autoscalers.of(workload),
            dead_pod: None,
            shortfall: None,
            tuning,
        }
    }

    pub fn is_pinned(&self) -> bool {
        self.obstacles.pin.is_some()
    }

    /// Returns whether a controller would start the Pod on another node.
    pub fn moves(&self) -> bool {
        self.workload.should_move() && !self.is_pinned()
    }

    /// Returns whether the Pod runs on another node once its dead node is released.
    pub fn is_freed_by_a_release(&self) -> bool {
        let pod = self.workload.pod_spec();
        !self.is_pinned() && (pod.leaves_a_dead_node() || !pod.tolerates_a_release())
    }

    /// Returns whether a storage system ends the wait by deleting the dead node's Pod itself.
    pub fn is_freed_by_storage(&self) -> bool {
        self.obstacles.freeing_pod_deleter(self.workload, self.facts).is_some()
    }

    /// Says in a few words what ends the wait for a dead node.
    pub fn way_to_free_it(&self) -> String {
        if let Some(PodDeleter { vendor_name, .. }) =
            self.obstacles.freeing_pod_deleter(self.workload, self.facts)
        {
            format!("{vendor_name} frees it after its grace period")
        } else if let Some(PodDeleter { vendor_name, setting_name, .. }) =
            self.obstacles.possible_pod_deleter()
        {
            format!("Set {vendor_name}'s {setting_name}, or release dead nodes")
        } else {
            "Release dead nodes with `outlive release` or `outlive fence`".into()
        }
    }

    pub fn fewest_replicas(&self) -> i64 {
        self.active_autoscaler().map_or(self.workload.replicas, |scaler| scaler.min)
    }

    pub fn most_replicas(&self) -> i64 {
        self.active_autoscaler().map_or(self.workload.replicas, |scaler| scaler.max)
    }

    /// An autoscaler leaves a workload that was scaled to 0 alone.
    fn active_autoscaler(&self) -> Option<&Autoscaler> {
        if self.workload.replicas > 0 { self.autoscaler } else { None }
    }

    pub fn selects_own_pods(&self, selector: &Option<LabelSelector>) -> bool {
        selector.as_ref().is_some_and(|selector| selector.matches(self.workload.pod_labels()))
    }

    pub fn repels_own_pods(&self, term: &PodAffinityTerm) -> bool {
        let covers_its_namespace = term.namespaces.is_empty()
            || term.namespace_selector.is_some()
            || term.namespaces.has(&self.workload.meta.namespace);
        covers_its_namespace && self.selects_own_pods(&term.label_selector)
    }

    /// Returns whether all replicas mount the same single-node volume, so that they cannot be spread.
    pub fn shares_a_single_node_volume(&self) -> bool {
        self.obstacles.mounts.iter().any(|mount| mount.lock != VolumeLock::Free && !mount.per_replica)
    }
}

/// Says how a volume blocks the replacement of a dead node's Pod.
pub fn volume_effect(mount: &Mount) -> String {
    let label = &mount.label;
    match mount.wait {
        VolumeWait::None => format!("{label} serves one Pod at a time"),
        VolumeWait::Unknown => {
            format!("{label} is not known yet; if ReadWriteOnce, node loss blocks the new Pod")
        }
        VolumeWait::ForcedDetach => format!("{label} stays on a dead node, so the new Pod waits 6 minutes"),
        VolumeWait::Detach => format!("{label} stays on a dead node, so the new Pod never starts"),
        VolumeWait::OldPod => format!("a dead node's Pod keeps {label}, so the new Pod is never scheduled"),
    }
}
