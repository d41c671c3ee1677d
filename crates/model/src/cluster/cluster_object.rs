//! Cuts one object of a cluster down to what outlive keeps. Large parts are shared, so a clone is cheap.

use std::sync::Arc;

use serde_json::from_str;

use super::controller::Controller;
use super::csi_node::CsiNode;
use super::limit_range::LimitRange;
use super::node_details::NodeDetails;
use super::pod::Pod;
use super::quota::Quota;
use super::route::{ExternalRoute, HttpRouteJson, IngressJson, IngressRouteJson};
use crate::ObjectKind;
use crate::facts::{Fact, InventoryObject};
use crate::object::node::{KUBELET_LEASES, Lease, Node, VolumeAttachment};
use crate::workload::Workload;

/// The leader among a CSI driver's attachers holds a Lease whose name is this prefix and the driver's name.
pub const ATTACHER_LEASE: &str = "external-attacher-leader-";

#[derive(Debug, Clone, PartialEq)]
pub enum ClusterObject {
    Node(Box<Node>, Arc<NodeDetails>),
    Pod(Arc<Pod>),
    Controller(Box<NamedController>),
    Attachment(Box<VolumeAttachment>),
    Quota(Box<Quota>),
    Routes(Vec<ExternalRoute>),
    CsiNode(Box<CsiNode>),
    LimitRange(Box<LimitRange>),
    Lease(Box<Lease>),
    Fact(Box<Fact>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct NamedController {
    pub namespace: String,
    pub name: String,
    pub controller: Arc<Controller>,
    /// This is the whole workload, unless another controller made it.
    pub source: Option<Arc<Workload>>,
}

impl ClusterObject {
    /// Returns `None` for an object that no forecast and no rule reads.
    pub fn read(kind: ObjectKind, json: &str) -> serde_json::Result<Option<ClusterObject>> {
        let object = match kind {
            ObjectKind::Node => ClusterObject::Node(from_str(json)?, NodeDetails::from_json(json)?.into()),
            ObjectKind::VolumeAttachment => ClusterObject::Attachment(from_str(json)?),
            ObjectKind::ResourceQuota => ClusterObject::Quota(from_str(json)?),
            ObjectKind::Ingress => ClusterObject::Routes(from_str::<IngressJson>(json)?.routes()),
            ObjectKind::HTTPRoute => ClusterObject::Routes(from_str::<HttpRouteJson>(json)?.routes()),
            ObjectKind::IngressRoute => ClusterObject::Routes(from_str::<IngressRouteJson>(json)?.routes()),
            ObjectKind::CSINode => ClusterObject::CsiNode(from_str(json)?),
            ObjectKind::LimitRange => ClusterObject::LimitRange(from_str(json)?),
            ObjectKind::Lease => {
                let mut lease: Box<Lease> = from_str(json)?;
                if lease.metadata.namespace == KUBELET_LEASES || lease.spec.holder_identity.is_empty() {
                    return Ok(None);
                }
                // The Lease is renewed every few seconds, and that must not count as a change.
                lease.metadata.resource_version.clear();
                lease.spec.renew_time = None;
                ClusterObject::Lease(lease)
            }
            ObjectKind::Pod => {
                let pod = Pod::from_json(json)?;
                if pod.workload.finished {
                    return Ok(None);
                }
                ClusterObject::Pod(pod.into())
            }
            _ => match InventoryObject::read(kind, "default", &mut serde_json::Deserializer::from_str(json))?
            {
                Some(InventoryObject::Workload(workload)) => {
                    ClusterObject::Controller(Box::new(NamedController {
                        namespace: workload.meta.namespace.clone(),
                        name: workload.meta.name.clone(),
                        controller: Controller::new(&workload, json)?.into(),
                        source: if workload.known_owner().is_none() { Some(workload.into()) } else { None },
                    }))
                }
                Some(InventoryObject::Fact(fact)) => ClusterObject::Fact(fact),
                None => return Ok(None),
            },
        };
        Ok(Some(object))
    }
}
