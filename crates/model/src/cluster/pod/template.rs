//! Decides how a replacement differs from its Pod when the controller's template has changed.
//!
//! A Deployment's ReplicaSet and a Job never change their template. A StatefulSet, a ReplicationController and a
//! ReplicaSet that a person wrote can.

use super::Pod;
use super::json::PodSchedulingJson;
use crate::ObjectKind;
use crate::object::fields;
use crate::object::pod::PodSpec;
use crate::workload::Workload;

const REVISION_LABEL: &str = "controller-revision-hash";

fields! {
    pub struct TemplateOwnerJson {
        pub spec: TemplateOwnerSpecJson,
        pub status: RevisionJson,
    }

    pub struct TemplateOwnerSpecJson {
        pub template: PodSchedulingJson,
        pub update_strategy: UpdateStrategyJson,
        pub ordinals: OrdinalsJson,
    }

    pub struct UpdateStrategyJson {
        pub rolling_update: PartitionJson,
    }

    pub struct PartitionJson {
        pub partition: u64,
    }

    pub struct OrdinalsJson {
        pub start: u64,
    }

    pub struct RevisionJson {
        pub update_revision: String,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Template {
    /// This is the Pod that the template asks for, before admission changes it.
    pod: Pod,
    /// This is empty unless a StatefulSet reports it.
    revision: String,
    /// A StatefulSet makes the Pods below this ordinal from their old template.
    first_updated_ordinal: u64,
}

impl Pod {
    /// Returns the Pod that a controller's template asks for. `json` is the object that `workload` was read from.
    pub fn of_template(workload: &Workload, json: &str) -> serde_json::Result<Pod> {
        let TemplateOwnerJson { spec, .. } = serde_json::from_str(json)?;
        Ok(Pod::asked_for_by(workload, &spec.template))
    }

    fn asked_for_by(workload: &Workload, template: &PodSchedulingJson) -> Pod {
        let mut pod = Pod::new(workload.clone(), template);
        // The API server gives a Pod the requests that its limits imply, but it does not give them to a template.
        pod.add_up_containers(&[]);
        pod
    }
}

impl Template {
    /// Returns `None` for a controller whose template cannot change under its Pods.
    pub fn read(workload: &Workload, json: &str) -> serde_json::Result<Option<Template>> {
        let can_change = match workload.kind {
            ObjectKind::ReplicaSet => workload.meta.controller().is_none(),
            kind => matches!(kind, ObjectKind::StatefulSet | ObjectKind::ReplicationController),
        };
        if !can_change || !workload.has_template {
            return Ok(None);
        }
        let TemplateOwnerJson { spec, status } = serde_json::from_str(json)?;
        Ok(Some(Template {
            pod: Pod::asked_for_by(workload, &spec.template),
            revision: status.update_revision,
            first_updated_ordinal: spec
                .ordinals
                .start
                .saturating_add(spec.update_strategy.rolling_update.partition),
        }))
    }

    /// Returns the Pod's replacement, if the template asks for other nodes, more resources or other permissions.
    pub fn replacement_of(&self, old: &Pod) -> Option<Pod> {
        let revision = old.labels().get(REVISION_LABEL);
        if self.is_held_back(old) || revision == Some(&self.revision) {
            return None;
        }
        let mut new = old.clone();
        // Admission adds to a Pod. So without revisions to compare, only what the template has and the Pod lacks counts.
        add_requirements(&mut new.workload.template.spec, self.pod.spec());
        new.requests.merge(&self.pod.requests, i64::max);
        new.limits.merge(&self.pod.limits, i64::max);
        if revision.is_some() && !self.revision.is_empty() {
            self.replace_requirements(&mut new);
        }
        if new == *old { None } else { Some(new) }
    }

    /// Returns whether the replacement of `old` has the revision that `other` has.
    pub fn replaces_with_the_like_of(&self, old: &Pod, other: &Pod) -> bool {
        let keeps_its_revision = self.is_held_back(old) || self.revision.is_empty();
        let next = if keeps_its_revision { old.labels().get(REVISION_LABEL) } else { Some(&*self.revision) };
        other.labels().get(REVISION_LABEL) == next
    }

    fn is_held_back(&self, pod: &Pod) -> bool {
        pod.ordinal().is_some_and(|ordinal| ordinal < self.first_updated_ordinal)
    }

    /// Drops what only the old template had.
    fn replace_requirements(&self, new: &mut Pod) {
        let (spec, wanted) = (&mut new.workload.template.spec, self.pod.spec());
        spec.node_selector = wanted.node_selector.clone();
        // Admission may have added a preference for separate nodes, which the replacement gets too.
        let preferred = std::mem::take(&mut spec.affinity.pod_anti_affinity.preferred);
        spec.affinity = wanted.affinity.clone();
        if spec.affinity.pod_anti_affinity == Default::default() {
            spec.affinity.pod_anti_affinity.preferred = preferred;
        }
        spec.topology_spread_constraints = wanted.topology_spread_constraints.clone();
        let by_admission = spec.tolerations.iter().filter(|each| each.key.starts_with("node.kubernetes.io/"));
        spec.tolerations = wanted.tolerations.iter().chain(by_admission).cloned().collect();
        new.violations = self.pod.violations;
        new.containers = self.pod.containers.clone();
        new.requests = self.pod.requests.clone();
        new.limits = self.pod.limits.clone();
    }
}

fn add_requirements(spec: &mut PodSpec, wanted: &PodSpec) {
    let kept = spec.node_selector.iter().filter(|(key, _)| !wanted.node_selector.has(key));
    spec.node_selector = kept.chain(wanted.node_selector.iter()).collect();
    if wanted.affinity.node_affinity.required.is_some() {
        spec.affinity.node_affinity = wanted.affinity.node_affinity.clone();
    }
    if wanted.affinity.pod_affinity.required.len() > spec.affinity.pod_affinity.required.len() {
        spec.affinity.pod_affinity = wanted.affinity.pod_affinity.clone();
    }
    if wanted.affinity.pod_anti_affinity.required.len() > spec.affinity.pod_anti_affinity.required.len() {
        spec.affinity.pod_anti_affinity = wanted.affinity.pod_anti_affinity.clone();
    }
    if wanted.topology_spread_constraints.len() > spec.topology_spread_constraints.len() {
        spec.topology_spread_constraints = wanted.topology_spread_constraints.clone();
    }
}
