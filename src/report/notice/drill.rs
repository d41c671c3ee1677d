//! Marks the messages of a drill, and writes the one about a node that a drill has left off.

use jiff::Timestamp;

use super::join_lines;
use crate::monitor::decide::history::RecordedOutage;
use crate::monitor::decide::message::{HookMessage, MessageBody, id_of};

/// A calm message starts with the word, so that its title has it. An urgent one must not be taken for an exercise.
pub fn mark(mut message: HookMessage) -> HookMessage {
    let is_urgent = message.is_urgent();
    match &mut message.body {
        MessageBody::Text(text) | MessageBody::Danger(text) if is_urgent => {
            text.push_str("\nThis began as a drill, but it is a real outage now.");
        }
        MessageBody::Text(text) | MessageBody::Danger(text) => text.insert_str(0, "Drill: "),
        MessageBody::LeftOut(_) => {}
    }
    message
}

/// `advice` says whether to get up.
pub fn node_is_still_down(outage: &RecordedOutage, advice: Vec<String>, at: Timestamp) -> HookMessage {
    let node = &outage.node;
    let mut lines = vec![format!("{node} is still down, although the time of its drill is over.")];
    lines.extend(advice);
    let id = id_of(&["DrillIsOver", node, &outage.began.to_string()]);
    HookMessage::new(id, at, "outage-overdue", MessageBody::Text(join_lines(&lines))).about(node)
}
