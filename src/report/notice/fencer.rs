//! Writes the messages about the fencer's actions.
//!
//! The fencer's own text does not name the node, so each message gets a first line that does.

use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;

use super::outage::has_called_a_person;
use super::{join_lines, two_writers_warning};
use crate::monitor::decide::fence_history::{entry_id, has_one_of, reason_of};
use crate::monitor::decide::history::RecordedOutage;
use crate::monitor::decide::message::{HookMessage, MessageBody};
use crate::monitor::decide::outbox::Outbox;

#[derive(PartialEq)]
enum Urgency {
    /// Nobody has to do anything.
    Info,
    /// A person should check the fencer.
    Warning,
    /// A person must act now, because data is at risk or a machine stays off.
    Danger,
}

/// `outage` is the latest recorded outage of the entry's node.
pub fn message(entry: &HistoryEntry, outage: Option<&RecordedOutage>, outbox: &Outbox) -> HookMessage {
    let (urgency, headline) = headline(entry);
    let mut lines = vec![headline, entry.message.clone()];
    // The outage's own messages know what is accepted. This entry calls a person only if they have not settled that.
    let current = outage.filter(|outage| outage.down_until.is_none());
    let is_settled =
        current.is_some_and(|outage| outage.ended.is_some() || has_called_a_person(outage, outbox));
    let leaves_workloads_down = reason_of(entry) == Some(EventReason::WorkloadsNotBack) && !is_settled;
    if urgency == Urgency::Danger || leaves_workloads_down {
        lines.push("You must act now. Run: outlive fence status".into());
    } else if urgency == Urgency::Warning {
        lines.push("This alone is no reason to get up. Later, run: outlive fence status".into());
    } else if outbox.was_never_off_around(&entry.node, entry.at) {
        lines.push(two_writers_warning(&entry.node) + " Check that data, unless someone already has.");
    }
    let text = join_lines(&lines);
    let body = if urgency == Urgency::Danger { MessageBody::Danger(text) } else { MessageBody::Text(text) };
    HookMessage::new(entry_id(entry), entry.at, "fencer", body)
        .about(&entry.node)
        .urgent_if(leaves_workloads_down)
}

/// Says whether the messages about the outage tell of this step of a release, so that it needs no message of its own.
/// A person who was called does get it, because they may be about to release the node themselves.
pub fn is_told_with_the_outage(
    entry: &HistoryEntry,
    new_entries: &[&HistoryEntry],
    outage: &RecordedOutage,
    outbox: &Outbox,
) -> bool {
    let is_the_release =
        |other: &&HistoryEntry| other.node == entry.node && reason_of(other) == Some(EventReason::Released);
    has_one_of(&[EventReason::SwitchingOff, EventReason::Released], entry)
        && new_entries.iter().any(is_the_release)
        && outage.down_until.is_none()
        && outage.ended.is_none_or(|ended| entry.at <= ended)
        && !has_called_a_person(outage, outbox)
}

fn headline(entry: &HistoryEntry) -> (Urgency, String) {
    use Urgency::{Danger, Info, Warning};
    let node = &entry.node;
    let general_headline = || (Warning, format!("The fencer reports {} for {node}.", entry.reason));
    let Some(reason) = reason_of(entry) else { return general_headline() };
    match reason {
        EventReason::SwitchingOff => (Info, format!("The fencer is switching {node} off.")),
        EventReason::Released => {
            (Info, format!("The fencer has released {node}, so that its Pods can move."))
        }
        EventReason::SwitchingOn => (Info, format!("The fencer is switching {node} on.")),
        EventReason::Returned => (Info, format!("{node} is no longer released.")),
        EventReason::TestStarted => (Info, format!("A test of the fencer is taking {node} down.")),
        EventReason::TestPassed => (Info, format!("{node} has passed the fencer's test.")),
        EventReason::DrillStarted => (Info, format!("A drill is cutting the power of {node}.")),
        EventReason::DrillEnded => (Info, format!("The fencer has ended its part in the drill of {node}.")),
        EventReason::TestFailed => (Warning, format!("{node} has failed the fencer's test.")),
        EventReason::SwitchFailed => {
            (Warning, format!("A power device of {node} did not accept the fencer's command."))
        }
        EventReason::SwitchOffFailed => (Warning, format!("The fencer could not switch {node} off.")),
        EventReason::WorkloadsNotBack => {
            (Warning, format!("Workloads of {node} are still down after its release."))
        }
        EventReason::WiringWrong => {
            (Warning, format!("The fencer does not trust the power devices of {node}."))
        }
        EventReason::DeviceChanged => {
            (Warning, format!("Another device answers at the address of a power device of {node}."))
        }
        EventReason::MeterUnreliable => {
            (Warning, format!("The fencer does not trust the power meter of {node}."))
        }
        EventReason::LeftOff => (Warning, format!("The plug of {node} is off, and stays off.")),
        EventReason::WatchdogFailed => {
            (Warning, format!("The watchdog of {node} did not reset the machine."))
        }
        EventReason::WatchdogReset => (Warning, format!("{node} was reset by its watchdog, or lost power.")),
        EventReason::SwitchOnFailed => (
            Danger,
            format!("{node} needs a person: the fencer switched it off, and it does not power on again."),
        ),
        EventReason::LastCopy => (
            Danger,
            format!("{node} needs a person: it sends no heartbeats, and the storage cannot work without it."),
        ),
        EventReason::WrongMachine => (
            Danger,
            format!(
                "DANGER: the fencer tried to switch off {node}, and may have switched off another machine."
            ),
        ),
        EventReason::NeverOff => (Danger, format!("DANGER: the fencer released {node} while it still ran.")),
        // `fence_history` does not post these.
        EventReason::NotFenced
        | EventReason::HeardAgain
        | EventReason::WouldRelease
        | EventReason::WouldSwitchOff
        | EventReason::WouldReset
        | EventReason::WorkloadsBack => general_headline(),
    }
}
