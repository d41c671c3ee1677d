//! Holds what the webhook knows about the cluster without calling the API server. The Pods are kept apart, in
//! [`crate::capacity::CapacityView`].

use outlive_model::ObjectKind;
use outlive_model::facts::{Facts, Table};
use outlive_model::object::meta::Meta;
use outlive_model::object::node::Node;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::Workload;

use super::mode::{NamespaceMode, OptIn};
use crate::policy::Policies;
use crate::rewrite::stored::REWRITER;

#[derive(Default)]
pub struct CachedCluster {
    pub facts: Facts,
    pub namespaces: Table<OptIn>,
    pub policies: Policies,
    pub nodes: Table<CachedNode>,
    pub deployments: Table<Box<Workload>>,
    pub stateful_sets: Table<Box<Workload>>,
}

/// This is what the webhook keeps of a Namespace that has opted in.
#[derive(Clone)]
pub struct CachedNamespace {
    pub opt_in: OptIn,
    choice: Option<OnNodeLoss>,
    mistake: Option<String>,
}

impl CachedNamespace {
    pub fn of(meta: &Meta, default_mode: Option<NamespaceMode>) -> Option<CachedNamespace> {
        Some(CachedNamespace {
            opt_in: OptIn::of_namespace(meta, default_mode)?,
            choice: OnNodeLoss::of(meta),
            mistake: OnNodeLoss::mistake(meta),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum CachedNode {
    /// The node is not Ready, and has not been released.
    Dead,
    /// The node accepts a Pod that has no tolerations.
    Schedulable,
    Other,
}

impl CachedNode {
    pub fn of(node: &Node) -> CachedNode {
        if !node.is_ready() && !node.is_released() {
            CachedNode::Dead
        } else if node.accepts_pod_with(&[]) {
            CachedNode::Schedulable
        } else {
            CachedNode::Other
        }
    }
}

impl CachedCluster {
    pub fn replace_namespaces(&mut self, all: &Table<Meta>, default_mode: Option<NamespaceMode>) {
        self.namespaces = Table::default();
        self.facts.namespace_choices = Table::default();
        self.facts.namespace_mistakes = Table::default();
        for (name, namespace) in all.within("") {
            self.follow_namespace(name, Some(namespace), default_mode);
        }
    }

    /// Keeps the choice even of a Namespace that has not opted in, because its Pods count for the room to fail over.
    pub fn follow_namespace(&mut self, name: &str, meta: Option<&Meta>, default_mode: Option<NamespaceMode>) {
        self.set_namespace(name, meta.and_then(|meta| CachedNamespace::of(meta, default_mode)).as_ref());
        self.facts.namespace_choices.set("", name, meta.and_then(OnNodeLoss::of));
    }

    pub fn set_namespace(&mut self, name: &str, namespace: Option<&CachedNamespace>) {
        self.namespaces.set("", name, namespace.map(|namespace| namespace.opt_in.clone()));
        self.set_choice(name, namespace);
    }

    /// Keeps the choice of a Namespace that a lookup has found before the watch did. The Namespace itself stays out of
    /// the cache, so each request reads it again until the watch brings it.
    pub fn remember_choice(&mut self, name: &str, namespace: &CachedNamespace) {
        if self.namespaces.get("", name).is_none() {
            self.set_choice(name, Some(namespace));
        }
    }

    fn set_choice(&mut self, name: &str, namespace: Option<&CachedNamespace>) {
        self.facts.namespace_choices.set("", name, namespace.and_then(|namespace| namespace.choice));
        self.facts.namespace_mistakes.set(
            "",
            name,
            namespace.and_then(|namespace| namespace.mistake.clone()),
        );
    }

    pub fn source_workload_of(&self, pod: &Workload) -> Option<&Workload> {
        let (table, name) = match pod.source_workload()? {
            (ObjectKind::Deployment, name) => (&self.deployments, name),
            (ObjectKind::StatefulSet, name) => (&self.stateful_sets, name),
            _ => return None,
        };
        table.get(&pod.meta.namespace, name).map(Box::as_ref)
    }

    pub fn has_dead_nodes(&self) -> bool {
        self.nodes.within("").any(|(_, state)| *state == CachedNode::Dead)
    }

    pub fn is_dead(&self, node: &str) -> bool {
        self.nodes.get("", node) == Some(&CachedNode::Dead)
    }

    pub fn schedulable_nodes(&self) -> usize {
        self.nodes.within("").filter(|(_, state)| **state == CachedNode::Schedulable).count()
    }

    pub fn has_rewriter(&self, home: &str) -> bool {
        self.deployments.get(home, REWRITER).is_some()
    }

    pub fn users_of<'a>(&'a self, namespace: &str, claim: &'a str) -> impl Iterator<Item = &'a Workload> {
        let all = self.deployments.within(namespace).chain(self.stateful_sets.within(namespace));
        all.map(|(_, workload)| workload.as_ref()).filter(move |workload| workload.mounts_claim(claim))
    }

    /// Returns what is wrong with a namespace's labels, or with the policy that they name.
    pub fn complaints(&self, opt_in: &OptIn) -> Vec<String> {
        let mut complaints = Vec::from_iter(opt_in.complaint());
        complaints.extend(self.policies.complaints(opt_in.policy.as_deref()));
        complaints
    }
}
