//! The short messages that the monitor posts. Each is for someone who has just been woken: its first line names the
//! node and what happened.

mod fencer;
mod outage;
#[cfg(test)]
mod tests;
mod trouble;

use jiff::{SignedDuration, Timestamp};
use outlive_model::text::{age, clip, count};
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;
pub use trouble::{MonitorProblem, damaged};

use crate::monitor::decide::delivery::NextPost;
use crate::monitor::decide::fence_history::news;
use crate::monitor::decide::history::{ClusterView, OutageEvent};
use crate::monitor::decide::message::{HookMessage, MessageBody};
use crate::monitor::decide::outbox::Outbox;
use crate::monitor::decide::record::MonitorRecord;

/// Chat services refuse long messages.
const LONGEST_LINE: usize = 500;
const LATE_AFTER: SignedDuration = SignedDuration::from_secs(120);

#[derive(Clone, Copy)]
pub struct FencerHistory<'a> {
    pub entries: &'a [HistoryEntry],
    /// When this monitor started, by the cluster's clock.
    pub started: Timestamp,
}

/// Brings the record up to date with what could be read, and returns the messages for that, in their order.
pub fn catch_up(
    record: &mut MonitorRecord,
    sight: Option<&ClusterView>,
    history: Option<FencerHistory>,
    now: Timestamp,
) -> Vec<HookMessage> {
    let turns = sight.map(|sight| record.history.update(sight)).unwrap_or_default();
    let mut without_a_hook = Outbox::default();
    let outbox = record.outbox.as_mut().unwrap_or(&mut without_a_hook);

    // Two writers come first, since the messages that follow must warn of them.
    let entries = history.map_or(&[][..], |history| history.entries);
    for entry in entries.iter().filter(|entry| entry.reason == EventReason::NeverOff.name()) {
        outbox.note_never_off(&entry.node, entry.at);
    }
    let dangers = sight.map(|sight| outage::two_writers(sight, outbox, now)).unwrap_or_default();

    let mut actions = Vec::new();
    if let Some(FencerHistory { entries, started }) = history
        && let Some(outbox) = &mut record.outbox
    {
        for entry in news(&mut outbox.fencer, entries, started, &record.history) {
            actions.push(fencer::message(entry, outbox));
        }
    }

    let outbox = record.outbox.as_ref().unwrap_or(&without_a_hook);
    let (mut beginnings, mut rest) = (Vec::new(), Vec::new());
    for (turn, outage) in &turns {
        let message = sight.and_then(|sight| outage::message(*turn, outage, sight, entries, outbox, now));
        if *turn == OutageEvent::Began { beginnings.extend(message) } else { rest.extend(message) }
    }
    [beginnings, actions, dangers, rest].concat()
}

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

/// A stand-in quotes nothing of its message, since any part of that may be what the hook refuses.
pub fn as_posted(NextPost { message, is_a_stand_in }: &NextPost, now: Timestamp) -> String {
    if *is_a_stand_in {
        let kind =
            if matches!(message.body, MessageBody::Danger(_)) { "an urgent message" } else { "a message" };
        return format!(
            "This hook has refused {kind} of outlive from {:.0}. The monitor's log has it.\nRun: outlive why",
            message.at
        );
    }
    if now.duration_since(message.at) < LATE_AFTER {
        return text(message);
    }
    format!("{}\nThis message is {} late: it is from {:.0}.", text(message), age(message.at, now), message.at)
}

/// Names and causes are users' text, so none may add a line of its own.
fn join(lines: &[String]) -> String {
    lines.iter().map(|line| clip(line, LONGEST_LINE)).collect::<Vec<_>>().join("\n")
}

fn two_writers_warning(node: &str) -> String {
    format!("DANGER: {node} was released while it still ran, so two Pods may have written to its volumes.")
}
