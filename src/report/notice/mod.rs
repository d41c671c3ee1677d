//! Writes the short messages that the monitor posts.
//!
//! The reader has just been woken, so the first sentence of each message names the node and says what happened.

mod blackout;
mod drill;
mod fencer;
mod lasting_problem;
mod new_messages;
mod out_of_service;
mod outage;
mod own_problem;
#[cfg(test)]
mod tests;

use jiff::{SignedDuration, Timestamp};
pub use lasting_problem::problem_message;
pub use new_messages::{FencerHistory, new_messages};
use outlive_model::text::{age, clip, count};
pub use own_problem::{MonitorProblem, damaged_record};

use crate::monitor::decide::delivery::NextPost;
use crate::monitor::decide::message::{HookMessage, MessageBody};

/// Chat services refuse long messages.
const MAX_LINE_LENGTH: usize = 500;
const LATE_AFTER: SignedDuration = SignedDuration::from_secs(120);

pub fn text(message: &HookMessage) -> String {
    match &message.body {
        MessageBody::Text(text) | MessageBody::Danger(text) => text.clone(),
        MessageBody::LeftOut(number) => format!(
            "outlive had to leave out {}, because too many waited for this hook. The monitor's log has them.\n\
             Run: outlive why",
            count(*number, "older message")
        ),
    }
}

/// Returns the first sentence of a message's text.
pub fn title(text: &str) -> &str {
    let line = text.lines().next().unwrap_or_default();
    line.find(". ").map_or(line, |end| &line[..=end])
}

/// Returns the text that goes to the hook. A late message says when it is from.
pub fn text_to_post(post: &NextPost, now: Timestamp) -> String {
    let message = &post.message;
    if post.is_a_refusal_note {
        return refusal_note(message);
    }
    if now.duration_since(message.at) < LATE_AFTER {
        return text(message);
    }
    format!("{}\nThis message is {} late: it is from {:.0}.", text(message), age(message.at, now), message.at)
}

/// The note quotes nothing from the message, because any part of the message may be what the hook refuses.
fn refusal_note(message: &HookMessage) -> String {
    let kind = if message.is_urgent() { "an urgent message" } else { "a message" };
    format!(
        "This hook has refused {kind} that outlive wrote at {:.0}. The monitor's log has it.\nRun: outlive why",
        message.at
    )
}

/// Names and causes are users' text, so a line break in one of them must not start a new line.
fn join_lines(lines: &[String]) -> String {
    lines.iter().map(|line| clip(line, MAX_LINE_LENGTH)).collect::<Vec<_>>().join("\n")
}

fn two_writers_warning(node: &str) -> String {
    format!("DANGER: {node} was released while it still ran, so two Pods may have written to its volumes.")
}
