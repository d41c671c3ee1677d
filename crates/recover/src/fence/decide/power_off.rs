//! A power-off by the fencer, from its first command until its Off is proof.
//!
//! ```text
//! SwitchingOff ─ reads Off ─ AwaitingHeartbeats ─ all others beat ─ Off ─ power_on.rs
//!   │ still On                 │ one does not
//! Ignored                    SwitchingOn
//! ```

use std::time::Duration;

use outlive_model::text::few;

use super::power_off_limits;
use super::step::{First, StateWrite};
use super::wait_reason::WaitReason;
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::survival::IN_FLIGHT;
use crate::fence::state::{BootIds, Generation, PowerCycle, PowerOff, PowerOffLock, SwitchedDevices};

/// A command can be lost or refused, so a device that still reads On gets it again.
const TRIES: u32 = 4;
const BETWEEN_TRIES: Duration = Duration::from_secs(5);
/// A device has this long to follow the last of those commands.
const TIME_TO_FOLLOW: Duration = Duration::from_secs(15);
/// Where the commands stop early, as under a pause, the other machines need not wait for longer.
const TURN: Duration = Duration::from_secs(30);
/// A turn whose node has no worker any more ends after this.
const LONGEST_TURN: Duration = Duration::from_secs(300);
const AFTER_IGNORED_COMMANDS: Duration = Duration::from_secs(60);
/// A kubelet whose server loses power is silent for up to 50 s.
const TIME_TO_FIND_ANOTHER_SERVER: Duration = Duration::from_secs(60);

/// Why a machine that reads On is switched off.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PowerOffCause {
    DrawsNoPower,
    SilentForTooLong,
}

/// Whether a command is due: the first one, or one more.
pub fn check_no_command_is_pending(view: &NodeView) -> Result<(), WaitReason> {
    let Some(cycle) = &view.record.power_cycle else { return Ok(()) };
    let age = view.site.age(cycle.generation(), view.now);
    match cycle {
        PowerCycle::SwitchingOff(power_off) if power_off.tries < TRIES && age >= BETWEEN_TRIES => Ok(()),
        PowerCycle::Ignored { .. } if age >= AFTER_IGNORED_COMMANDS => Ok(()),
        PowerCycle::AwaitingHeartbeats { .. } => Err(WaitReason::AwaitingHeartbeats),
        _ => Err(WaitReason::SwitchingOff),
    }
}

/// Whether an Off that the fencer may have caused is proof yet.
pub fn check_no_other_machine_was_cut(view: &NodeView) -> Result<(), WaitReason> {
    match &view.record.power_cycle {
        Some(cycle) if cycle.may_have_cut_another_machine() => Err(WaitReason::AwaitingHeartbeats),
        _ => Ok(()),
    }
}

/// The write that comes before a command, with the command.
pub fn command(view: &NodeView, look: &PowerReading, ground: PowerOffCause) -> First<StateWrite> {
    let reads_on = look.entries_that_read(Power::On);
    let mut power_off = match &view.record.power_cycle {
        Some(PowerCycle::SwitchingOff(earlier)) => earlier.clone(),
        _ => {
            let mut devices =
                SwitchedDevices { wiring: view.machine.wiring.clone(), entries: reads_on.clone() };
            // Earlier commands may have opened one of two relays.
            devices.entries.extend(view.record.switched_off.iter().flat_map(|opened| &opened.entries));
            PowerOff { mark: 0, tries: 0, devices, others: None }
        }
    };
    power_off.mark = view.next_generation();
    power_off.tries += 1;
    if ground == PowerOffCause::SilentForTooLong {
        let mut heard = view.boots_of_live_nodes();
        heard.remove(view.name);
        power_off.others.get_or_insert_default().extend(heard);
    }
    let mut write = view.write_state(|state| {
        if ground == PowerOffCause::SilentForTooLong {
            state.turn = Some(PowerOffLock {
                mark: view.next_generation(),
                node: view.name.into(),
                devices: power_off.devices.clone(),
            });
        }
        state.record_mut(view.name).power_cycle = Some(PowerCycle::SwitchingOff(power_off));
    });
    write.command = view.switch(Power::Off, reads_on, look)?;
    Ok(write)
}

/// The write that takes the node's power-off a step further, on what has been seen.
pub fn follow(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    match view.record.power_cycle.as_ref()? {
        PowerCycle::SwitchingOff(power_off) => follow_the_command(view, look, power_off),
        PowerCycle::AwaitingHeartbeats { mark, others } => await_heartbeats(view, *mark, others),
        // An Off that comes so late is a person's, who may want the machine to stay off.
        PowerCycle::Ignored { .. } if look.all_read(Power::Off) || !view.is_silent() => {
            Some(enter(view, None))
        }
        PowerCycle::Ignored { .. } | PowerCycle::Off { .. } | PowerCycle::SwitchingOn { .. } => None,
    }
}

/// Lets other machines have their turn when this one's device cannot be read, or its worker is gone.
pub fn end_a_stale_turn(view: &NodeView) -> Option<StateWrite> {
    let state = view.site.state();
    let turn = state.turn.as_ref()?;
    let longest = match state.record(&turn.node).power_cycle {
        Some(PowerCycle::AwaitingHeartbeats { .. }) => LONGEST_TURN,
        _ => TURN + BETWEEN_TRIES,
    };
    let is_stale = view.site.age_in_contact(turn.mark, view.now) >= longest;
    is_stale.then(|| view.write_state(|state| state.turn = None))
}

fn follow_the_command(view: &NodeView, look: &PowerReading, power_off: &PowerOff) -> Option<StateWrite> {
    if !view.machine.has_wiring(&power_off.devices.wiring) {
        // The replica with the older configuration may still end it.
        let is_abandoned = view.site.age(power_off.mark, view.now) >= LONGEST_TURN;
        return is_abandoned.then(|| enter(view, None));
    }
    // A relay that took the API server along was closed again, unseen, while that was away.
    if let Some(others) = &power_off.others
        && view.site.state().holds_power_off_lock(view.name)
    {
        let rebooted = in_a_new_boot(view, others);
        if !rebooted.is_empty() {
            return Some(undo(view, &power_off.devices, &rebooted));
        }
    }
    if let Err(hold) = view.check_readings(look) {
        return tell_it_may_be_off(view, power_off, &hold);
    }
    if look.all_read(Power::Off) {
        return Some(went_off(view, power_off));
    }
    let age = view.site.age_in_contact(power_off.mark, look.asked);
    if age < if power_off.tries < TRIES { TURN } else { TIME_TO_FOLLOW } {
        return None;
    }
    Some(did_not_go_off(view, look, power_off))
}

fn tell_it_may_be_off(view: &NodeView, power_off: &PowerOff, unread: &WaitReason) -> Option<StateWrite> {
    let is_told = view.record.has_told(&EventReason::SwitchOnFailed.name());
    if is_told || view.site.age_in_contact(power_off.mark, view.now) < TURN {
        return None;
    }
    let message = format!(
        "It was told to switch off, and since then {unread}. A machine may be off, and the fencer cannot switch it on."
    );
    let write = view.write(|record| record.told.push(EventReason::SwitchOnFailed.name()));
    Some(view.record_event(write, EventReason::SwitchOnFailed, &message))
}

fn went_off(view: &NodeView, power_off: &PowerOff) -> StateWrite {
    let mark = view.next_generation();
    view.write(|record| {
        record.switched_off = Some(power_off.devices.clone());
        record.power_cycle = Some(match &power_off.others {
            None => PowerCycle::Off { mark },
            Some(others) => {
                record.forced = Some(mark);
                let mut others = others.clone();
                // A node that has booted since a command long ago is not on this relay, or falls silent now.
                for (name, boot) in &mut others {
                    if let Some((node, _)) = view.site.heartbeats.node(name) {
                        *boot = node.boot_id().into();
                    }
                }
                PowerCycle::AwaitingHeartbeats { mark, others }
            }
        });
    })
}

fn did_not_go_off(view: &NodeView, look: &PowerReading, power_off: &PowerOff) -> StateWrite {
    let was_out_of_contact =
        view.site.age_in_contact(power_off.mark, view.now) < view.site.age(power_off.mark, view.now);
    let is_over = was_out_of_contact || !view.is_silent();
    let mut write = enter(view, (!is_over).then(|| PowerCycle::Ignored { mark: view.next_generation() }));
    // Of a machine's two supplies, one may have gone off. It must not stay so.
    let mut opened = power_off.devices.clone();
    opened.entries.retain(|&entry| look.reads(entry, Power::Off));
    let record = write.state.record_mut(view.name);
    if !opened.entries.is_empty() {
        record.switched_off = Some(opened);
    }
    if is_over || record.has_told(&EventReason::SwitchOffFailed.name()) {
        return write;
    }
    record.told.push(EventReason::SwitchOffFailed.name());
    let message = format!(
        "It was told to switch off, but still reads On, so it is not released. The fencer tries again after {} s. \
         Check its device, or cut the machine's power by hand and run: outlive release {} --powered-off",
        AFTER_IGNORED_COMMANDS.as_secs(),
        view.name
    );
    view.record_event(write, EventReason::SwitchOffFailed, &message)
}

fn await_heartbeats(view: &NodeView, mark: Generation, others: &BootIds) -> Option<StateWrite> {
    let devices = view.record.switched_off.as_ref()?;
    let rebooted = in_a_new_boot(view, others);
    if !rebooted.is_empty() {
        return Some(undo(view, devices, &rebooted));
    }
    let went_off = view.now.saturating_sub(view.site.age(mark, view.now));
    let pulses = || others.keys().filter_map(|name| Some((name, view.site.heartbeats.node(name)?.1)));
    let silent: Vec<_> = pulses()
        .filter(|(_, pulse)| pulse.last_watched <= Some(went_off + IN_FLIGHT))
        .map(|(name, _)| name)
        .collect();
    if silent.is_empty() {
        return Some(enter(view, Some(PowerCycle::Off { mark: view.next_generation() })));
    }
    // A restart of the API server that is too short to notice delays a heartbeat by less than `suspectAfter`.
    let mut patience = 2 * view.config.suspect_after + IN_FLIGHT;
    if power_off_limits::is_a_server(view.node) {
        patience = patience.max(TIME_TO_FIND_ANOTHER_SERVER);
    }
    let waited = view.site.age_in_contact(mark, view.now);
    if pulses().any(|(_, pulse)| view.sends_heartbeats(pulse)) {
        (waited >= patience).then(|| undo(view, devices, &silent))
    } else {
        // No node is heard, so the watch may have stalled. That says nothing against any other node's device.
        (waited >= 2 * patience).then(|| undo(view, devices, &[]))
    }
}

fn in_a_new_boot<'a>(view: &NodeView, others: &'a BootIds) -> Vec<&'a String> {
    let has_rebooted = |name: &str, boot: &str| {
        view.site.heartbeats.node(name).is_some_and(|(node, _)| node.boot_id() != boot)
    };
    others.iter().filter(|(name, boot)| has_rebooted(name, boot)).map(|(name, _)| name).collect()
}

/// `went_down` are the other nodes that the relay has cut.
fn undo(view: &NodeView, devices: &SwitchedDevices, went_down: &[&String]) -> StateWrite {
    let mut write = enter(
        view,
        Some(PowerCycle::SwitchingOn { mark: view.next_generation(), tries: 0, is_urgent: true }),
    );
    write.state.record_mut(view.name).switched_off = Some(devices.clone());
    for (name, machine) in &view.config.nodes {
        if name == view.name || went_down.contains(&name) {
            write.state.record_mut(name).distrust(machine);
        }
    }
    let (what, untrusted) = match went_down {
        [] => ("no other node was heard any more".into(), view.name.into()),
        _ => (format!("{} went down", few(went_down)), format!("{} and {}", view.name, few(went_down))),
    };
    let message = format!(
        "After its device was switched off, {what}, so that device may power the wrong machine. It is switched on \
         again, and this node is not released. Check the cables of {untrusted}, and run outlive fence test for each."
    );
    view.record_event(write, EventReason::WrongMachine, &message)
}

/// Enters a phase in which the node needs no turn.
fn enter(view: &NodeView, cycle: Option<PowerCycle>) -> StateWrite {
    view.write_state(|state| {
        state.drop_power_off_lock(view.name);
        state.record_mut(view.name).power_cycle = cycle;
    })
}
