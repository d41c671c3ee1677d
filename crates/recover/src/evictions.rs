//! Which Pods of a released node can be removed now, as Kubernetes' Pod collector would within 20 s.

use outlive_model::object::meta::Meta;
use outlive_model::object::node::{Node, OUT_OF_SERVICE};
use outlive_model::object::pod::Toleration;
use outlive_model::object::{List, fields};
use serde_json::{Value, json};

fields! {
    pub struct NodePod {
        pub metadata: Meta,
        pub spec: NodePodSpec,
        pub status: NodePodStatus,
    }

    pub struct NodePodSpec {
        pub tolerations: List<Toleration>,
    }

    pub struct NodePodStatus {
        pub phase: String,
        pub conditions: List<NodePodCondition>,
    }

    pub struct NodePodCondition {
        pub r#type: String,
        pub status: String,
        pub reason: String,
    }
}

#[derive(Debug, PartialEq)]
pub enum EvictionProgress {
    /// The Pod is Terminating, and only its kubelet's word is missing.
    Evicted,
    AboutToBeEvicted,
    /// The Pod stays, or has ended already.
    NothingToDo,
}

/// The Pod collector has the same rule. A Ready node's kubelet removes its Pods itself.
pub fn may_be_finished(node: &Node) -> bool {
    node.is_released() && !node.is_ready()
}

impl NodePod {
    /// The taint also evicts a Pod that was Terminating before it, and so gives it the condition.
    pub fn eviction_progress(&self, node: &Node) -> EvictionProgress {
        if matches!(self.status.phase.as_str(), "Succeeded" | "Failed") {
            return EvictionProgress::NothingToDo;
        }
        let is_by_a_taint = |each: &NodePodCondition| {
            each.r#type == "DisruptionTarget"
                && each.status == "True"
                && each.reason == "DeletionByTaintManager"
        };
        if self.metadata.is_terminating() && self.status.conditions.iter().any(is_by_a_taint) {
            return EvictionProgress::Evicted;
        }
        match node.taint(OUT_OF_SERVICE, "NoExecute") {
            Some(taint) if taint.keeps_off(&self.spec.tolerations) => EvictionProgress::AboutToBeEvicted,
            _ => EvictionProgress::NothingToDo,
        }
    }

    /// The patch of its status that lets a Job count it. Until then the Job's finalizer keeps the Pod.
    pub fn mark_failed(&self) -> Value {
        json!({"metadata": {"uid": self.metadata.uid}, "status": {"phase": "Failed"}})
    }
}
