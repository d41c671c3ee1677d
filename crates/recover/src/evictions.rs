//! Decides which Pods of a released node outlive can delete at once. Kubernetes' Pod garbage collector would delete
//! the same Pods, but it runs only every 20 s.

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
    /// The Pod is Terminating, and waits only for its kubelet to confirm that it has stopped.
    Evicted,
    AboutToBeEvicted,
    /// The Pod stays, or has ended already.
    NothingToDo,
}

/// Says whether outlive may delete the node's evicted Pods. The Pod garbage collector follows the same rule. The
/// kubelet of a Ready node deletes its Pods itself.
pub fn may_delete_evicted_pods(node: &Node) -> bool {
    node.is_released() && !node.is_ready()
}

impl NodePod {
    /// A Pod that was already Terminating is covered too, because the taint also gives that Pod the condition.
    pub fn eviction_progress(&self, node: &Node) -> EvictionProgress {
        if matches!(self.status.phase.as_str(), "Succeeded" | "Failed") {
            return EvictionProgress::NothingToDo;
        }
        let says_evicted_by_a_taint = |condition: &NodePodCondition| {
            condition.r#type == "DisruptionTarget"
                && condition.status == "True"
                && condition.reason == "DeletionByTaintManager"
        };
        if self.metadata.is_terminating() && self.status.conditions.iter().any(says_evicted_by_a_taint) {
            return EvictionProgress::Evicted;
        }
        let taint = node.taint(OUT_OF_SERVICE, "NoExecute");
        if taint.is_some_and(|taint| taint.keeps_off(&self.spec.tolerations)) {
            return EvictionProgress::AboutToBeEvicted;
        }
        EvictionProgress::NothingToDo
    }

    /// Returns the status patch that lets a Job count the Pod as failed. Until then the Job's finalizer keeps the Pod.
    pub fn mark_failed(&self) -> Value {
        json!({"metadata": {"uid": self.metadata.uid}, "status": {"phase": "Failed"}})
    }
}
