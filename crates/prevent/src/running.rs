//! Compares running Pods with their controllers for `scan`, to find untuned Pods and second copies.
//!
//! The caller adds workloads one at a time, each controller before its Pods, so that no Pod has to stay in memory.

use std::collections::{BTreeMap, HashMap, HashSet};

use outlive_model::ObjectKind;
use outlive_model::failover::FailoverObstacles;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::Workload;

use crate::engine::RuleEngine;
use crate::rewrite::{SELECTOR_LABEL, mark};

/// The parts are the namespace, the kind and the name.
type WorkloadKey = (String, ObjectKind, String);

/// Collects the running Pods that the webhook would tune if they were created now.
#[derive(Default)]
pub struct UntunedPods {
    sources: HashMap<WorkloadKey, Workload>,
    /// This holds the workload above each controller that has one, such as the Rollout of a ReplicaSet.
    parents: HashMap<WorkloadKey, (ObjectKind, String)>,
    /// This lists the Pods' names by their owner.
    pub found: BTreeMap<UntunedOwner, Vec<String>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct UntunedOwner {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl UntunedPods {
    pub fn add(&mut self, engine: RuleEngine, workload: Workload) {
        if workload.kind == ObjectKind::Pod {
            self.add_pod(engine, &workload);
            return;
        }
        let key = (workload.meta.namespace.clone(), workload.kind, workload.meta.name.clone());
        if let Some((kind, owner)) = workload.known_owner().zip(workload.meta.controller()) {
            self.parents.insert(key, (kind, owner.name.clone()));
        } else {
            self.sources.insert(key, workload);
        }
    }

    fn source_of(&self, pod: &Workload) -> Option<&Workload> {
        let (kind, name) = pod.source_workload()?;
        let key = (pod.meta.namespace.clone(), kind, name.to_owned());
        match self.parents.get(&key) {
            Some((kind, name)) => self.sources.get(&(key.0, *kind, name.clone())),
            None => self.sources.get(&key),
        }
    }

    fn add_pod(&mut self, engine: RuleEngine, pod: &Workload) {
        let Some(controller) = pod.meta.controller() else { return };
        if pod.pod_spec().node_name.is_empty() || pod.finished || pod.meta.is_terminating() {
            return;
        }
        let namespace = pod.meta.namespace.clone();
        let source = self.source_of(pod);
        let choice = if source.is_none() && pod.known_owner().is_some() {
            engine.facts.choice_under_an_unread_workload(pod)
        } else {
            engine.facts.nearest_choice(pod, source.and_then(OnNodeLoss::of_workload))
        };
        let template_node_name = source.map_or("", |source| &source.pod_spec().node_name);
        let obstacles = FailoverObstacles::of_running(pod, template_node_name, engine.facts).under(choice);
        if engine.tuning_with(pod, &obstacles, source).is_empty() {
            return;
        }
        let owner = match source {
            Some(source) => {
                UntunedOwner { namespace, kind: source.kind.name().into(), name: source.meta.name.clone() }
            }
            None => UntunedOwner { namespace, kind: controller.kind.clone(), name: controller.name.clone() },
        };
        self.found.entry(owner).or_default().push(pod.meta.name.clone());
    }
}

/// Collects the namespace and name of each Deployment that the rewriter or `fix` made from a Pod.
#[derive(Default)]
pub struct ConvertedDeployments(HashSet<(String, String)>);

impl ConvertedDeployments {
    pub fn add(&mut self, workload: &Workload) {
        let from_a_pod = workload.template.metadata.labels.has(SELECTOR_LABEL);
        if workload.kind == ObjectKind::Deployment && from_a_pod && !workload.meta.is_terminating() {
            self.0.insert((workload.meta.namespace.clone(), workload.meta.name.clone()));
        }
    }

    /// Returns whether this is a bare Pod that runs beside its own Deployment. The Deployment must be added first.
    pub fn has_second_copy(&self, pod: &Workload) -> bool {
        let meta = &pod.meta;
        if !pod.is_ownerless_pod() || pod.pod_spec().runs_once() || pod.finished || meta.is_terminating() {
            return false;
        }
        // A Pod that waits for the rewriter never starts, and may hold a change that would be lost with it.
        let waits = meta.labels.has(mark::NAME) && pod.pod_spec().node_name.is_empty();
        !waits && self.0.contains(&(meta.namespace.clone(), meta.name.clone()))
    }
}
