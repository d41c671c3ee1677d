//! Describes the room that one workload asks for, before or after a change.

use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_model::failover::{FailoverObstacles, NodePin, PinnedBy};
use outlive_model::object::pod::PodSpec;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::Workload;

use super::amounts::ResourceVector;
use super::profile::{self, PodProfile};

#[derive(Debug, Clone, PartialEq)]
pub struct Demand {
    kind: ObjectKind,
    pub(super) namespace: String,
    name: String,
    pub(super) replicas: i64,
    pub(super) requests: ResourceVector,
    pub(super) priority_class: String,
    pub(super) placement: PodSpec,
    pub(super) mobility: Mobility,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Mobility {
    Moves {
        is_one_per_node: bool,
    },
    /// A DaemonSet has a Pod on every node that it selects.
    OnEveryNode,
    /// The template's `nodeName` or a volume names this node.
    OnNode(String),
    /// The Pods would not move, and outlive does not know where they will run.
    Stays,
}

impl Demand {
    /// `json` is the object that `workload` was read from. The result is `None` for a kind that is not counted, and
    /// for a workload whose owner accepts its loss.
    pub fn of(
        workload: &Workload,
        json: &str,
        obstacles: &FailoverObstacles,
        choice: Option<OnNodeLoss>,
    ) -> Option<Demand> {
        let is_counted =
            profile::MOVING_KINDS.contains(&workload.kind) || workload.kind == ObjectKind::DaemonSet;
        if !is_counted
            || !workload.is_reported()
            || !workload.has_template
            || choice == Some(OnNodeLoss::Accept)
        {
            return None;
        }
        let pod = Pod::of_template(workload, json).ok()?;
        let has_an_unknown_volume =
            obstacles.mounts.iter().any(|mount| !mount.is_resolved && !mount.has_a_known_provisioner);
        let mobility = match &obstacles.pin {
            Some(NodePin {
                by: PinnedBy::NodeName | PinnedBy::Storage { .. }, node, per_replica, ..
            }) => node.clone().filter(|_| !per_replica).map_or(Mobility::Stays, Mobility::OnNode),
            _ if workload.kind == ObjectKind::DaemonSet => Mobility::OnEveryNode,
            None if has_an_unknown_volume || !profile::is_rescheduled(&pod) => Mobility::Stays,
            Some(NodePin { by: PinnedBy::Selector, .. }) | None => {
                Mobility::Moves { is_one_per_node: profile::is_one_per_node(workload) }
            }
        };
        Some(Demand {
            kind: workload.kind,
            namespace: workload.meta.namespace.clone(),
            name: workload.meta.name.clone(),
            replicas: workload.replicas.max(0),
            requests: (&pod.requests).into(),
            priority_class: pod.priority_class().into(),
            placement: profile::placement_of(workload.pod_spec()),
            mobility,
        })
    }

    pub fn with_replicas(&self, replicas: i64) -> Demand {
        Demand { replicas: replicas.max(0), ..self.clone() }
    }

    pub(super) fn is_of_the_same_workload(&self, other: &Demand) -> bool {
        (self.kind, &self.namespace, &self.name) == (other.kind, &other.namespace, &other.name)
    }

    pub(super) fn owns(&self, pod: &PodProfile) -> bool {
        pod.workload.as_ref().is_some_and(|(kind, name)| *kind == self.kind && **name == *self.name)
            && *pod.namespace == *self.namespace
    }
}

/// Returns false for a change that cannot use up room, such as a shrink, a new image or the same object again.
pub fn may_need_more(before: Option<&Demand>, after: &Demand) -> bool {
    let needs_more_than = |before: &Demand| {
        after.replicas > before.replicas
            || !before.requests.covers(after.requests)
            || after.placement != before.placement
            || after.mobility != before.mobility
            || after.priority_class != before.priority_class
    };
    after.replicas > 0 && before.is_none_or(needs_more_than)
}
