//! Keeps the nodes and the scheduled Pods of a cluster in little memory, and follows each change to them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Pod};
use outlive_model::facts::Table;
use outlive_model::failover::NodePin;
use outlive_model::object::List;
use outlive_model::object::meta::Meta;
use outlive_model::object::node::{Node, NodeTaint, OUT_OF_SERVICE};
use outlive_model::object::pod::PodSpec;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::Workload;

use super::amounts::ResourceVector;
use super::profile::{self, PodProfile, SharedPlacement};

/// A node's ID is its position among the view's slots.
pub type NodeId = usize;

#[derive(Debug, Clone, Default)]
pub struct CapacityView {
    slots: Vec<NodeSlot>,
    node_ids: HashMap<Arc<str>, NodeId>,
    pods: Table<(Arc<PodProfile>, NodeId)>,
    /// Each list has the node of every Pod with that profile.
    profiles: HashMap<Arc<PodProfile>, Vec<NodeId>>,
    placements: Vec<Weak<PodSpec>>,
    /// Only a workload that says something which its Pods do not show has an entry.
    workloads: HashMap<ObjectKind, Table<WorkloadTraits>>,
}

/// A Pod may name a node that the view does not have. The slot is free when it has no node and no Pod.
#[derive(Debug, Clone)]
struct NodeSlot {
    name: Arc<str>,
    node: Option<NodeCapacity>,
    pods: usize,
}

#[derive(Debug, Clone)]
pub struct NodeCapacity {
    /// This holds only the name and the labels.
    meta: Meta,
    taints: List<NodeTaint>,
    pub allocatable: ResourceVector,
    /// The node is down, released or cordoned.
    pub is_out: bool,
}

impl NodeCapacity {
    pub fn takes(&self, pod: &PodSpec) -> bool {
        pod.selects(&self.meta) && !self.taints.iter().any(|taint| taint.keeps_off(&pod.tolerations))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct WorkloadTraits {
    pub is_accepted: Option<bool>,
    /// The template names a node.
    pub stays: bool,
}

fn is_accepted(choice: Option<OnNodeLoss>) -> Option<bool> {
    choice.map(|choice| choice == OnNodeLoss::Accept)
}

impl CapacityView {
    pub fn of(cluster: &Cluster) -> CapacityView {
        let mut view = CapacityView::default();
        cluster.nodes.iter().for_each(|node| view.set_node(node));
        for pod in cluster.all_pods() {
            let stays = cluster.controller(pod).is_some_and(|owner| !owner.node_name.is_empty());
            view.add_pod(pod, WorkloadTraits { is_accepted: is_accepted(cluster.on_node_loss(pod)), stays });
        }
        view
    }

    pub fn set_node(&mut self, node: &Node) {
        let is_released = node.spec.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE);
        let id = self.slot_for(node.name());
        self.slots[id].node = Some(NodeCapacity {
            meta: Meta { name: node.name().into(), labels: node.metadata.labels.clone(), ..Meta::default() },
            taints: node.spec.taints.clone(),
            allocatable: (&node.status.allocatable).into(),
            is_out: !node.is_ready() || node.spec.unschedulable || is_released,
        });
    }

    pub fn remove_node(&mut self, name: &str) {
        self.retain_nodes(|other| other != name);
    }

    pub fn retain_nodes(&mut self, keep: impl Fn(&str) -> bool) {
        self.slots.iter_mut().filter(|slot| !keep(&slot.name)).for_each(|slot| slot.node = None);
    }

    pub fn clear_nodes(&mut self) {
        self.retain_nodes(|_| false);
    }

    /// A Pod that is finished, terminating or not yet scheduled is removed.
    pub fn set_pod(&mut self, pod: &Pod) {
        let is_accepted = is_accepted(OnNodeLoss::of_workload(&pod.workload));
        self.add_pod(pod, WorkloadTraits { is_accepted, stays: false });
    }

    fn add_pod(&mut self, pod: &Pod, traits: WorkloadTraits) {
        self.remove_pod(pod.namespace(), pod.name());
        if pod.workload.finished || pod.is_terminating() || pod.node().is_empty() {
            return;
        }
        let profile = self.profile_of(pod, traits);
        let profile = match self.profiles.get_key_value(&profile) {
            Some((known, _)) => Arc::clone(known),
            None => Arc::new(profile),
        };
        let node = self.slot_for(pod.node());
        self.slots[node].pods += 1;
        self.profiles.entry(Arc::clone(&profile)).or_default().push(node);
        self.pods.set(pod.namespace(), pod.name(), Some((profile, node)));
    }

    pub fn remove_pod(&mut self, namespace: &str, name: &str) {
        let Some((profile, node)) = self.pods.get(namespace, name).cloned() else { return };
        self.pods.set(namespace, name, None);
        self.slots[node].pods -= 1;
        let Some(nodes) = self.profiles.get_mut(&profile) else { return };
        if let Some(at) = nodes.iter().position(|&each| each == node) {
            nodes.swap_remove(at);
        }
        if nodes.is_empty() {
            self.profiles.remove(&profile);
        }
    }

    pub fn clear_pods(&mut self) {
        self.pods = Table::default();
        self.profiles.clear();
        self.slots.iter_mut().for_each(|slot| slot.pods = 0);
    }

    /// Remembers what a workload says about its Pods that the Pods themselves do not show.
    pub fn set_workload(&mut self, workload: &Workload) {
        if workload.kind == ObjectKind::Pod {
            return;
        }
        let traits = WorkloadTraits {
            is_accepted: is_accepted(OnNodeLoss::of(&workload.meta)),
            stays: !workload.pod_spec().node_name.is_empty(),
        };
        let traits = Some(traits).filter(|traits| *traits != WorkloadTraits::default());
        let Meta { namespace, name, .. } = &workload.meta;
        self.workloads.entry(workload.kind).or_default().set(namespace, name, traits);
    }

    pub fn remove_workload(&mut self, kind: ObjectKind, namespace: &str, name: &str) {
        self.workloads.entry(kind).or_default().set(namespace, name, None);
    }

    pub fn clear_workloads(&mut self, kind: ObjectKind) {
        self.workloads.remove(&kind);
    }

    pub(super) fn slot_count(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = (NodeId, &NodeCapacity)> {
        self.slots.iter().enumerate().filter_map(|(id, slot)| Some((id, slot.node.as_ref()?)))
    }

    pub(super) fn name_of(&self, node: NodeId) -> &str {
        &self.slots[node].name
    }

    pub(super) fn profiles(&self) -> impl Iterator<Item = (&PodProfile, &[NodeId])> {
        self.profiles.iter().map(|(profile, nodes)| (&**profile, &**nodes))
    }

    pub(super) fn traits_of(&self, profile: &PodProfile) -> WorkloadTraits {
        let of_workload = || {
            let (kind, name) = profile.workload.as_ref()?;
            self.workloads.get(kind)?.get(&profile.namespace, name).copied()
        };
        let traits = of_workload().unwrap_or_default();
        WorkloadTraits { is_accepted: profile.is_accepted.or(traits.is_accepted), ..traits }
    }

    fn slot_for(&mut self, name: &str) -> NodeId {
        if let Some(&id) = self.node_ids.get(name) {
            return id;
        }
        let slot = NodeSlot { name: name.into(), node: None, pods: 0 };
        let free = self.slots.iter().position(|slot| slot.node.is_none() && slot.pods == 0);
        let id = free.unwrap_or(self.slots.len());
        self.node_ids.insert(Arc::clone(&slot.name), id);
        match self.slots.get_mut(id) {
            Some(free) => {
                self.node_ids.remove(&free.name);
                *free = slot;
            }
            None => self.slots.push(slot),
        }
        id
    }

    fn profile_of(&mut self, pod: &Pod, traits: WorkloadTraits) -> PodProfile {
        let workload = pod.workload.source_workload();
        let moves = workload.is_some_and(|(kind, _)| profile::MOVING_KINDS.contains(&kind))
            && !traits.stays
            && !pod.belongs_to_its_node()
            && profile::is_rescheduled(pod)
            && NodePin::of(&pod.workload, "", &[]).is_none();
        PodProfile {
            namespace: pod.namespace().into(),
            workload: workload.map(|(kind, name)| (kind, name.into())),
            requests: (&pod.requests).into(),
            priority: pod.priority,
            priority_class: pod.priority_class().into(),
            is_accepted: traits.is_accepted,
            placement: moves.then(|| self.share(profile::placement_of(pod.spec()))),
            claims: pod.spec().claim_names().map(Box::from).collect(),
            is_one_per_node: profile::is_one_per_node(&pod.workload),
        }
    }

    fn share(&mut self, placement: PodSpec) -> SharedPlacement {
        if let Some(known) =
            self.placements.iter().filter_map(Weak::upgrade).find(|known| **known == placement)
        {
            return SharedPlacement(known);
        }
        let placement = Arc::new(placement);
        self.placements.retain(|each| each.strong_count() > 0);
        self.placements.push(Arc::downgrade(&placement));
        SharedPlacement(placement)
    }
}
