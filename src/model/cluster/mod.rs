//! A cluster at one moment, from the API server or from a dump.

mod attached;
mod pod;
mod quota;

pub use attached::Attached;
pub use pod::Pod;
pub use quota::{Full, Quota};
use serde_json::from_str;

use crate::model::ObjectKind;
use crate::model::facts::{Inventory, Table};
use crate::model::object::node::{Attachment, Node};
use crate::model::object::{List, Present, fields};
use crate::model::workload::{Retry, Strategy, Workload};

/// A kind that could not be listed.
#[derive(Debug, thiserror::Error)]
#[error("{} could not be read: {reason}", kind.plural())]
pub struct Unread {
    pub kind: ObjectKind,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// Without those that have run to their end.
    pub pods: Vec<Pod>,
    pub attachments: Vec<Attachment>,
    pub inventory: Inventory,
    pub unread: Vec<Unread>,
    pub quotas: Table<Quota>,
    /// By namespace, and by kind and name.
    controllers: Table<Controller>,
}

/// What a controller adds to the story of its Pods.
#[derive(Debug)]
pub struct Controller {
    pub kind: ObjectKind,
    parent: Option<(ObjectKind, String)>,
    pub replicas: i64,
    pub recreates: bool,
    /// The template's `nodeName`. A running Pod's says nothing, because the scheduler sets it too.
    pub node_name: String,
    pub gated: bool,
    pub job: Job,
}

#[derive(Debug, Default)]
pub struct Job {
    pub waits: bool,
    pub failed: i64,
    pub backoff_limit: i64,
    /// Rules that decide a failure by more than a count, or a deadline.
    pub intricate: bool,
}

fields! {
    pub struct Extra {
        pub spec: Spec,
        pub status: Status,
    }

    pub struct Spec {
        pub parallelism: Option<i64>,
        pub backoff_limit: Option<i64>,
        pub backoff_limit_per_index: Option<i64>,
        pub active_deadline_seconds: Option<i64>,
        pub template: Template,
    }

    pub struct Template {
        pub spec: Gates,
    }

    pub struct Gates {
        pub scheduling_gates: List<Present>,
    }

    pub struct Status {
        pub failed: i64,
        pub completion_time: Present,
    }
}

impl Cluster {
    pub fn add(&mut self, kind: ObjectKind, json: &str) -> serde_json::Result<()> {
        match kind {
            ObjectKind::Node => self.nodes.push(from_str(json)?),
            ObjectKind::VolumeAttachment => self.attachments.push(from_str(json)?),
            ObjectKind::ResourceQuota => {
                let quota: Quota = from_str(json)?;
                self.quotas.set(&quota.metadata.namespace, &quota.metadata.name, Some(quota.clone()));
            }
            ObjectKind::Pod => self.pods.extend(Some(Pod::from_json(json)?).filter(|pod| !pod.view.finished)),
            _ => {
                if let Some(workload) = self.inventory.add_json(kind, json)? {
                    let controller = Controller::new(&workload, from_str(json)?);
                    self.controllers.set(
                        &workload.meta.namespace,
                        &format!("{}/{}", workload.kind, workload.meta.name),
                        Some(controller),
                    );
                }
            }
        }
        Ok(())
    }

    pub fn unread(&self, kind: ObjectKind) -> Option<&Unread> {
        self.unread.iter().find(|each| each.kind == kind)
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name() == name)
    }

    pub fn find_controller(&self, namespace: &str, (kind, name): (ObjectKind, &str)) -> Option<&Controller> {
        self.controllers.get(namespace, &format!("{kind}/{name}"))
    }

    /// The controller whose template a Pod's replacement comes from. A dump may lack the ReplicaSets.
    pub fn controller(&self, pod: &Pod) -> Option<&Controller> {
        let direct = (pod.view.known_owner()?, pod.view.meta.controller()?.name.as_str());
        self.find_controller(pod.namespace(), direct)
            .or_else(|| self.find_controller(pod.namespace(), pod.view.source_workload()?))
    }

    /// The kind and name of the workload that a Pod is reported under.
    pub fn root_owner<'a>(&'a self, pod: &'a Pod) -> (&'a str, &'a str) {
        let Some(owner) = pod.view.meta.controller().filter(|_| !pod.view.is_mirror_pod()) else {
            return ("Pod", pod.name());
        };
        let direct = pod
            .view
            .known_owner()
            .and_then(|kind| self.find_controller(pod.namespace(), (kind, &owner.name)));
        let top = match direct {
            Some(direct) => direct.parent.as_ref().map(|(kind, name)| (*kind, name.as_str())),
            None => pod.view.source_workload(),
        };
        top.map_or((&owner.kind, &owner.name), |(kind, name)| (kind.name(), name))
    }

    pub fn parent(&self, pod: &Pod) -> Option<&Controller> {
        let (kind, name) = self.controller(pod)?.parent.as_ref()?;
        self.find_controller(pod.namespace(), (*kind, name))
    }

    /// Whether a namespace has any Pod or controller.
    pub fn has_workloads_in(&self, namespace: &str) -> bool {
        self.controllers.within(namespace).next().is_some()
            || self.pods.iter().any(|pod| pod.namespace() == namespace)
    }
}

impl Controller {
    /// Whether an evicted Pod's replacement can come to be while that Pod still exists.
    pub fn is_replicated(&self) -> bool {
        self.kind.replaces_at_once() || self.kind == ObjectKind::Job
    }

    fn new(workload: &Workload, Extra { spec, status }: Extra) -> Controller {
        let parent = workload.known_owner().zip(workload.meta.controller());
        Controller {
            kind: workload.kind,
            parent: parent.map(|(kind, owner)| (kind, owner.name.clone())),
            // A Job that has failed still lacks its Pods; one that has succeeded does not.
            replicas: if status.completion_time.0 {
                0
            } else {
                spec.parallelism.unwrap_or(workload.replicas)
            },
            recreates: workload.strategy == Strategy::Recreate,
            node_name: workload.pod().node_name.clone(),
            gated: !spec.template.spec.scheduling_gates.is_empty(),
            job: Job {
                waits: matches!(workload.retry, Retry::Waits { .. }),
                failed: status.failed,
                backoff_limit: spec.backoff_limit.unwrap_or(6),
                intricate: spec.backoff_limit_per_index.is_some() || spec.active_deadline_seconds.is_some(),
            },
        }
    }
}
