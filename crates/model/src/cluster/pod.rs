//! Reads a live Pod: the workload that the rules see, and the fields that only the scheduler needs.

use jiff::Timestamp;

use super::image::Image;
use crate::object::meta::Labels;
use crate::object::node::{Node, StatusCondition};
use crate::object::pod::PodSpec;
use crate::object::quantity::{ONE, Quantities};
use crate::object::{List, Present, fields};
use crate::workload::Workload;
use crate::{ObjectKind, vendors};

fields! {
    pub struct PodSchedulingJson {
        pub spec: PodSchedulingSpecJson,
        pub status: PodRunStatusJson,
    }

    pub struct PodSchedulingSpecJson {
        pub containers: List<ContainerSchedulingJson>,
        pub init_containers: List<ContainerSchedulingJson>,
        pub resources: ResourceAmountsJson,
        pub overhead: Quantities,
        pub priority: i64,
        pub preemption_policy: String,
        pub scheduler_name: String,
        pub volumes: List<EphemeralVolumeJson>,
    }

    pub struct ContainerSchedulingJson {
        pub image: String,
        pub image_pull_policy: String,
        pub resources: ResourceAmountsJson,
        pub restart_policy: String,
    }

    pub struct ResourceAmountsJson {
        pub requests: Quantities,
        pub limits: Quantities,
    }

    pub struct EphemeralVolumeJson {
        pub ephemeral: Present,
    }

    pub struct PodRunStatusJson {
        pub conditions: List<StatusCondition>,
        pub start_time: Present,
        pub container_statuses: List<ContainerStatusJson>,
        pub init_container_statuses: List<ContainerStatusJson>,
    }

    pub struct ContainerStatusJson {
        pub restart_count: i64,
        pub state: ContainerStateJson,
    }

    pub struct ContainerStateJson {
        pub waiting: ContainerWaitingJson,
    }

    pub struct ContainerWaitingJson {
        pub reason: String,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pod {
    pub workload: Workload,
    /// The requests include one unit of `pods`, so that they compare with a node's allocatable resources.
    pub requests: Quantities,
    pub limits: Quantities,
    pub images: Box<[Image]>,
    pub priority: i64,
    pub preempts: bool,
    pub ready: bool,
    pub ready_since: Option<Timestamp>,
    /// A kubelet has accepted the Pod.
    pub started: bool,
    /// A container has crashed, or cannot be created.
    pub has_failed_to_start: bool,
    /// The scheduler has tried, and found no node.
    pub unschedulable: bool,
    /// This names a feature that the Pod uses and the forecast does not model.
    pub unmodelled: Option<&'static str>,
}

impl Pod {
    pub fn from_json(json: &str) -> serde_json::Result<Pod> {
        let workload = Workload::from_json(ObjectKind::Pod, json)?;
        let PodSchedulingJson { spec, status } = serde_json::from_str(json)?;
        let unmodelled = unmodelled_feature(&workload, &spec);
        let mut requests = effective_resources(&spec, |resources| &resources.requests);
        requests.set("pods", ONE);
        let ready = status.conditions.iter().find(|each| each.r#type == "Ready" && each.status == "True");
        Ok(Pod {
            requests,
            limits: effective_resources(&spec, |resources| &resources.limits),
            images: (spec.containers.iter().chain(&*spec.init_containers))
                .map(|container| Image::new(&container.image, &container.image_pull_policy))
                .collect(),
            priority: spec.priority,
            preempts: spec.preemption_policy != "Never",
            ready: ready.is_some(),
            ready_since: ready.and_then(|ready| ready.last_transition_time),
            started: status.start_time.0,
            has_failed_to_start: status
                .container_statuses
                .iter()
                .chain(&*status.init_container_statuses)
                .any(has_failed),
            unschedulable: status
                .conditions
                .iter()
                .any(|each| each.r#type == "PodScheduled" && each.status == "False"),
            unmodelled,
            workload,
        })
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
        let spec = self.spec();
        node.metadata.labels.has_all(&spec.node_selector)
            && spec.affinity.node_affinity.required.as_ref().is_none_or(|nodes| nodes.matches(&node.metadata))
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
    } else if !workload.pod_spec().resource_claims.is_empty() {
        Some("a resource claim")
    } else if spec.volumes.iter().any(|volume| volume.ephemeral.0) {
        Some("an ephemeral claim, to be provisioned anew")
    } else {
        None
    }
}

/// Adds up the containers and sidecars. If an init container and the sidecars before it need more, that amount counts.
fn effective_resources(
    spec: &PodSchedulingSpecJson,
    part: fn(&ResourceAmountsJson) -> &Quantities,
) -> Quantities {
    let mut running = Quantities::default();
    let mut peak = Quantities::default();
    for init in spec.init_containers.iter() {
        let mut starting = running.clone();
        starting.merge(part(&init.resources), i64::saturating_add);
        peak.merge(&starting, i64::max);
        if init.restart_policy == "Always" {
            running = starting;
        }
    }
    for container in spec.containers.iter() {
        running.merge(part(&container.resources), i64::saturating_add);
    }
    running.merge(&peak, i64::max);
    running.merge(part(&spec.resources), |_, for_the_pod| for_the_pod);
    running.merge(&spec.overhead, i64::saturating_add);
    running
}
