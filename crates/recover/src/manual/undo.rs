//! Whether a release can be taken back, and what the node is then.

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, Unread};
use outlive_model::object::node::Node;

use crate::effects;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("cannot tell whether volumes are still attached: {0}")]
    AttachmentsUnread(Unread),
    #[error(
        "not yet: these would run there again beside their replacements: {}. An attachment stops counting once the \
         node is Ready in a new boot",
        .0.join(", ")
    )]
    Leftovers(Vec<String>),
}

#[derive(Debug, PartialEq)]
pub enum Undo {
    NotReleased,
    RemoveTaint(Afterwards),
}

#[derive(Debug, PartialEq)]
pub enum Afterwards {
    StillDown,
    Cordoned,
    InService,
}

pub fn decide(cluster: &Cluster, node: &Node) -> Result<Undo, Refusal> {
    if let Some(unread) = cluster.unread(ObjectKind::VolumeAttachment) {
        return Err(Refusal::AttachmentsUnread(unread.clone()));
    }
    if !node.is_released() {
        return Ok(Undo::NotReleased);
    }
    let leftovers = effects::leftovers(cluster, node.name());
    if !leftovers.is_empty() {
        return Err(Refusal::Leftovers(leftovers));
    }
    Ok(Undo::RemoveTaint(if !node.is_ready() {
        Afterwards::StillDown
    } else if node.spec.unschedulable {
        Afterwards::Cordoned
    } else {
        Afterwards::InService
    }))
}
