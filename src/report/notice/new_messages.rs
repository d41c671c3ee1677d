//! Turns one round's readings into messages, and puts the messages in order.

use jiff::Timestamp;
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;

use super::{fencer, outage};
use crate::monitor::decide::fence_history::{entries_to_post, reason_of};
use crate::monitor::decide::message::HookMessage;
use crate::monitor::decide::outage_events::{ClusterView, OutageEvent, update_history};
use crate::monitor::decide::outbox::Outbox;
use crate::monitor::decide::record::MonitorRecord;

#[derive(Clone, Copy)]
pub struct FencerHistory<'a> {
    pub entries: &'a [HistoryEntry],
    /// This time follows the cluster's clock, as the entries do.
    pub monitor_started: Timestamp,
}

/// Brings the record up to date, and returns the messages about what has changed. `view` and `fencer_history` are
/// `None` if the round has no new reading of them.
pub fn new_messages(
    record: &mut MonitorRecord,
    view: Option<&ClusterView>,
    fencer_history: Option<FencerHistory>,
    now: Timestamp,
) -> Vec<HookMessage> {
    // A monitor without an outbox still writes the messages about outages to its log.
    let has_an_outbox = record.outbox.is_some();
    let mut unstored_outbox = Outbox::default();
    let outbox = record.outbox.as_mut().unwrap_or(&mut unstored_outbox);
    let entries = fencer_history.map(|history| history.entries).unwrap_or_default();

    // The nodes that were never off are recorded first, because the other messages must warn about them.
    for entry in entries.iter().filter(|entry| reason_of(entry) == Some(EventReason::NeverOff)) {
        outbox.record_never_off(&entry.node, entry.at);
    }
    let mut dangers = Vec::new();
    let mut beginnings = Vec::new();
    let mut later_events = Vec::new();
    if let Some(view) = view {
        dangers = outage::report_nodes_that_were_never_off(view, outbox, now);
        for (event, outage) in update_history(&mut record.history, view) {
            let Some(message) = outage::message(event, &outage, view, entries, outbox, now) else { continue };
            match event {
                OutageEvent::Began => beginnings.push(message),
                OutageEvent::NeedsAPerson | OutageEvent::Overdue | OutageEvent::Ended => {
                    later_events.push(message)
                }
            }
        }
    }

    // This comes after `update_history`, because a first start needs to know which nodes are down.
    let mut fencer_actions = Vec::new();
    if has_an_outbox && let Some(history) = fencer_history {
        for entry in entries_to_post(&mut outbox.bookmark, entries, history.monitor_started, &record.history)
        {
            fencer_actions.push(fencer::message(entry, outbox));
        }
    }
    [beginnings, fencer_actions, dangers, later_events].concat()
}
