//! Writes the message about a blackout, which the monitor can only find once the power is back.

use jiff::Timestamp;
use outlive_model::text::few;

use super::join_lines;
use crate::monitor::decide::blackout::Blackout;
use crate::monitor::decide::message::{HookMessage, MessageBody};
use crate::report::forecast::account::time_of_day;

/// The message is not urgent, because a node that stays down begins an outage of its own.
pub fn message(blackout: &Blackout, at: Timestamp) -> HookMessage {
    let mut lines = vec![
        format!("The nodes {} restarted together, as after a power cut.", few(&blackout.restarted)),
        format!("They were back at {}.", time_of_day(blackout.power_back, at)),
    ];
    if !blackout.not_back.is_empty() {
        lines.push(format!(
            "Not back yet: {}. Another message follows if that lasts.",
            few(&blackout.not_back)
        ));
    }
    lines.push("No need to get up. Later, see whether anything still waits: outlive why".into());
    HookMessage::new(blackout.id.clone(), at, "blackout", MessageBody::Text(join_lines(&lines)))
}
