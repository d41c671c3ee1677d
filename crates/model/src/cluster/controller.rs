//! Cuts a live controller down to the fields that decide what happens to its Pods.

use super::pod::template::Template;
use crate::ObjectKind;
use crate::object::meta::{Labels, NEEDS_ANNOTATION};
use crate::object::{List, Present, fields};
use crate::on_node_loss::OnNodeLoss;
use crate::workload::{JobSettings, RolloutStrategy, Workload};

#[derive(Debug, Clone, PartialEq)]
pub struct Controller {
    pub kind: ObjectKind,
    /// This is the controller's own controller, such as a ReplicaSet's Deployment.
    pub parent: Option<(ObjectKind, String)>,
    pub replicas: i64,
    pub recreates: bool,
    /// This is the template's `nodeName`.
    pub node_name: String,
    pub has_scheduling_gates: bool,
    pub job: JobSettings,
    /// The controller is a StatefulSet that makes no Pod while a Pod with a lower ordinal is not Ready.
    pub is_ordered: bool,
    /// This is the value of the annotation `outlive.dev/needs`.
    pub needs: Box<str>,
    /// This is the choice on the template, or else on the controller.
    pub on_node_loss: Option<OnNodeLoss>,
    /// These are the template's labels. They are empty if the controller has a parent.
    pub pod_labels: Labels,
    /// This is kept only for a controller whose template can change under its Pods.
    pub template: Option<Box<Template>>,
    /// This is the message of the condition `ReplicaFailure`, while the controller cannot create Pods.
    pub creation_failure: Option<Box<str>>,
    /// This warns that the annotation `outlive.dev/on-node-loss` has an unknown value.
    pub on_node_loss_mistake: Option<String>,
}

fields! {
    /// The fields of a controller that no rule reads.
    pub struct ControllerExtrasJson {
        pub spec: ControllerExtraSpecJson,
        pub status: ControllerStatusJson,
    }

    pub struct ControllerExtraSpecJson {
        pub parallelism: Option<i64>,
        pub pod_management_policy: String,
        pub template: GatedTemplateJson,
    }

    pub struct GatedTemplateJson {
        pub spec: SchedulingGatesJson,
    }

    pub struct SchedulingGatesJson {
        pub scheduling_gates: List<Present>,
    }

    pub struct ControllerStatusJson {
        pub completion_time: Present,
        pub conditions: List<ControllerConditionJson>,
    }

    pub struct ControllerConditionJson {
        pub r#type: String,
        pub status: String,
        pub reason: String,
        pub message: String,
    }
}

impl Controller {
    /// `json` is the object that `workload` was read from.
    pub fn new(workload: &Workload, json: &str) -> serde_json::Result<Controller> {
        let ControllerExtrasJson { spec, status } = serde_json::from_str(json)?;
        let parent = workload.known_owner().zip(workload.meta.controller());
        // A Job that has failed still lacks its Pods. A Job that has succeeded wants none.
        let has_succeeded = status.completion_time.0;
        let creation_failure = status.conditions.iter().find(|each| {
            each.r#type == "ReplicaFailure" && each.status == "True" && each.reason != "FailedDelete"
        });
        Ok(Controller {
            on_node_loss_mistake: OnNodeLoss::mistake_of_workload(workload),
            template: Template::read(workload, json)?.map(Box::new),
            creation_failure: creation_failure.map(|condition| condition.message.as_str().into()),
            kind: workload.kind,
            parent: parent.map(|(kind, owner)| (kind, owner.name.clone())),
            replicas: if has_succeeded { 0 } else { spec.parallelism.unwrap_or(workload.replicas) },
            recreates: workload.strategy == RolloutStrategy::Recreate,
            node_name: workload.pod_spec().node_name.clone(),
            has_scheduling_gates: !spec.template.spec.scheduling_gates.is_empty(),
            job: workload.job,
            is_ordered: workload.kind == ObjectKind::StatefulSet && spec.pod_management_policy != "Parallel",
            needs: workload.meta.annotations.get(NEEDS_ANNOTATION).unwrap_or_default().into(),
            on_node_loss: OnNodeLoss::of_workload(workload),
            pod_labels: if parent.is_none() { workload.pod_labels().clone() } else { Labels::default() },
        })
    }

    /// Returns whether the controller can make a replacement while the evicted Pod still exists.
    pub fn is_replicated(&self) -> bool {
        self.kind.replaces_at_once() || self.kind == ObjectKind::Job
    }
}
