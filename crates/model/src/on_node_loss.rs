//! Reads the annotation with which an owner chooses what a node's loss may do to a workload.

use std::collections::BTreeSet;

use crate::cluster::{Cluster, Pod};
use crate::facts::Facts;
use crate::object::meta::Meta;
use crate::text::quoted;
use crate::workload::Workload;

/// This annotation goes on a workload, its template, a Pod or a Namespace. The nearest one wins.
pub const ON_NODE_LOSS_ANNOTATION: &str = "outlive.dev/on-node-loss";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnNodeLoss {
    /// Nothing on its node matters to the workload, and a second copy does no harm.
    Move,
    /// The workload may be down or lost with its node.
    Accept,
}

impl OnNodeLoss {
    /// Returns the choice in this object's own annotation. Any other value counts as none.
    pub fn of(meta: &Meta) -> Option<OnNodeLoss> {
        match meta.annotations.get(ON_NODE_LOSS_ANNOTATION)? {
            "move" => Some(OnNodeLoss::Move),
            "accept" => Some(OnNodeLoss::Accept),
            _ => None,
        }
    }

    /// Returns the choice on the workload's template, or else on the workload.
    pub fn of_workload(workload: &Workload) -> Option<OnNodeLoss> {
        OnNodeLoss::of(&workload.template.metadata).or_else(|| OnNodeLoss::of(&workload.meta))
    }

    /// Returns a warning if this object's own annotation has any other value.
    pub fn mistake(meta: &Meta) -> Option<String> {
        let value = meta.annotations.get(ON_NODE_LOSS_ANNOTATION)?;
        if OnNodeLoss::of(meta).is_some() {
            return None;
        }
        Some(format!(
            "{ON_NODE_LOSS_ANNOTATION} has the unknown value {}, which outlive ignores; use \"move\" or \"accept\"",
            quoted(value)
        ))
    }

    pub fn mistake_of_workload(workload: &Workload) -> Option<String> {
        OnNodeLoss::mistake(&workload.template.metadata).or_else(|| OnNodeLoss::mistake(&workload.meta))
    }
}

impl Facts {
    /// `workload` is a template, or a Pod whose workload is not known.
    pub fn on_node_loss(&self, workload: &Workload) -> Option<OnNodeLoss> {
        self.nearest_choice(workload, None)
    }

    /// `of_its_workload` is the choice on the topmost of the Pod's controllers. A ReplicaSet's own annotation does not
    /// count under a Deployment, because the ReplicaSet keeps its copy after the Deployment has lost the annotation.
    pub fn nearest_choice(&self, pod: &Workload, of_its_workload: Option<OnNodeLoss>) -> Option<OnNodeLoss> {
        OnNodeLoss::of_workload(pod)
            .or(of_its_workload)
            .or_else(|| self.namespace_choices.get("", &pod.meta.namespace).copied())
    }

    /// The Pod's workload was not read, and may overrule its Namespace. So only the Pod itself can say `move`.
    pub fn choice_under_an_unread_workload(&self, pod: &Workload) -> Option<OnNodeLoss> {
        OnNodeLoss::of_workload(pod).or(self.on_node_loss(pod).filter(|&choice| choice != OnNodeLoss::Move))
    }

    /// Returns a warning for each Namespace whose annotation has an unknown value.
    pub fn on_node_loss_warnings(&self) -> Vec<String> {
        self.namespace_mistakes.within("").filter_map(|(name, _)| self.on_node_loss_warning(name)).collect()
    }

    pub fn on_node_loss_warning(&self, namespace: &str) -> Option<String> {
        Some(format!("namespace {namespace}: {}", self.namespace_mistakes.get("", namespace)?))
    }
}

impl Cluster {
    /// An operator's own object is never read, so the Namespace chooses for the Pods that an operator makes.
    pub fn on_node_loss(&self, pod: &Pod) -> Option<OnNodeLoss> {
        if pod.workload.known_owner().is_none() {
            return self.facts().on_node_loss(&pod.workload);
        }
        let topmost = self.controller(pod).filter(|controller| controller.parent.is_none());
        match topmost.or_else(|| self.parent(pod)) {
            Some(workload) => self.facts().nearest_choice(&pod.workload, workload.on_node_loss),
            None => self.facts().choice_under_an_unread_workload(&pod.workload),
        }
    }

    /// Returns a warning for each Namespace and each workload whose annotation has an unknown value.
    pub fn on_node_loss_warnings(&self) -> Vec<String> {
        let mut warnings = BTreeSet::from_iter(self.facts().on_node_loss_warnings());
        for (namespace, name, controller) in self.root_controllers() {
            if let Some(mistake) = &controller.on_node_loss_mistake {
                warnings.insert(format!("{}/{name} in {namespace}: {mistake}", controller.kind));
            }
        }
        for pod in self.all_pods() {
            if let Some(mistake) = OnNodeLoss::mistake(&pod.workload.meta) {
                let (kind, name) = self.root_owner(pod);
                warnings.insert(format!("{kind}/{name} in {}: {mistake}", pod.namespace()));
            }
        }
        warnings.into_iter().collect()
    }
}
