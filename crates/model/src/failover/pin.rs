//! Finds what ties a Pod to one node.

use std::fmt;

use super::{Certainty, Mount};
use crate::object::selector::names_one_node;
use crate::text::quoted;
use crate::workload::Workload;

#[derive(Debug, Clone, PartialEq)]
pub struct NodePin {
    pub pointer: String,
    pub by: PinnedBy,
    /// This is the node, if the Pod or its volume names it.
    pub node: Option<String>,
    pub certain: bool,
    /// Each replica may be tied to another node.
    pub per_replica: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PinnedBy {
    NodeName,
    /// A node selector or a required node affinity names the node.
    Selector,
    /// `label` names the volume.
    Storage {
        label: String,
    },
}

impl NodePin {
    pub fn of(workload: &Workload, node_name: &str, mounts: &[Mount]) -> Option<NodePin> {
        Self::by_spec(workload, node_name).or_else(|| Self::by_storage(mounts))
    }

    pub fn is_by_storage(&self) -> bool {
        matches!(self.by, PinnedBy::Storage { .. })
    }

    fn by_spec(workload: &Workload, node_name: &str) -> Option<NodePin> {
        let pod = workload.pod_spec();
        let pin = |field: &str, by, node: &str| NodePin {
            pointer: workload.pod_field(field),
            by,
            node: Some(node.into()),
            certain: true,
            per_replica: false,
        };
        if !node_name.is_empty() {
            return Some(pin("nodeName", PinnedBy::NodeName, node_name));
        }
        if let Some((_, node)) = pod.node_selector.iter().find(|(key, _)| names_one_node(key)) {
            return Some(pin("nodeSelector", PinnedBy::Selector, node));
        }
        let node = pod.affinity.node_affinity.required.as_ref()?.only_node(names_one_node)?;
        Some(pin("affinity", PinnedBy::Selector, node))
    }

    fn by_storage(mounts: &[Mount]) -> Option<NodePin> {
        let first_with = |certainty| mounts.iter().find(|mount| mount.node_bound == Some(certainty));
        let mount = first_with(Certainty::Known).or_else(|| first_with(Certainty::Guessed))?;
        Some(NodePin {
            pointer: mount.pointer.clone(),
            by: PinnedBy::Storage { label: mount.label.clone() },
            node: mount.node.clone(),
            certain: mount.node_bound == Some(Certainty::Known),
            per_replica: mount.per_replica,
        })
    }
}

impl fmt::Display for NodePin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.by {
            PinnedBy::Storage { label } if self.certain => write!(out, "{label} is stored on one node"),
            PinnedBy::Storage { label } => write!(out, "{label} is probably on one node (class not known)"),
            PinnedBy::NodeName | PinnedBy::Selector => {
                write!(out, "only node {} can run it", quoted(self.node.as_deref().unwrap_or_default()))
            }
        }
    }
}
