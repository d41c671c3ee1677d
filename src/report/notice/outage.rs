//! Writes the messages about an outage.

use jiff::Timestamp;
use outlive_model::object::node::{Node, RELEASED_AT};
use outlive_model::text::{age, count, few};
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;

use super::{drill, join_lines, two_writers_warning};
use crate::monitor::decide::fence_history::reason_of;
use crate::monitor::decide::history::{RecordedOutage, RecordedWorkload, WorkloadEnd};
use crate::monitor::decide::message::{HookMessage, MessageBody, id_of};
use crate::monitor::decide::outage_events::{ClusterView, OutageEvent, accepted_and_down, is_still_overdue};
use crate::monitor::decide::outbox::Outbox;
use crate::report::forecast::account::{OutageAccount, name_list};

/// Workloads that are back within this many seconds of each other came back together.
const SAME_TIME_SECONDS: i64 = 5;

/// What one round knows about one outage.
pub struct OutageNews<'a> {
    pub outage: &'a RecordedOutage,
    pub events: Vec<OutageEvent>,
    pub view: &'a ClusterView<'a>,
    pub fencer_history: &'a [HistoryEntry],
    pub outbox: &'a Outbox,
    pub at: Timestamp,
}

/// Says whether an urgent message about the outage has been queued or posted.
pub fn has_called_a_person(outage: &RecordedOutage, outbox: &Outbox) -> bool {
    let calls = [OutageEvent::NeedsAPerson, OutageEvent::Overdue];
    calls.into_iter().any(|event| outbox.knows(&message_id(event, &outage.node, outage.began)))
}

impl OutageNews<'_> {
    /// Returns at most one message, however many events the round has. The account decides whether to call a person,
    /// so the call also comes in a round without an event.
    pub fn message(&self) -> Option<HookMessage> {
        let (outage, account) = (self.outage, self.account());
        let Some(message) = self.about_the_workloads(&account) else {
            let has_left_the_node_off = outage.has_outlasted_its_drill(self.view.assessment.at)
                && account.drill_until.is_none()
                && outage.down_until.is_none()
                && !has_called_a_person(outage, self.outbox);
            return has_left_the_node_off
                .then(|| drill::node_is_still_down(outage, account.advice(), self.at));
        };
        Some(if outage.drill.is_some() { drill::mark(message) } else { message })
    }

    fn about_the_workloads(&self, account: &OutageAccount) -> Option<HookMessage> {
        let outage = self.outage;
        let has = |event| self.events.contains(&event);
        let has_affected_workloads = !outage.workloads.is_empty() || outage.left_out > 0;
        if has(OutageEvent::Ended) && has_affected_workloads {
            return Some(self.ended(account));
        }
        let may_call = account.drill_until.is_none() && !has_called_a_person(outage, self.outbox);
        if may_call && account.must_act_now {
            return Some(self.needs_a_person(account));
        }
        let is_overdue = has(OutageEvent::Overdue)
            || (!has(OutageEvent::Began) && is_still_overdue(outage, self.view.assessment.at));
        if may_call && is_overdue {
            return Some(self.overdue()).filter(|message| !self.outbox.knows(&message.id));
        }
        // The fencer's release shows within seconds whether it has worked, so the first message waits for that.
        let is_released =
            self.view.index.cluster.node(&outage.node).is_some_and(Node::is_released_by_the_fencer);
        let will_tell_its_end = outage.ended.is_none() && has_affected_workloads;
        if is_released && account.is_too_early_to_tell && will_tell_its_end {
            return None;
        }
        let has_waited = outage.ended.is_none() && self.is_untold();
        (has(OutageEvent::Began) || has_waited).then(|| self.write(OutageEvent::Began, &account.lines()))
    }

    /// Says whether no message about the outage has been queued or posted.
    fn is_untold(&self) -> bool {
        let outage = self.outage;
        !self.outbox.knows(&message_id(OutageEvent::Began, &outage.node, outage.began))
            && !has_called_a_person(outage, self.outbox)
    }

    fn account(&self) -> OutageAccount {
        let (view, node) = (self.view, &self.outage.node);
        let assessment = view.assessment;
        assessment.accounts.iter().find(|account| account.node == *node).cloned().unwrap_or_else(|| {
            let fencer = assessment.fencer.as_deref();
            OutageAccount::of(node, view.index, &assessment.outage, fencer, view.timers, assessment.at)
        })
    }

    fn write(&self, event: OutageEvent, lines: &[String]) -> HookMessage {
        let name = match event {
            OutageEvent::Began => "outage-began",
            OutageEvent::NeedsAPerson => "needs-a-person",
            OutageEvent::Overdue => "outage-overdue",
            OutageEvent::Ended => "outage-ended",
        };
        let id = message_id(event, &self.outage.node, self.outage.began);
        HookMessage::new(id, self.at, name, MessageBody::Text(join_lines(lines))).about(&self.outage.node)
    }

    fn needs_a_person(&self, account: &OutageAccount) -> HookMessage {
        let mut lines = vec![
            format!("{} needs a person for {}.", account.node, few(&account.stays_down)),
            account.happened.clone(),
        ];
        let from_the_history = why_not_fenced(self.outage, self.fencer_history)
            .map(|entry| format!("The fencer says: {}", entry.message));
        lines.extend(account.action.clone().or(from_the_history));
        lines.push(account.impact.clone());
        lines.extend(account.advice());
        self.write(OutageEvent::NeedsAPerson, &lines).urgent_if(true)
    }

    fn overdue(&self) -> HookMessage {
        let (outage, assessment) = (self.outage, self.view.assessment);
        let (node, lasted) = (&outage.node, age(outage.began, assessment.at));
        let not_back = workload_names(outage, |workload| workload.end.is_none());
        let still_works = |workload: &RecordedWorkload| {
            let mut rows =
                assessment.outage.rows().filter(|row| row.workload() == workload.name()).peekable();
            rows.peek().is_some() && rows.all(|row| row.accepted || row.has_another_replica())
        };
        let mut open = outage.workloads.iter().filter(|workload| workload.end.is_none());
        if !not_back.is_empty() && outage.left_out == 0 && open.all(still_works) {
            let lines = [
                format!("The outage of {node} is not over after {lasted}."),
                format!("Still working, with fewer replicas: {}.", few(&not_back)),
                format!("No need to get up. Later, run: outlive why {node}"),
            ];
            // This id differs from that of the call, so that a person can still be called.
            let id = id_of(&["CanWait", node, &outage.began.to_string()]);
            return HookMessage { id, ..self.write(OutageEvent::Overdue, &lines) };
        }
        let mut lines = vec![format!("{node} needs a person: its outage is not over after {lasted}.")];
        if !not_back.is_empty() {
            lines.push(format!("Not back: {}.", few(&not_back)));
        }
        lines.push(if outage.down_until.is_some() {
            "The node itself is not down any more. You must act now. Run: kubectl get pods -A".into()
        } else {
            format!("You must act now. Run: outlive why {node}")
        });
        self.write(OutageEvent::Overdue, &lines).urgent_if(true)
    }

    fn ended(&self, account: &OutageAccount) -> HookMessage {
        let (outage, node) = (self.outage, &self.outage.node);
        if self.outbox.was_never_off_around(node, outage.began) {
            let mut lines = vec![
                two_writers_warning(node),
                format!("No workload waits for {node} any more, but you must still check that data."),
            ];
            lines.extend(self.what_came_back(account));
            let body = MessageBody::Danger(join_lines(&lines));
            return HookMessage { body, ..self.write(OutageEvent::Ended, &lines) };
        }
        let is_still_down = !self.view.index.cluster.node(node).is_some_and(Node::is_ready);
        let is_the_only_message =
            self.events.contains(&OutageEvent::Began) || (is_still_down && self.is_untold());
        let mut lines = vec![if account.must_act_now {
            format!("{node} needs a person for {}.", few(&account.stays_down))
        } else if is_the_only_message {
            account.happened.clone()
        } else {
            format!("The outage of {node} is over.")
        }];
        if is_still_down && !is_the_only_message {
            lines.push(account.happened.clone());
        }
        // A release that is still to come is no part of an outage that is over.
        if account.release_in.is_none() {
            lines.extend(account.action.clone());
        }
        lines.extend(self.what_came_back(account));
        if !account.is_over {
            lines.push(account.impact.clone());
        }
        if is_still_down && !is_the_only_message {
            lines.push("The node itself is still down.".into());
        }
        lines.extend(account.advice());
        let mut message = self.write(OutageEvent::Ended, &lines).urgent_if(account.must_act_now);
        if account.must_act_now && !has_called_a_person(outage, self.outbox) {
            // This message is the outage's one call, so the outbox must remember it as that.
            message.id = message_id(OutageEvent::NeedsAPerson, node, outage.began);
        }
        message
    }

    fn what_came_back(&self, account: &OutageAccount) -> Vec<String> {
        let outage = self.outage;
        let mut back_after = Vec::new();
        for workload in &outage.workloads {
            if let Some(WorkloadEnd::BackAfter(seconds)) = workload.end {
                back_after.push(seconds);
            }
        }
        let mut lines = Vec::new();
        if let Some(last) = back_after.iter().max() {
            // A host may belong to a workload that is gone, or that was accepted while it was down.
            let is_everything_back = back_after.len() == outage.workloads.len() && account.hosts.is_empty();
            let hosts = name_list(&outage.hosts.names);
            let names_the_hosts = is_everything_back && !hosts.is_empty();
            // The record does not say which workload serves a host. So the hosts get a time only if all have the same.
            let is_one_time = back_after.iter().all(|seconds| last - seconds <= SAME_TIME_SECONDS);
            if names_the_hosts {
                let after = if is_one_time { format!(", after {last} s") } else { String::new() };
                lines.push(match outage.hosts.count() {
                    1 => format!("{hosts} answers again{after}."),
                    2 => format!("Both hosts answer again{after}: {hosts}."),
                    number => format!("All {number} hosts answer again{after}: {hosts}."),
                });
            }
            if !names_the_hosts || !is_one_time {
                lines.push(format!(
                    "{} came back, the last after {last} s.",
                    count(back_after.len(), "workload")
                ));
            }
        }
        let gone = workload_names(outage, |workload| workload.end == Some(WorkloadEnd::Gone));
        if !gone.is_empty() {
            lines.push(format!("Gone: {}.", few(&gone)));
        }
        let accepted = accepted_and_down(&self.view.assessment.outage, &outage.node);
        if !accepted.is_empty() {
            lines.push(format!("Accepted, and still down: {}.", few(&accepted)));
        }
        lines
    }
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
        messages
            .push(HookMessage::new(id, at, "never-off", MessageBody::Danger(join_lines(&lines))).about(name));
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
