//! Holds a cluster at one moment, from the API server or from a dump. Any kind may be missing.

mod attached;
mod cluster_object;
mod controller;
mod csi_node;
mod image;
mod keep;
mod limit_range;
mod node_details;
mod pod;
mod quota;
mod release_impact;
mod route;
mod waits;

use std::sync::Arc;

pub use attached::{AttachableVolume, NodeAttachment};
pub use cluster_object::{ATTACHER_LEASE, ClusterObject};
pub use controller::Controller;
pub use csi_node::CsiNode;
pub use image::{Image, PullPolicy};
pub use keep::{KEEPS_PODS, KEPT, KeptMark};
pub use limit_range::LimitRange;
pub use node_details::NodeDetails;
pub use pod::Pod;
pub use quota::{Quota, QuotaFull, RemainingQuotas};
pub use release_impact::{PodLoss, PodReleaseImpact};
pub use route::ExternalRoute;
pub use waits::{ReplacementWaits, WaitingController};

use crate::facts::{Facts, Inventory, Table};
use crate::failover::{FailoverObstacles, job};
use crate::object::meta::NEEDS_ANNOTATION;
use crate::object::node::{Lease, Node, VolumeAttachment};
use crate::workload::Workload;
use crate::{ObjectKind, vendors};

#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// This list has one entry for each of `nodes`, in the same order.
    pub node_details: Vec<Arc<NodeDetails>>,
    /// Pods that have succeeded or failed are left out.
    pub pods: Vec<Arc<Pod>>,
    pub attachments: Vec<VolumeAttachment>,
    pub quotas: Table<Quota>,
    pub routes: Vec<ExternalRoute>,
    pub csi_nodes: Table<CsiNode>,
    pub limit_ranges: Table<LimitRange>,
    /// These are the Leases that have a holder, other than the nodes' heartbeats.
    pub leases: Vec<Lease>,
    pub unread: Vec<UnreadKind>,
    inventory: Inventory,
    /// The keys are the namespace and `KIND/NAME`.
    controllers: Table<Arc<Controller>>,
    /// The keys are those of `controllers`. This is `None` for a forecast alone, which needs no templates.
    sources: Option<Table<Arc<Workload>>>,
}

/// A kind that could not be listed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{} could not be read: {reason}", kind.resource())]
pub struct UnreadKind {
    pub kind: ObjectKind,
    pub reason: String,
}

impl Cluster {
    /// Returns every kind that a forecast reads. Controllers come before their Pods.
    pub fn kinds() -> Vec<ObjectKind> {
        let own = [
            ObjectKind::Node,
            ObjectKind::CSINode,
            ObjectKind::VolumeAttachment,
            ObjectKind::ResourceQuota,
            ObjectKind::LimitRange,
            ObjectKind::Ingress,
            ObjectKind::HTTPRoute,
            ObjectKind::IngressRoute,
            ObjectKind::Lease,
        ];
        [
            &own[..],
            &ObjectKind::SURROUNDINGS,
            &vendors::fact_kinds(),
            &ObjectKind::STORAGE,
            &ObjectKind::WORKLOADS,
        ]
        .concat()
    }

    /// Returns an empty cluster that keeps its workloads' templates, for the rules and for tuning.
    pub fn with_templates() -> Cluster {
        Cluster { sources: Some(Table::default()), ..Cluster::default() }
    }

    pub fn add(&mut self, kind: ObjectKind, json: &str) -> serde_json::Result<()> {
        if let Some(object) = ClusterObject::read(kind, json)? {
            self.insert(object);
        }
        Ok(())
    }

    pub fn insert(&mut self, object: ClusterObject) {
        match object {
            ClusterObject::Node(node, details) => {
                self.nodes.push(*node);
                self.node_details.push(details);
            }
            ClusterObject::Pod(pod) => self.pods.push(pod),
            ClusterObject::Attachment(attachment) => self.attachments.push(*attachment),
            ClusterObject::Quota(quota) => {
                self.quotas.set(&quota.metadata.namespace, &quota.metadata.name, Some(*quota.clone()))
            }
            ClusterObject::Routes(routes) => self.routes.extend(routes),
            ClusterObject::CsiNode(node) => self.csi_nodes.set("", &node.metadata.name, Some(*node.clone())),
            ClusterObject::LimitRange(range) => {
                self.limit_ranges.set(&range.metadata.namespace, &range.metadata.name, Some(*range.clone()))
            }
            ClusterObject::Lease(lease) => self.leases.push(*lease),
            ClusterObject::Fact(fact) => self.inventory.add(*fact),
            ClusterObject::Controller(owner) => {
                let key = format!("{}/{}", owner.controller.kind, owner.name);
                self.controllers.set(&owner.namespace, &key, Some(owner.controller));
                if let Some(sources) = &mut self.sources {
                    sources.set(&owner.namespace, &key, owner.source);
                }
            }
        }
    }

    pub fn set_every_node_fenced(&mut self, is_fenced: bool) {
        self.inventory.facts.every_node_is_fenced = is_fenced;
    }

    pub fn set_audit_only(&mut self, is_audit_only: bool) {
        self.inventory.facts.is_audit_only = is_audit_only;
    }

    /// Returns the controllers that no other controller made. There are none unless templates are kept.
    pub fn sources(&self) -> impl Iterator<Item = &Workload> {
        self.sources.iter().flat_map(Table::iter).map(|(.., workload)| &**workload)
    }

    pub fn source_of(&self, pod: &Pod) -> Option<&Workload> {
        let (kind, name) = self.root_owner(pod);
        Some(self.sources.as_ref()?.get(pod.namespace(), &format!("{kind}/{name}"))?)
    }

    pub fn all_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().map(Arc::as_ref)
    }

    pub fn facts(&self) -> &Facts {
        &self.inventory.facts
    }

    pub fn unread(&self, kind: ObjectKind) -> Option<&UnreadKind> {
        self.unread.iter().find(|each| each.kind == kind)
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name() == name)
    }

    /// Returns whether a namespace has any Pod or controller.
    pub fn has_workloads_in(&self, namespace: &str) -> bool {
        self.controllers.has_namespace(namespace) || self.pods.iter().any(|pod| pod.namespace() == namespace)
    }

    /// Returns the controller whose template makes the Pod's replacement. If a dump lacks the ReplicaSets, that is the
    /// Deployment.
    pub fn controller(&self, pod: &Pod) -> Option<&Controller> {
        self.direct_controller(pod).or_else(|| {
            let (kind, name) = pod.workload.source_workload()?;
            self.find_controller(pod.namespace(), kind, name)
        })
    }

    /// Returns the controller of the Pod's controller.
    pub fn parent(&self, pod: &Pod) -> Option<&Controller> {
        let (kind, name) = self.controller(pod)?.parent.as_ref()?;
        self.find_controller(pod.namespace(), *kind, name)
    }

    /// Returns how many Pods the Pod's workload should have. During a rollout only the Deployment knows that.
    pub fn wanted_replicas(&self, pod: &Pod) -> Option<i64> {
        match self.parent(pod) {
            Some(parent) if parent.kind.replaces_at_once() => Some(parent.replicas),
            _ => Some(self.controller(pod)?.replicas),
        }
    }

    /// Returns the kind and name of the workload that the Pod is reported under.
    pub fn root_owner<'a>(&'a self, pod: &'a Pod) -> (&'a str, &'a str) {
        let owner = match pod.workload.meta.controller() {
            Some(owner) if !pod.workload.is_mirror_pod() => owner,
            _ => return ("Pod", pod.name()),
        };
        let above = match self.direct_controller(pod) {
            Some(direct) => direct.parent.as_ref().map(|(kind, name)| (*kind, name.as_str())),
            None => pod.workload.source_workload(),
        };
        match above {
            Some((kind, name)) => (kind.name(), name),
            None => (&owner.kind, &owner.name),
        }
    }

    /// Returns the namespace and name of each Service that the Pod or its workload lists in `outlive.dev/needs`.
    pub fn declared_needs<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a str, &'a str)> {
        let of_workload = self.parent(pod).or_else(|| self.controller(pod)).map(|owner| &*owner.needs);
        let lists = pod.workload.meta.annotations.get(NEEDS_ANNOTATION).into_iter().chain(of_workload);
        let names = lists.flat_map(|list| list.split([',', ' ', '\n'])).filter(|name| !name.is_empty());
        names.map(|name| name.split_once('/').unwrap_or((pod.namespace(), name)))
    }

    /// Returns each controller that has no controller of its own, with its namespace and name.
    pub fn root_controllers(&self) -> impl Iterator<Item = (&str, &str, &Controller)> {
        let roots = self.controllers.iter().filter(|(.., controller)| controller.parent.is_none());
        roots.filter_map(|(namespace, key, controller)| {
            Some((namespace, key.split_once('/')?.1, &**controller))
        })
    }

    /// Returns whether the Pod's CronJob starts no later run while the Pod is on a dead node.
    pub fn holds_up_its_cron_job(&self, pod: &Pod) -> bool {
        self.parent(pod).is_some_and(|parent| job::stops_later_runs(&parent.job, pod.spec()))
    }

    pub fn obstacles(&self, pod: &Pod) -> FailoverObstacles {
        let template_node_name = self.controller(pod).map_or("", |controller| &controller.node_name);
        FailoverObstacles::of_running(&pod.workload, template_node_name, self.facts())
            .under(self.on_node_loss(pod))
    }

    fn direct_controller(&self, pod: &Pod) -> Option<&Controller> {
        self.find_controller(
            pod.namespace(),
            pod.workload.known_owner()?,
            &pod.workload.meta.controller()?.name,
        )
    }

    pub fn find_controller(&self, namespace: &str, kind: ObjectKind, name: &str) -> Option<&Controller> {
        Some(self.controllers.get(namespace, &format!("{kind}/{name}"))?)
    }
}
