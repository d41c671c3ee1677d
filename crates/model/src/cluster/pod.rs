//! Reads a live Pod: the workload that the rules see, and the fields that only the scheduler needs.

mod init_hosts;
mod json;
pub(super) mod resources;
mod security;
mod start_failure;
pub(super) mod template;

use jiff::Timestamp;

use self::json::{ContainerStatusJson, PodSchedulingJson, PodSchedulingSpecJson};
use self::resources::{Amounts, COMPUTE_RESOURCES, ContainerAmounts};
use self::security::SecurityViolations;
use self::start_failure::StartFailure;
use super::image::Image;
use crate::object::meta::Labels;
use crate::object::node::Node;
use crate::object::pod::PodSpec;
use crate::object::quantity::{ONE, Quantities};
use crate::workload::Workload;
use crate::{ObjectKind, vendors};

/// Kubernetes' own controllers remove these finalizers, also from a dead node's Pod.
const BUILT_IN_FINALIZERS: [&str; 3] = ["batch.kubernetes.io/job-tracking", "foregroundDeletion", "orphan"];

#[derive(Debug, Clone, PartialEq)]
pub struct Pod {
    pub workload: Workload,
    /// The requests include one unit of `pods`, so that they compare with a node's allocatable resources.
    pub requests: Quantities,
    pub limits: Quantities,
    pub(super) containers: Box<[ContainerAmounts]>,
    /// The Pod sets resources for all its containers together.
    pub(super) has_own_resources: bool,
    pub(super) has_deadline: bool,
    pub(super) priority_class: Box<str>,
    pub violations: SecurityViolations,
    /// This is the first of the Pod's finalizers that Kubernetes does not remove by itself.
    pub finalizer: Option<Box<str>>,
    /// These words of the init containers' commands, arguments and variables may be the hosts that they wait for.
    pub init_hosts: Box<[Box<str>]>,
    pub images: Box<[Image]>,
    pub priority: i64,
    pub preempts: bool,
    pub ready: bool,
    pub ready_since: Option<Timestamp>,
    /// A kubelet has accepted the Pod.
    pub started: bool,
    /// A container has crashed, or cannot be created.
    pub has_failed_to_start: bool,
    /// A container is failing now, and not for the first time or by chance.
    pub start_failure: Option<StartFailure>,
    /// The scheduler has tried, and found no node.
    pub unschedulable: bool,
    /// This names a feature that the Pod uses and the forecast does not model.
    pub unmodelled: Option<&'static str>,
}

impl Pod {
    pub fn from_json(json: &str) -> serde_json::Result<Pod> {
        let workload = Workload::from_json(ObjectKind::Pod, json)?;
        let fields: PodSchedulingJson = serde_json::from_str(json)?;
        let mut pod = Pod::new(workload, &fields);
        if !fields.spec.init_containers.is_empty() {
            pod.init_hosts = init_hosts::read(json)?;
        }
        Ok(pod)
    }

    fn new(workload: Workload, PodSchedulingJson { metadata, spec, status }: &PodSchedulingJson) -> Pod {
        let unmodelled = unmodelled_feature(&workload, spec);
        let container_statuses = || status.container_statuses.iter().chain(&*status.init_container_statuses);
        let finalizer = metadata.finalizers.iter().find(|name| !BUILT_IN_FINALIZERS.contains(&name.as_str()));
        let mut requests = resources::effective(spec, |resources| &resources.requests);
        requests.set("pods", ONE);
        let ready = status.conditions.iter().find(|each| each.r#type == "Ready" && each.status == "True");
        Pod {
            requests,
            limits: resources::effective(spec, |resources| &resources.limits),
            containers: resources::of_each_container(spec),
            has_own_resources: spec.resources != Default::default(),
            has_deadline: spec.active_deadline_seconds.0,
            priority_class: spec.priority_class_name.as_str().into(),
            violations: SecurityViolations::of(workload.pod_spec(), spec),
            finalizer: finalizer.map(|name| name.as_str().into()),
            init_hosts: Box::default(),
            images: (spec.containers.iter().chain(&*spec.init_containers))
                .map(|container| Image::new(&container.image, &container.image_pull_policy))
                .collect(),
            priority: spec.priority,
            preempts: spec.preemption_policy != "Never",
            ready: ready.is_some(),
            ready_since: ready.and_then(|ready| ready.last_transition_time),
            started: status.start_time.0,
            has_failed_to_start: container_statuses().any(has_failed),
            start_failure: container_statuses().find_map(StartFailure::of),
            unschedulable: status
                .conditions
                .iter()
                .any(|each| each.r#type == "PodScheduled" && each.status == "False"),
            unmodelled,
            workload,
        }
    }

    /// Raises the Pod's totals to cover its containers, whose amounts were `before` until now.
    pub(super) fn add_up_containers(&mut self, before: &[ContainerAmounts]) {
        if self.has_own_resources {
            return;
        }
        for (resource, name) in COMPUTE_RESOURCES.into_iter().enumerate() {
            let raise = |totals: &mut Quantities, part: fn(Amounts) -> Option<i64>| {
                let now = resources::total(&self.containers, resource, part);
                let overhead = match before {
                    [] => 0,
                    _ => totals.get(name).saturating_sub(resources::total(before, resource, part)).max(0),
                };
                if now > 0 {
                    totals.set(name, now.saturating_add(overhead));
                }
            };
            raise(&mut self.requests, Amounts::request);
            raise(&mut self.limits, Amounts::limit);
        }
    }

    pub fn name(&self) -> &str {
        &self.workload.meta.name
    }

    pub fn namespace(&self) -> &str {
        &self.workload.meta.namespace
    }

    pub fn spec(&self) -> &PodSpec {
        self.workload.pod_spec()
    }

    pub fn labels(&self) -> &Labels {
        &self.workload.meta.labels
    }

    /// Returns whether the Pod is never meant to move: it is a DaemonSet's Pod, a static Pod, or a vendor's Pod for
    /// this node.
    pub fn belongs_to_its_node(&self) -> bool {
        self.workload.is_mirror_pod()
            || self.workload.known_owner() == Some(ObjectKind::DaemonSet)
            || vendors::belongs_to_its_node(&self.workload)
    }

    /// Returns the ordinal of a StatefulSet's Pod.
    pub fn ordinal(&self) -> Option<u64> {
        self.name().rsplit('-').next()?.parse().ok()
    }

    /// Returns whether the Pod's node selector and required node affinity allow the node.
    pub fn selects(&self, node: &Node) -> bool {
        self.spec().selects(&node.metadata)
    }

    pub fn priority_class(&self) -> &str {
        &self.priority_class
    }

    pub fn node(&self) -> &str {
        &self.workload.pod_spec().node_name
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.workload.meta.creation_timestamp.parse().ok()
    }

    /// Such a Pod may be the replacement for one of that node's Pods.
    pub fn was_made_since_the_death_of(&self, node: &Node) -> bool {
        node.down_since().zip(self.created()).is_some_and(|(down, created)| down <= created)
    }

    pub fn is_terminating(&self) -> bool {
        self.workload.meta.is_terminating()
    }

    /// Returns whether the Pod is Ready and is not being deleted. On a dead node this stays true until the node is
    /// marked.
    pub fn is_serving(&self) -> bool {
        self.ready && !self.is_terminating()
    }

    /// Returns whether the Pod stays when its node is released.
    pub fn outlasts_release(&self) -> bool {
        !self.is_terminating() && self.workload.pod_spec().tolerates_a_release()
    }
}

fn has_failed(container: &ContainerStatusJson) -> bool {
    let is_on_its_way =
        matches!(&*container.state.waiting.reason, "" | "ContainerCreating" | "PodInitializing");
    container.restart_count > 0 || !is_on_its_way
}

fn unmodelled_feature(workload: &Workload, spec: &PodSchedulingSpecJson) -> Option<&'static str> {
    if !matches!(&*spec.scheduler_name, "" | "default-scheduler") {
        Some("another scheduler")
    } else if spec.scheduling_group.0 || spec.workload_ref.0 {
        Some("a scheduling group")
    } else if !workload.pod_spec().resource_claims.is_empty() {
        Some("a resource claim")
    } else if spec.volumes.iter().any(|volume| volume.ephemeral.0) {
        Some("an ephemeral claim, to be provisioned anew")
    } else {
        None
    }
}
