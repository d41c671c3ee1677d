//! Decides whether a release can be undone, and says what state the node is in afterwards.

use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, UnreadKind};
use outlive_model::object::node::Node;

use crate::effects;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UndoRefusal {
    #[error("cannot tell whether volumes are still attached: {0}")]
    AttachmentsUnread(UnreadKind),
    #[error(
        "the release cannot be undone yet, because the node still has {}. An old Pod could run again at the same time \
         as its replacement. Wait until these are gone. An attachment does not block the undo after the node has \
         rebooted and is Ready",
        .0.join(", ")
    )]
    Leftovers(Vec<String>),
}

#[derive(Debug, PartialEq)]
pub enum UndoStep {
    NotReleased,
    RemoveTaint(NodeAfterUndo),
}

#[derive(Debug, PartialEq)]
pub enum NodeAfterUndo {
    StillDown,
    Cordoned,
    InService,
}

pub fn decide(cluster: &Cluster, node: &Node) -> Result<UndoStep, UndoRefusal> {
    if let Some(unread) = cluster.unread(ObjectKind::VolumeAttachment) {
        return Err(UndoRefusal::AttachmentsUnread(unread.clone()));
    }
    if !node.is_released() {
        return Ok(UndoStep::NotReleased);
    }
    let leftovers = effects::leftovers(cluster, node.name());
    if !leftovers.is_empty() {
        return Err(UndoRefusal::Leftovers(leftovers));
    }
    let afterwards = if !node.is_ready() {
        NodeAfterUndo::StillDown
    } else if node.spec.unschedulable {
        NodeAfterUndo::Cordoned
    } else {
        NodeAfterUndo::InService
    };
    Ok(UndoStep::RemoveTaint(afterwards))
}
