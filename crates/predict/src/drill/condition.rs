//! Checks one reading of the cluster for what a host or a workload needs to be back. No forecast is used here.

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::vendors::{self, DatabaseRole};

use super::node::DrilledNode;
use crate::index::workload_name::WorkloadName;

/// Each reading must have the current replica counts of these kinds.
pub const SCALED_KINDS: [ObjectKind; 2] = [ObjectKind::Deployment, ObjectKind::StatefulSet];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodGroup {
    Workload(WorkloadName),
    /// The group is the database's primary, whichever Pod has that role now.
    Primary(WorkloadName),
    Service {
        namespace: String,
        name: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    /// At least this many Pods of the group are Ready.
    Ready(PodGroup, usize),
    /// No Pod that died with the node still shows Ready, so no connection is sent to one.
    NoDeadPod(PodGroup),
    /// This Lease, as `NAMESPACE/NAME`, is held by a node that runs. The holder answers for a virtual address.
    LeaseHeld(String),
}

/// A view decides which Pods of a reading count as running.
#[derive(Clone, Copy)]
pub struct ClusterView<'a> {
    pub cluster: &'a Cluster,
    pub node: &'a DrilledNode,
    /// Pods that have started on the drilled node since its return count too.
    pub counts_the_node: bool,
}

impl PodGroup {
    pub fn pods<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Pod> {
        cluster.all_pods().filter(move |pod| self.contains(cluster, pod))
    }

    fn contains(&self, cluster: &Cluster, pod: &Pod) -> bool {
        let is_part_of = |workload: &WorkloadName| {
            pod.namespace() == workload.namespace
                && cluster.root_owner(pod) == (workload.kind.as_str(), workload.name.as_str())
        };
        match self {
            PodGroup::Workload(workload) => is_part_of(workload),
            PodGroup::Primary(workload) => {
                is_part_of(workload)
                    && matches!(vendors::database_role(&pod.workload), Some(DatabaseRole::Primary { .. }))
            }
            PodGroup::Service { namespace, name } => {
                let service = cluster.facts().services.get(namespace, name);
                pod.namespace() == namespace && service.is_some_and(|service| service.selects(pod.labels()))
            }
        }
    }
}

impl ClusterView<'_> {
    pub fn meets(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Ready(group, wanted) => {
                group.pods(self.cluster).filter(|pod| self.runs(pod)).count()
                    >= self.still_wanted(group, *wanted)
            }
            Condition::NoDeadPod(group) => !group.pods(self.cluster).any(|pod| {
                pod.node() == self.node.name() && pod.is_serving() && !self.node.has_started_again(pod)
            }),
            Condition::LeaseHeld(lease) => self.cluster.leases.iter().any(|each| {
                let is_the_nodes = each.spec.holder_identity == self.node.name();
                *lease == format!("{}/{}", each.metadata.namespace, each.metadata.name)
                    && (!is_the_nodes || (self.counts_the_node && self.node.has_returned()))
            }),
        }
    }

    /// Returns whether enough Pods have another node, whether or not they have started.
    pub fn has_scheduled(&self, condition: &Condition) -> bool {
        let is_elsewhere =
            |pod: &&Pod| !pod.is_terminating() && !pod.node().is_empty() && pod.node() != self.node.name();
        match condition {
            Condition::Ready(group, wanted) => {
                group.pods(self.cluster).filter(is_elsewhere).count() >= self.still_wanted(group, *wanted)
            }
            Condition::NoDeadPod(_) | Condition::LeaseHeld(_) => self.meets(condition),
        }
    }

    /// Returns when the Pod that completed the condition became Ready, by its kubelet's clock.
    pub fn met_since(&self, condition: &Condition) -> Option<Timestamp> {
        let Condition::Ready(group, wanted) = condition else { return None };
        let running = group.pods(self.cluster).filter(|pod| self.runs(pod));
        let mut times: Vec<_> = running.map(|pod| pod.ready_since).collect();
        times.sort();
        *times.get(wanted.checked_sub(1)?)?
    }

    /// An autoscaler or a person may scale a workload down during the drill.
    fn still_wanted(&self, group: &PodGroup, wanted: usize) -> usize {
        let PodGroup::Workload(workload) = group else { return wanted };
        let kind = SCALED_KINDS.into_iter().find(|kind| kind.name() == workload.kind);
        let controller =
            kind.and_then(|kind| self.cluster.find_controller(&workload.namespace, kind, &workload.name));
        controller
            .and_then(|controller| usize::try_from(controller.replicas).ok())
            .unwrap_or(wanted)
            .min(wanted)
    }

    fn runs(&self, pod: &Pod) -> bool {
        let may_count =
            pod.node() != self.node.name() || (self.counts_the_node && self.node.has_started_again(pod));
        may_count && pod.is_serving() && self.cluster.node(pod.node()).is_some_and(|node| node.is_ready())
    }
}
