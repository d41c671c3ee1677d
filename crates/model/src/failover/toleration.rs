//! Decides from its tolerations how long a Pod stays on a lost node.

use serde_json::{Value, json};

use crate::object::node::{CORDON_TAINT, OUT_OF_SERVICE};
use crate::object::pod::{PodSpec, Toleration};

/// Go's durations overflow past this many seconds, and the Pod is then evicted at once.
const LONGEST_TOLERATION_SECONDS: i64 = i64::MAX / 1_000_000_000;

/// When a Pod is evicted, once its node has a taint.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Eviction {
    After {
        seconds: i64,
    },
    /// `entry` is the index of the toleration that has no `tolerationSeconds`.
    Never {
        entry: usize,
    },
}

impl Eviction {
    fn under(first_match: Option<(usize, &Toleration)>) -> Eviction {
        let Some((entry, toleration)) = first_match else { return Eviction::After { seconds: 0 } };
        match toleration.toleration_seconds {
            None => Eviction::Never { entry },
            Some(seconds @ 0..=LONGEST_TOLERATION_SECONDS) => Eviction::After { seconds },
            Some(_) => Eviction::After { seconds: 0 },
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NodeLossTaint {
    NotReady,
    Unreachable,
}

impl NodeLossTaint {
    /// The API server appends its default tolerations in this order.
    pub const BOTH: [NodeLossTaint; 2] = [NodeLossTaint::NotReady, NodeLossTaint::Unreachable];

    pub fn key(self) -> &'static str {
        match self {
            NodeLossTaint::NotReady => "node.kubernetes.io/not-ready",
            NodeLossTaint::Unreachable => "node.kubernetes.io/unreachable",
        }
    }

    pub fn short_name(self) -> &'static str {
        &self.key()["node.kubernetes.io/".len()..]
    }

    /// Returns the toleration that decides, with its index. Kubernetes takes the first one that matches.
    pub fn first_match(self, tolerations: &[Toleration]) -> Option<(usize, &Toleration)> {
        tolerations.iter().enumerate().find(|(_, entry)| entry.tolerates(self.key(), "", "NoExecute"))
    }

    pub fn eviction(self, pod: &PodSpec) -> Eviction {
        Eviction::under(self.first_match(&pod.tolerations))
    }

    /// Returns whether the API server appends its default toleration to this list.
    pub fn gets_default(self, tolerations: &[Toleration]) -> bool {
        !tolerations.iter().any(|entry| {
            (entry.key.is_empty() || entry.key == self.key()) && matches!(&*entry.effect, "" | "NoExecute")
        })
    }

    /// Returns whether every field of the toleration is what the API server adds.
    pub fn is_default(self, entry: &Toleration, seconds: i64) -> bool {
        entry.key == self.key()
            && entry.operator == "Exists"
            && entry.value.is_empty()
            && entry.effect == "NoExecute"
            && entry.toleration_seconds == Some(seconds)
    }

    pub fn entry(self, seconds: i64) -> Value {
        json!({"key": self.key(), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds})
    }
}

impl PodSpec {
    /// Returns whether the Pod is ever evicted from an unreachable node.
    pub fn leaves_a_dead_node(&self) -> bool {
        matches!(NodeLossTaint::Unreachable.eviction(self), Eviction::After { .. })
    }

    /// With a grace period of 0, an evicted Pod is deleted at once, without confirmation from its kubelet.
    pub fn vanishes_on_eviction(&self) -> bool {
        self.termination_grace_period_seconds == Some(0)
    }

    /// Returns whether the Pod tolerates the out-of-service taint for ever, as a wildcard toleration does.
    pub fn tolerates_a_release(&self) -> bool {
        matches!(self.eviction_by_a_release(), Eviction::Never { .. })
    }

    pub fn eviction_by_a_release(&self) -> Eviction {
        let mut entries = self.tolerations.iter().enumerate();
        Eviction::under(entries.find(|(_, each)| each.tolerates(OUT_OF_SERVICE, "nodeshutdown", "NoExecute")))
    }

    pub fn tolerates_a_cordon(&self) -> bool {
        self.tolerations.iter().any(|each| each.tolerates(CORDON_TAINT, "", "NoSchedule"))
    }

    /// The scheduler avoids a dead node only because of its taints.
    pub fn may_return_to_a_dead_node(&self) -> bool {
        let tolerates = |effect| {
            self.tolerations.iter().any(|each| each.tolerates(NodeLossTaint::Unreachable.key(), "", effect))
        };
        tolerates("NoSchedule") && tolerates("NoExecute")
    }
}
