//! A live controller, cut down to what decides the fate of its Pods.

use crate::ObjectKind;
use crate::object::meta::{Labels, NEEDS_ANNOTATION};
use crate::object::{List, Present, fields};
use crate::workload::{JobSettings, RolloutStrategy, Workload};

#[derive(Debug, Clone, PartialEq)]
pub struct Controller {
    pub kind: ObjectKind,
    /// Its own controller, as a ReplicaSet's Deployment is.
    pub parent: Option<(ObjectKind, String)>,
    pub replicas: i64,
    pub recreates: bool,
    /// The template's `nodeName`.
    pub node_name: String,
    pub has_scheduling_gates: bool,
    pub job: JobSettings,
    /// A StatefulSet that makes no Pod while one before it is not Ready.
    pub is_ordered: bool,
    /// Its annotation `outlive.dev/needs`.
    pub needs: Box<str>,
    /// Its template's. Empty where it has a parent.
    pub pod_labels: Labels,
}

fields! {
    /// What no rule reads.
    pub struct Extra {
        pub spec: Spec,
        pub status: Status,
    }

    pub struct Spec {
        pub parallelism: Option<i64>,
        pub pod_management_policy: String,
        pub template: Template,
    }

    pub struct Template {
        pub spec: Gates,
    }

    pub struct Gates {
        pub scheduling_gates: List<Present>,
    }

    pub struct Status {
        pub completion_time: Present,
    }
}

impl Controller {
    /// `json` is the object that `workload` was read from.
    pub fn new(workload: &Workload, json: &str) -> serde_json::Result<Controller> {
        let Extra { spec, status } = serde_json::from_str(json)?;
        let parent = workload.known_owner().zip(workload.meta.controller());
        // A Job that has failed still lacks its Pods; one that has succeeded does not.
        let has_succeeded = status.completion_time.0;
        Ok(Controller {
            kind: workload.kind,
            parent: parent.map(|(kind, owner)| (kind, owner.name.clone())),
            replicas: if has_succeeded { 0 } else { spec.parallelism.unwrap_or(workload.replicas) },
            recreates: workload.strategy == RolloutStrategy::Recreate,
            node_name: workload.pod_spec().node_name.clone(),
            has_scheduling_gates: !spec.template.spec.scheduling_gates.is_empty(),
            job: workload.job,
            is_ordered: workload.kind == ObjectKind::StatefulSet && spec.pod_management_policy != "Parallel",
            needs: workload.meta.annotations.get(NEEDS_ANNOTATION).unwrap_or_default().into(),
            pod_labels: if parent.is_none() { workload.pod_labels().clone() } else { Labels::default() },
        })
    }

    /// Whether an evicted Pod's replacement can come to be while that Pod still exists.
    pub fn is_replicated(&self) -> bool {
        self.kind.replaces_at_once() || self.kind == ObjectKind::Job
    }
}
