//! The messages on an outage.

use jiff::Timestamp;
use outlive_model::object::node::{Node, RELEASED_AT};
use outlive_model::text::{age, count, few};
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;

use super::{join, two_writers_warning};
use crate::monitor::decide::history::{ClusterView, OutageEvent, RecordedOutage, WorkloadEnd};
use crate::monitor::decide::message::{HookMessage, MessageBody, id_of};
use crate::monitor::decide::outbox::Outbox;
use crate::report::forecast::summary::{by_itself, for_a_person, next_step, unreachable};

/// `entries` are the fencer's history. `None` where there is nothing to tell.
pub fn message(
    turn: OutageEvent,
    outage: &RecordedOutage,
    sight: &ClusterView,
    entries: &[HistoryEntry],
    outbox: &Outbox,
    at: Timestamp,
) -> Option<HookMessage> {
    let node = &outage.node;
    let now = sight.assessment.outage.for_node(node);
    let ask_why = format!("Run: outlive why {node}");
    let may_have_two_writers = outbox.was_never_off_around(node, outage.began);
    let lines = match turn {
        OutageEvent::Began => vec![
            format!("{node} is down since {:.0}.", outage.began),
            format!("Unreachable: {}", unreachable(&now)),
            format!("By itself: {}", by_itself(&now)),
            ask_why,
        ],
        OutageEvent::NeedsAPerson => {
            let mut lines = vec![format!("{node} needs a person: {}.", for_a_person(&now))];
            lines.extend(
                why_not_fenced(outage, entries).map(|entry| format!("The fencer says: {}", entry.message)),
            );
            lines.push(next_step(&now).map_or(ask_why, |step| format!("Next, {step}")));
            lines
        }
        OutageEvent::Overdue => overdue(outage, sight),
        OutageEvent::Ended if outage.workloads.is_empty() && outage.left_out == 0 => return None,
        OutageEvent::Ended => ended(outage, sight, may_have_two_writers),
    };
    let text = join(&lines);
    let body = if turn == OutageEvent::Ended && may_have_two_writers {
        MessageBody::Danger(text)
    } else {
        MessageBody::Text(text)
    };
    Some(HookMessage { id: message_id(turn, node, outage.began), at, body })
}

/// The outbox stores this id. If one of these strings changed, an upgrade would send the message a second time.
fn message_id(turn: OutageEvent, node: &str, began: Timestamp) -> String {
    let turn = match turn {
        OutageEvent::Began => "Began",
        OutageEvent::NeedsAPerson => "NeedsAPerson",
        OutageEvent::Overdue => "Overdue",
        OutageEvent::Ended => "Ended",
    };
    id_of(&[turn, node, &began.to_string()])
}

/// Tells of each node that is back in the boot in which it was released, and notes that in the outbox. This needs
/// no fencer: a person's release can be wrong too.
pub fn two_writers(sight: &ClusterView, outbox: &mut Outbox, at: Timestamp) -> Vec<HookMessage> {
    let mut messages = Vec::new();
    for node in sight.index.cluster.nodes.iter().filter(|node| node.is_released()) {
        let name = node.name();
        let id = id_of(&["never off", name, node.metadata.annotations.get(RELEASED_AT).unwrap_or_default()]);
        if node.never_off_warning().is_none() || outbox.knows(&id) {
            continue;
        }
        outbox.note_never_off(name, sight.assessment.at);
        let lines = [two_writers_warning(name), format!("Check that data now. Run: outlive why {name}")];
        messages.push(HookMessage { id, at, body: MessageBody::Danger(join(&lines)) });
    }
    messages
}

/// The last reason that the fencer has given for not releasing the node in this outage.
fn why_not_fenced<'a>(outage: &RecordedOutage, entries: &'a [HistoryEntry]) -> Option<&'a HistoryEntry> {
    entries.iter().rfind(|entry| {
        entry.node == outage.node && entry.at >= outage.began && entry.reason == EventReason::NotFenced.name()
    })
}

fn names_with_the_end(outage: &RecordedOutage, end: Option<WorkloadEnd>) -> Vec<String> {
    let those = outage.workloads.iter().filter(|workload| workload.end == end);
    those.map(|workload| workload.name().to_string()).collect()
}

fn overdue(outage: &RecordedOutage, sight: &ClusterView) -> Vec<String> {
    let lasted = age(outage.began, sight.assessment.at);
    let mut lines = vec![format!("{} needs a person: its outage is not over after {lasted}.", outage.node)];
    let not_back = names_with_the_end(outage, None);
    if !not_back.is_empty() {
        lines.push(format!("Not back: {}.", few(&not_back)));
    }
    lines.push(if outage.down_until.is_some() {
        "The node itself is not down any more. Run: kubectl get pods -A".into()
    } else {
        format!("Run: outlive why {}", outage.node)
    });
    lines
}

fn ended(outage: &RecordedOutage, sight: &ClusterView, may_have_two_writers: bool) -> Vec<String> {
    let seconds = |end| if let Some(WorkloadEnd::BackAfter(seconds)) = end { Some(seconds) } else { None };
    let back: Vec<_> = outage.workloads.iter().filter_map(|workload| seconds(workload.end)).collect();
    let gone = names_with_the_end(outage, Some(WorkloadEnd::Gone));
    let mut lines = if may_have_two_writers {
        let rest =
            format!("No workload waits for {} any more, but you must still check that data.", outage.node);
        vec![two_writers_warning(&outage.node), rest]
    } else {
        vec![format!("The outage of {} is over.", outage.node)]
    };
    if let Some(last) = back.iter().max() {
        lines.push(format!("{} came back, the last after {last} s.", count(back.len(), "workload")));
    }
    if !gone.is_empty() {
        lines.push(format!("Gone: {}.", few(&gone)));
    }
    if !sight.index.cluster.node(&outage.node).is_some_and(Node::is_ready) {
        lines.push("The node itself is still down.".into());
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::{OutageEvent, message_id};

    /// Each id is the start of what `printf 'Began\na\n2030-01-01T00:00:50Z' | sha256sum` prints, with its own word.
    #[test]
    fn a_message_keeps_the_id_that_the_outbox_has_stored() {
        let began = "2030-01-01T00:00:50Z".parse().unwrap();
        for (turn, word, id) in [
            (OutageEvent::Began, "Began", "c9421039ba7d26cd"),
            (OutageEvent::NeedsAPerson, "NeedsAPerson", "9ada50eaada9d3b2"),
            (OutageEvent::Overdue, "Overdue", "c74db7cbfedb2e5b"),
            (OutageEvent::Ended, "Ended", "1e1d831dd725f34a"),
        ] {
            assert_eq!(message_id(turn, "a", began), id, "{word}");
        }
    }
}
