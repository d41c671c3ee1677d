//! Gives all kinds that hold a Pod template one common type.

mod read;

use crate::ObjectKind;
use crate::object::meta::{IGNORE_ANNOTATION, Labels, Meta};
use crate::object::pod::{PodSpec, PodTemplate};
use crate::object::storage::ClaimJson;
use crate::object::{List, group_of};

#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    pub kind: ObjectKind,
    pub meta: Meta,
    pub replicas: i64,
    pub strategy: RolloutStrategy,
    pub job: JobSettings,
    /// The workload is a Pod or a Job that has ended, and has nothing more to lose.
    pub finished: bool,
    /// This is false for a Rollout that borrows a Deployment's template, and for a partial object.
    pub has_template: bool,
    /// For a Pod, this holds the Pod's own spec, and `meta` holds its metadata.
    pub template: PodTemplate,
    pub claim_templates: List<ClaimJson>,
    /// These JSON pointers lead to the fields whose value is an unexpanded variable.
    pub unknown_fields: List<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RolloutStrategy {
    /// The kind has no rollouts of this sort.
    None,
    Recreate,
    Rolling {
        /// No old Pod stops until a new one is ready.
        new_before_old: bool,
    },
}

/// What a Job, or a CronJob's template, says about failure.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct JobSettings {
    pub backoff_limit: Option<i32>,
    pub backoff_limit_per_index: Option<i32>,
    pub has_deadline: bool,
    pub has_failure_policy: bool,
    /// The Job has `podReplacementPolicy: Failed`.
    pub replaces_only_failed_pods: bool,
    /// This many of the Job's Pods have failed so far.
    pub failed: i32,
    /// The CronJob has `concurrencyPolicy: Forbid`.
    pub forbids_overlap: bool,
}

impl Workload {
    pub fn pod_spec(&self) -> &PodSpec {
        &self.template.spec
    }

    pub fn pod_labels(&self) -> &Labels {
        if self.kind == ObjectKind::Pod { &self.meta.labels } else { &self.template.metadata.labels }
    }

    /// Returns a JSON pointer to a field of the Pod spec.
    pub fn pod_field(&self, path: impl std::fmt::Display) -> String {
        format!("{}/{path}", self.kind.pod_spec())
    }

    pub fn mounts_claim(&self, claim: &str) -> bool {
        self.pod_spec().claim_names().any(|name| name == claim)
    }

    pub fn is_mirror_pod(&self) -> bool {
        self.kind == ObjectKind::Pod && self.meta.annotations.has("kubernetes.io/config.mirror")
    }

    pub fn is_ownerless_pod(&self) -> bool {
        self.kind == ObjectKind::Pod && self.meta.controller().is_none() && !self.is_mirror_pod()
    }

    /// Returns whether the workload is a controller whose Pods may run on any live node.
    pub fn should_move(&self) -> bool {
        !matches!(self.kind, ObjectKind::Pod | ObjectKind::DaemonSet)
    }

    /// Returns the kind of the workload's controller, if outlive knows that kind. Findings then belong to the
    /// controller.
    pub fn known_owner(&self) -> Option<ObjectKind> {
        let owner = self.meta.controller()?;
        ObjectKind::of_workload(group_of(&owner.api_version), &owner.kind)
            .filter(|&kind| kind != ObjectKind::Pod)
    }

    /// Returns whether findings are reported on this object itself.
    pub fn is_reported(&self) -> bool {
        self.known_owner().is_none() && !self.finished && !self.is_mirror_pod()
    }

    /// Returns the kind that the workload's Pods name as their controller.
    pub fn pod_owner_kind(&self) -> Option<&str> {
        match self.kind {
            ObjectKind::Pod => self.meta.controller().map(|owner| owner.kind.as_str()),
            kind => Some(kind.pod_owner().name()),
        }
    }

    /// Returns the workload that a person wrote for this Pod. A ReplicaSet's name is its Deployment's name and a hash.
    pub fn source_workload(&self) -> Option<(ObjectKind, &str)> {
        let kind = self.known_owner()?;
        let name = self.meta.controller()?.name.as_str();
        if kind == ObjectKind::ReplicaSet
            && let Some(hash) = self.meta.labels.get("pod-template-hash")
            && let Some(deployment) = name.strip_suffix(hash).and_then(|stem| stem.strip_suffix('-'))
        {
            return Some((ObjectKind::Deployment, deployment));
        }
        Some((kind, name))
    }

    /// Returns the rule IDs that `outlive.dev/ignore` lists on the workload or its template.
    pub fn ignored_rules(&self) -> impl Iterator<Item = &str> {
        [&self.meta, &self.template.metadata]
            .into_iter()
            .filter_map(|meta| meta.annotations.get(IGNORE_ANNOTATION))
            .flat_map(|list| list.split([',', ' ', '\n']))
            .filter(|id| !id.is_empty())
    }
}
