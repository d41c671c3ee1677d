//! What ties a Pod to one node.

use super::Mount;
use crate::model::object::selector::names_one_node;
use crate::model::workload::Workload;
use crate::text::quoted;

#[derive(Debug, Clone, PartialEq)]
pub struct Pin {
    pub pointer: String,
    /// Such as `only node "edge-1" can run it`.
    pub cause: String,
    /// The node, where it is named.
    pub node: Option<String>,
    pub by_storage: bool,
    pub certain: bool,
    /// Each replica may be tied to another node.
    pub per_replica: bool,
}

impl Pin {
    pub fn of(workload: &Workload, mounts: &[Mount]) -> Option<Pin> {
        Self::by_placement(workload).or_else(|| Self::by_storage(mounts))
    }

    fn by_placement(workload: &Workload) -> Option<Pin> {
        let pod = workload.pod();
        let (field, node) = if !pod.node_name.is_empty() {
            ("nodeName", pod.node_name.as_str())
        } else if let Some((_, node)) = pod.node_selector.iter().find(|(key, _)| names_one_node(key)) {
            ("nodeSelector", node)
        } else {
            ("affinity", pod.affinity.node_affinity.required.as_ref()?.only_node(names_one_node)?)
        };
        let cause = format!("only node {} can run it", quoted(node));
        Some(Pin {
            pointer: workload.pod_field(field),
            cause,
            node: Some(node.into()),
            by_storage: false,
            certain: true,
            per_replica: false,
        })
    }

    fn by_storage(mounts: &[Mount]) -> Option<Pin> {
        let mount = mounts.iter().rev().max_by_key(|mount| mount.node_bound)?;
        let certain = mount.node_bound?;
        let cause = match certain {
            true => format!("{} is stored on one node", mount.label),
            false => format!("{} is probably on one node (class not known)", mount.label),
        };
        Some(Pin {
            pointer: mount.pointer.clone(),
            cause,
            node: mount.node.clone(),
            by_storage: true,
            certain,
            per_replica: mount.per_replica,
        })
    }
}
