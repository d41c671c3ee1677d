//! The messages on what the fencer does. Its own text says "it" for the node, so each gets a first line that stands alone.

use outlive_recover::fence::state::HistoryEntry;

use super::{join, two_writers_warning};
use crate::monitor::decide::fence_history::entry_id;
use crate::monitor::decide::message::{HookMessage, MessageBody};
use crate::monitor::decide::outbox::Outbox;

/// What a person has to do about an entry.
#[derive(PartialEq)]
enum Urgency {
    Nothing,
    ALook,
    /// Data is at risk, or a machine stays off.
    ActionNow,
}

pub fn message(entry: &HistoryEntry, outbox: &Outbox) -> HookMessage {
    let (headline, need) = headline(entry);
    let mut lines = vec![headline, entry.message.clone()];
    if need != Urgency::Nothing {
        lines.push("Run: outlive fence status".into());
    } else if outbox.was_never_off_around(&entry.node, entry.at) {
        lines.push(two_writers_warning(&entry.node) + " Check that data, if nobody has.");
    }
    let text = join(&lines);
    let body = if need == Urgency::ActionNow { MessageBody::Danger(text) } else { MessageBody::Text(text) };
    HookMessage { id: entry_id(entry), at: entry.at, body }
}

/// The reason is stored as text, and a later fencer may know more of them than this monitor.
fn headline(HistoryEntry { node, reason, .. }: &HistoryEntry) -> (String, Urgency) {
    use Urgency::{ALook, ActionNow, Nothing};
    match reason.as_str() {
        "SwitchingOff" => (format!("The fencer is switching {node} off."), Nothing),
        "Released" => (format!("The fencer has released {node}, so that its Pods can move."), Nothing),
        "SwitchingOn" => (format!("The fencer is switching {node} on."), Nothing),
        "Returned" => (format!("The fencer's release of {node} has ended."), Nothing),
        "TestStarted" => (format!("A test of the fencer is taking {node} down."), Nothing),
        "TestPassed" => (format!("{node} has passed the fencer's test."), Nothing),
        "TestFailed" => (format!("{node} has failed the fencer's test."), ALook),
        "SwitchFailed" => (format!("A power device of {node} did not take the fencer's command."), ALook),
        "SwitchOffFailed" => (format!("The fencer could not switch {node} off."), ALook),
        "WorkloadsNotBack" => {
            (format!("{node} needs a person: workloads are still down after its release."), ALook)
        }
        "WiringWrong" => (format!("The fencer does not trust the power devices of {node}."), ALook),
        "DeviceChanged" => {
            (format!("Another device answers at the address of a power device of {node}."), ALook)
        }
        "MeterUnreliable" => (format!("The fencer does not trust the power meter of {node}."), ALook),
        "LeftOff" => (format!("The plug of {node} is off, and stays off."), ALook),
        "WatchdogFailed" => (format!("The watchdog of {node} did not reset it."), ALook),
        "WatchdogReset" => (format!("{node} was reset by its watchdog, or lost power."), ALook),
        "SwitchOnFailed" => (
            format!("{node} needs a person: the fencer switched it off, and it does not come on."),
            ActionNow,
        ),
        "LastCopy" => (
            format!("{node} needs a person: it is silent, and has the last healthy copy of a volume."),
            ActionNow,
        ),
        "WrongMachine" => (
            format!("DANGER: the fencer meant to switch off {node}, and may have hit another machine."),
            ActionNow,
        ),
        "NeverOff" => (format!("DANGER: the fencer released {node} while it still ran."), ActionNow),
        _ => (format!("The fencer reports {reason} for {node}."), ALook),
    }
}
