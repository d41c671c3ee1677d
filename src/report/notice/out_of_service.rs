//! Reminds a person of a node that they have released, and that is back. Nothing else takes it back into service.

use jiff::{SignedDuration, Timestamp};
use outlive_model::object::node::Node;

use super::join_lines;
use crate::monitor::decide::message::{HookMessage, MessageBody, id_of};
use crate::monitor::decide::outage_events::ClusterView;

/// A person who has just switched the node on gets this long to take it back.
const REMIND_AFTER: SignedDuration = SignedDuration::from_mins(5);

pub fn reminders(view: &ClusterView, at: Timestamp) -> Vec<HookMessage> {
    let mut messages = Vec::new();
    for node in view.index.cluster.nodes.iter().filter(|node| awaits_an_undo(node)) {
        let Some(ready_since) = node.readiness().and_then(|ready| ready.last_transition_time) else {
            continue;
        };
        if view.assessment.at.duration_since(ready_since) < REMIND_AFTER {
            continue;
        }
        let name = node.name();
        let lines = [
            format!("{name} is Ready again, but nothing runs there, because it is still released."),
            format!("No need to get up. Later, run: outlive release {name} --undo"),
        ];
        let id = id_of(&["out of service", name, &ready_since.to_string()]);
        let body = MessageBody::Text(join_lines(&lines));
        messages.push(HookMessage::new(id, at, "out-of-service", body).about(name));
    }
    messages
}

/// A node that was never off has a warning of its own, and must be rebooted first.
fn awaits_an_undo(node: &Node) -> bool {
    node.is_ready()
        && node.is_released()
        && !node.is_released_by_the_fencer()
        && node.never_off_warning().is_none()
}
