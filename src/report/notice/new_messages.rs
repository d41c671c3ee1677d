//! Turns one round's readings into messages, and puts the messages in order.

use jiff::Timestamp;
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;

use super::outage::OutageNews;
use super::{blackout, drill, fencer, out_of_service, outage};
use crate::monitor::decide::blackout::find_blackout;
use crate::monitor::decide::fence_history::{entries_to_post, reason_of};
use crate::monitor::decide::message::HookMessage;
use crate::monitor::decide::outage_events::{ClusterView, OutageEvent, can_still_call, update_history};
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
        if let Some(found) = find_blackout(&mut record.history, view) {
            beginnings.push(blackout::message(&found, now));
        }
        let all_events = update_history(&mut record.history, view);
        for outage in &record.history.outages {
            let own = all_events.iter().filter(|(_, of)| of.node == outage.node && of.began == outage.began);
            let events: Vec<_> = own.map(|&(event, _)| event).collect();
            // Only an outbox remembers that a person was called. Without one, each round would call again.
            if events.is_empty() && !(has_an_outbox && can_still_call(outage, view.assessment.at)) {
                continue;
            }
            let list = if events.contains(&OutageEvent::Began) { &mut beginnings } else { &mut later_events };
            list.extend(
                OutageNews { outage, events, view, fencer_history: entries, outbox, at: now }.message(),
            );
        }
        if has_an_outbox {
            later_events.extend(out_of_service::reminders(view, now));
        }
    }

    // This comes after `update_history`, because a first start needs to know which nodes are down.
    let mut fencer_actions = Vec::new();
    if has_an_outbox && let Some(history) = fencer_history {
        let new_entries =
            entries_to_post(&mut outbox.bookmark, entries, history.monitor_started, &record.history);
        for entry in &new_entries {
            let outage = record.history.outages.iter().find(|outage| outage.node == entry.node);
            if outage
                .is_some_and(|outage| fencer::is_told_with_the_outage(entry, &new_entries, outage, outbox))
            {
                continue;
            }
            let is_in_a_drill = record.history.site.drills.covers(entry);
            // The messages about the outage call a person for these workloads, once the drill's time is over.
            if is_in_a_drill && reason_of(entry) == Some(EventReason::WorkloadsNotBack) {
                continue;
            }
            let message = fencer::message(entry, outage, outbox);
            fencer_actions.push(if is_in_a_drill { drill::mark(message) } else { message });
        }
    }
    [beginnings, fencer_actions, dangers, later_events].concat()
}
