//! Writes the messages about an outage.

use jiff::Timestamp;
use outlive_model::object::node::{Node, RELEASED_AT};
use outlive_model::text::{age, count, few};
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;

use super::{join_lines, two_writers_warning};
use crate::monitor::decide::fence_history::reason_of;
use crate::monitor::decide::history::{RecordedOutage, RecordedWorkload, WorkloadEnd};
use crate::monitor::decide::message::{HookMessage, MessageBody, id_of};
use crate::monitor::decide::outage_events::{ClusterView, OutageEvent, accepted_and_down};
use crate::monitor::decide::outbox::Outbox;
use crate::report::forecast::summary::{advice, by_itself, for_a_person, next_step, unreachable};

/// Returns `None` for the end of an outage that affected no workload.
pub fn message(
    event: OutageEvent,
    outage: &RecordedOutage,
    view: &ClusterView,
    fencer_history: &[HistoryEntry],
    outbox: &Outbox,
    at: Timestamp,
) -> Option<HookMessage> {
    let node = &outage.node;
    let forecast = view.assessment.outage.for_node(node);
    let ask_why = format!("Run: outlive why {node}");
    let may_have_two_writers = outbox.was_never_off_around(node, outage.began);
    let lines = match event {
        OutageEvent::Began => vec![
            format!("{node} is down since {:.0}.", outage.began),
            format!("Unreachable: {}", unreachable(&forecast)),
            format!("By itself: {}", by_itself(&forecast)),
            ask_why,
        ],
        OutageEvent::NeedsAPerson => {
            let mut lines = vec![format!("{node} needs a person: {}.", for_a_person(&forecast))];
            if let Some(entry) = why_not_fenced(outage, fencer_history) {
                lines.push(format!("The fencer says: {}", entry.message));
            }
            let step = next_step(&forecast).map(ToString::to_string).or_else(|| advice(&forecast));
            lines.push(step.map_or(ask_why, |step| format!("Next, {step}")));
            lines
        }
        OutageEvent::Overdue => overdue(outage, view),
        OutageEvent::Ended if outage.workloads.is_empty() && outage.left_out == 0 => return None,
        OutageEvent::Ended => ended(outage, view, may_have_two_writers),
    };
    let text = join_lines(&lines);
    let body = if event == OutageEvent::Ended && may_have_two_writers {
        MessageBody::Danger(text)
    } else {
        MessageBody::Text(text)
    };
    Some(HookMessage { id: message_id(event, node, outage.began), at, body })
}

/// The outbox stores this id. If one of these strings changed, an upgrade would send the message a second time.
fn message_id(event: OutageEvent, node: &str, began: Timestamp) -> String {
    let event = match event {
        OutageEvent::Began => "Began",
        OutageEvent::NeedsAPerson => "NeedsAPerson",
        OutageEvent::Overdue => "Overdue",
        OutageEvent::Ended => "Ended",
    };
    id_of(&[event, node, &began.to_string()])
}

/// Returns a message for each released node that is Ready again without a reboot, and records the node in the outbox.
/// This does not depend on the fencer, because a person's release can be wrong too.
pub fn report_nodes_that_were_never_off(
    view: &ClusterView,
    outbox: &mut Outbox,
    at: Timestamp,
) -> Vec<HookMessage> {
    let mut messages = Vec::new();
    for node in view.index.cluster.nodes.iter().filter(|node| node.is_released()) {
        let name = node.name();
        let id = id_of(&["never off", name, node.metadata.annotations.get(RELEASED_AT).unwrap_or_default()]);
        if node.never_off_warning().is_none() || outbox.knows(&id) {
            continue;
        }
        outbox.record_never_off(name, view.assessment.at);
        let lines = [two_writers_warning(name), format!("Check that data now. Run: outlive why {name}")];
        messages.push(HookMessage { id, at, body: MessageBody::Danger(join_lines(&lines)) });
    }
    messages
}

/// Returns the last reason that the fencer has given in this outage for not releasing the node.
fn why_not_fenced<'a>(
    outage: &RecordedOutage,
    fencer_history: &'a [HistoryEntry],
) -> Option<&'a HistoryEntry> {
    fencer_history.iter().rfind(|entry| {
        entry.node == outage.node
            && entry.at >= outage.began
            && reason_of(entry) == Some(EventReason::NotFenced)
    })
}

fn workload_names(outage: &RecordedOutage, is_wanted: fn(&RecordedWorkload) -> bool) -> Vec<String> {
    let wanted = outage.workloads.iter().filter(|workload| is_wanted(workload));
    wanted.map(|workload| workload.name().to_string()).collect()
}

fn overdue(outage: &RecordedOutage, view: &ClusterView) -> Vec<String> {
    let lasted = age(outage.began, view.assessment.at);
    let mut lines = vec![format!("{} needs a person: its outage is not over after {lasted}.", outage.node)];
    let not_back = workload_names(outage, |workload| workload.end.is_none());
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

fn ended(outage: &RecordedOutage, view: &ClusterView, may_have_two_writers: bool) -> Vec<String> {
    let mut back_after = Vec::new();
    for workload in &outage.workloads {
        if let Some(WorkloadEnd::BackAfter(seconds)) = workload.end {
            back_after.push(seconds);
        }
    }
    let gone = workload_names(outage, |workload| workload.end == Some(WorkloadEnd::Gone));
    let mut lines = if may_have_two_writers {
        let rest =
            format!("No workload waits for {} any more, but you must still check that data.", outage.node);
        vec![two_writers_warning(&outage.node), rest]
    } else {
        vec![format!("The outage of {} is over.", outage.node)]
    };
    if let Some(last) = back_after.iter().max() {
        lines.push(format!("{} came back, the last after {last} s.", count(back_after.len(), "workload")));
    }
    if !gone.is_empty() {
        lines.push(format!("Gone: {}.", few(&gone)));
    }
    let accepted = accepted_and_down(&view.assessment.outage, &outage.node);
    if !accepted.is_empty() {
        lines.push(format!("Accepted, and still down: {}.", few(&accepted)));
    }
    if !view.index.cluster.node(&outage.node).is_some_and(Node::is_ready) {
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
        for (event, word, id) in [
            (OutageEvent::Began, "Began", "c9421039ba7d26cd"),
            (OutageEvent::NeedsAPerson, "NeedsAPerson", "9ada50eaada9d3b2"),
            (OutageEvent::Overdue, "Overdue", "c74db7cbfedb2e5b"),
            (OutageEvent::Ended, "Ended", "1e1d831dd725f34a"),
        ] {
            assert_eq!(message_id(event, "a", began), id, "{word}");
        }
    }
}
