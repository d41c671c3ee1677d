//! One object of a cluster, cut down to what is kept of it. The large ones are shared, so a copy costs little.

use std::sync::Arc;

use serde_json::from_str;

use super::controller::Controller;
use super::machine::Machine;
use super::pod::Pod;
use super::quota::Quota;
use super::route::{HttpRoute, Ingress, Route};
use crate::ObjectKind;
use crate::facts::{Fact, Object};
use crate::object::node::{Attachment, Lease, Node};
use crate::workload::Workload;

/// The leader among a CSI driver's attachers holds a Lease of this name, with the driver's after it.
pub const ATTACHER_LEASE: &str = "external-attacher-leader-";

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    Node(Box<Node>, Arc<Machine>),
    Pod(Arc<Pod>),
    Controller(Box<Owner>),
    Attachment(Box<Attachment>),
    Quota(Box<Quota>),
    Routes(Vec<Route>),
    AttacherLease(Box<Lease>),
    Fact(Box<Fact>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Owner {
    pub namespace: String,
    pub name: String,
    pub controller: Arc<Controller>,
    /// For one that a person wrote, and no other controller made.
    pub source: Option<Arc<Workload>>,
}

impl Item {
    /// `None` for what no forecast and no rule reads.
    pub fn read(kind: ObjectKind, json: &str) -> serde_json::Result<Option<Item>> {
        Ok(match kind {
            ObjectKind::Node => Some(Item::Node(from_str(json)?, Machine::from_json(json)?.into())),
            ObjectKind::VolumeAttachment => Some(Item::Attachment(from_str(json)?)),
            ObjectKind::ResourceQuota => Some(Item::Quota(from_str(json)?)),
            ObjectKind::Ingress => Some(Item::Routes(from_str::<Ingress>(json)?.routes())),
            ObjectKind::HTTPRoute => Some(Item::Routes(from_str::<HttpRoute>(json)?.routes())),
            ObjectKind::Lease => {
                let mut lease: Box<Lease> = from_str(json)?;
                // It is renewed every few seconds, which is no change.
                lease.metadata.resource_version.clear();
                lease.metadata.name.starts_with(ATTACHER_LEASE).then_some(Item::AttacherLease(lease))
            }
            ObjectKind::Pod => {
                let pod = Pod::from_json(json)?;
                (!pod.view.finished).then(|| Item::Pod(pod.into()))
            }
            _ => match Object::read(kind, "default", &mut serde_json::Deserializer::from_str(json))? {
                Some(Object::Workload(workload)) => Some(Item::Controller(Box::new(Owner {
                    namespace: workload.meta.namespace.clone(),
                    name: workload.meta.name.clone(),
                    controller: Controller::new(&workload, json)?.into(),
                    source: workload.known_owner().is_none().then(|| workload.into()),
                }))),
                Some(Object::Fact(fact)) => Some(Item::Fact(fact.into())),
                None => None,
            },
        })
    }
}
