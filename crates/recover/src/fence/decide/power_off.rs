//! Follows a power-off by the fencer, from its first command until its Off counts as proof.
//!
//! | Phase | What ends it | Next phase |
//! |---|---|---|
//! | `SwitchingOff` | the devices read Off | `AwaitingHeartbeats`, or `Off` if the machine drew no power |
//! | `SwitchingOff` | the devices still read On after every try | `Ignored`, and later `SwitchingOff` again |
//! | `SwitchingOff`, `Ignored` | a cached device says Off, but gives no proof in time | `SwitchingOn` |
//! | `AwaitingHeartbeats` | every other node sends a heartbeat | `Off` |
//! | `AwaitingHeartbeats` | another node has gone down | `SwitchingOn` |
//!
//! `restore_power.rs` continues from `Off` and from `SwitchingOn`.

use std::time::Duration;

use outlive_model::text::few;

use super::cached_devices;
use super::step::StateWrite;
use super::wait_reason::WaitReason;
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::survival::IN_FLIGHT;
use crate::fence::state::{
    BootIds, FenceDrill, Generation, PowerCycle, PowerOff, PowerOffLock, SwitchedDevices,
};

/// A command can be lost or refused, so a device that still reads On gets it again.
const TRIES: u32 = 4;
const BETWEEN_TRIES: Duration = Duration::from_secs(5);
/// A device has this long to follow the last of those commands.
const TIME_TO_FOLLOW: Duration = Duration::from_secs(15);
/// If the commands stop early, as in a pause, the node holds the power-off lock for this long.
const LOCK_TIME: Duration = Duration::from_secs(30);
/// The lock of a node that has lost its worker ends after this time.
const LONGEST_LOCK_TIME: Duration = Duration::from_secs(300);
const AFTER_IGNORED_COMMANDS: Duration = Duration::from_secs(60);
/// A kubelet whose server loses power is silent for up to 50 s.
const TIME_TO_FIND_ANOTHER_SERVER: Duration = Duration::from_secs(60);

/// Why the fencer switches off a machine that reads On.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PowerOffCause {
    DrawsNoPower,
    SilentForTooLong,
    Drill,
}

/// Passes if no command has been sent yet, or if it is time to repeat one.
pub fn check_no_command_is_pending(view: &NodeView) -> Result<(), WaitReason> {
    let Some(cycle) = &view.record.power_cycle else { return Ok(()) };
    let age = view.age(cycle.generation());
    match cycle {
        PowerCycle::SwitchingOff(power_off) if power_off.tries < TRIES && age >= BETWEEN_TRIES => Ok(()),
        PowerCycle::Ignored { .. } if age >= AFTER_IGNORED_COMMANDS => Ok(()),
        PowerCycle::AwaitingHeartbeats { .. } => Err(WaitReason::AwaitingHeartbeats),
        PowerCycle::SwitchingOff(_)
        | PowerCycle::Ignored { .. }
        | PowerCycle::Off { .. }
        | PowerCycle::SwitchingOn { .. } => Err(WaitReason::SwitchingOff),
    }
}

/// With swapped plugs, the device reads Off while this machine runs. So an Off that the fencer caused is no proof
/// until the other nodes have shown that they still have power.
pub fn check_no_other_machine_was_cut(view: &NodeView) -> Result<(), WaitReason> {
    if view.record.power_cycle.as_ref().is_some_and(PowerCycle::may_have_cut_another_machine) {
        return Err(WaitReason::AwaitingHeartbeats);
    }
    Ok(())
}

/// The write that must be stored before each command to switch off.
pub fn record_command(view: &NodeView, reading: &PowerReading, cause: PowerOffCause) -> StateWrite {
    let generation = view.next_generation();
    let mut power_off = if let Some(PowerCycle::SwitchingOff(earlier)) = &view.record.power_cycle {
        earlier.clone()
    } else {
        let mut entries = reading.entries_that_read(Power::On);
        // Earlier commands may have opened one of two relays.
        if let Some(opened) = &view.record.switched_off {
            entries.extend(&opened.entries);
        }
        let devices = SwitchedDevices { wiring: view.machine.wiring.clone(), entries };
        PowerOff { generation, tries: 0, devices, others: None }
    };
    power_off.generation = generation;
    power_off.tries += 1;
    view.write_state(|state| {
        // Only a relay through which power flows can cut another machine, so only that needs the lock and the list.
        if cause != PowerOffCause::DrawsNoPower {
            let mut others = view.boots_of_live_nodes();
            others.remove(view.name);
            power_off.others.get_or_insert_default().extend(others);
            let devices = power_off.devices.clone();
            state.power_off_lock = Some(PowerOffLock { generation, node: view.name.into(), devices });
        }
        state.record_mut(view.name).power_cycle = Some(PowerCycle::SwitchingOff(power_off));
    })
}

/// The phase of a power-off whose record was lost. No command follows, and an Off is no proof yet.
pub fn after_unknown_commands(view: &NodeView, wiring: &str) -> PowerCycle {
    let devices = SwitchedDevices { wiring: wiring.into(), entries: (0..view.machine.power.len()).collect() };
    let others = Some(BootIds::new());
    PowerCycle::SwitchingOff(PowerOff { generation: view.next_generation(), tries: TRIES, devices, others })
}

/// The write that moves the node's power-off to its next phase, if the observations allow that.
pub fn advance(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    match view.record.power_cycle.as_ref()? {
        PowerCycle::SwitchingOff(power_off) => await_off(view, reading, power_off),
        PowerCycle::AwaitingHeartbeats { generation, others } => await_heartbeats(view, *generation, others),
        // A cached Off that comes so late may still be the result of the fencer's commands.
        PowerCycle::Ignored { .. } if cached_devices::any_says_off(view, reading) => {
            let entries = (0..reading.devices.len()).filter(|&entry| reading.says_off(entry)).collect();
            let devices = SwitchedDevices { wiring: view.machine.wiring.clone(), entries };
            Some(give_up_on_proof(view, reading, devices, true))
        }
        // An Off that comes so late was caused by a person, who may want the machine to stay off.
        PowerCycle::Ignored { .. } if reading.all_read(Power::Off) || !view.is_silent() => {
            Some(unlock_and_enter(view, None))
        }
        PowerCycle::Ignored { .. } | PowerCycle::Off { .. } | PowerCycle::SwitchingOn { .. } => None,
    }
}

/// Frees the lock for other machines if its holder's device cannot be read, or if its holder has no worker.
pub fn drop_stale_lock(view: &NodeView) -> Option<StateWrite> {
    let state = view.site.state();
    let lock = state.power_off_lock.as_ref()?;
    let awaits_heartbeats =
        matches!(state.record(&lock.node).power_cycle, Some(PowerCycle::AwaitingHeartbeats { .. }));
    let limit = if awaits_heartbeats { LONGEST_LOCK_TIME } else { LOCK_TIME + BETWEEN_TRIES };
    if view.age_in_contact(lock.generation) < limit {
        return None;
    }
    Some(view.write_state(|state| state.power_off_lock = None))
}

fn await_off(view: &NodeView, reading: &PowerReading, power_off: &PowerOff) -> Option<StateWrite> {
    if !view.machine.has_wiring(&power_off.devices.wiring) {
        // The other replica may still have the older configuration, and can then finish the power-off.
        if view.age(power_off.generation) < LONGEST_LOCK_TIME {
            return None;
        }
        return Some(unlock_and_enter(view, None));
    }
    // If the relay cut the API server, it was closed again without a write. Only that node's reboot shows it.
    if let Some(others) = &power_off.others
        && view.site.state().holds_power_off_lock(view.name)
    {
        let rebooted = rebooted_nodes(view, others);
        if !rebooted.is_empty() {
            return Some(undo(view, &power_off.devices, &rebooted));
        }
    }
    if let Err(reason) = view.check_readings(reading) {
        return warn_machine_may_be_off(view, power_off, &reason);
    }
    if reading.all_read(Power::Off) {
        return Some(went_off(view, power_off));
    }
    let time_allowed = if power_off.tries < TRIES { LOCK_TIME } else { TIME_TO_FOLLOW };
    let time_allowed = time_allowed.max(reading.longest_delay());
    if view.site.age_in_contact(power_off.generation, reading.asked) < time_allowed {
        return None;
    }
    if cached_devices::any_says_off(view, reading) {
        return Some(give_up_on_proof(view, reading, power_off.devices.clone(), power_off.others.is_some()));
    }
    Some(did_not_go_off(view, reading, power_off))
}

/// The relay may be open although no proof has come, so the fencer closes it again.
fn give_up_on_proof(
    view: &NodeView,
    reading: &PowerReading,
    devices: SwitchedDevices,
    drew_power: bool,
) -> StateWrite {
    let generation = view.next_generation();
    let switching_on = PowerCycle::SwitchingOn { generation, tries: 0, is_urgent: drew_power };
    let mut write = unlock_and_enter(view, Some(switching_on));
    let record = write.state.record_mut(view.name);
    record.switched_off = Some(devices);
    // The machine has probably lost power, and must not lose it again and again.
    if drew_power && record.running_drill().is_none() {
        record.last_power_off = Some(generation);
    }
    let cause = match cached_devices::check_no_doubt(view, reading) {
        Err(reason) => reason.to_string(),
        Ok(()) => "its devices did not all read Off in time".into(),
    };
    let message = format!(
        "It was told to switch off, but {cause}. So it is not released. If it does not come back, cut the machine's \
         power by hand and run: outlive release {} --powered-off",
        view.name
    );
    view.record_event(write, EventReason::SwitchOffFailed, &message)
}

fn warn_machine_may_be_off(
    view: &NodeView,
    power_off: &PowerOff,
    unreadable: &WaitReason,
) -> Option<StateWrite> {
    if view.age_in_contact(power_off.generation) < LOCK_TIME {
        return None;
    }
    let message = format!(
        "It was told to switch off, and since then {unreadable}. A machine may be off, and the fencer cannot switch \
         it on."
    );
    view.record_event_once(EventReason::SwitchOnFailed, &message)
}

fn went_off(view: &NodeView, power_off: &PowerOff) -> StateWrite {
    let generation = view.next_generation();
    view.write(|record| {
        record.switched_off = Some(power_off.devices.clone());
        let Some(mut others) = power_off.others.clone() else {
            record.power_cycle = Some(PowerCycle::Off { generation });
            return;
        };
        // A node may have rebooted since a command long ago. Either it is not on this relay, or it falls silent now.
        for (name, boot) in &mut others {
            if let Some((node, _)) = view.site.heartbeats.node(name) {
                *boot = node.boot_id().into();
            }
        }
        // A drill says nothing about a machine that hangs, so it does not use up the node's power-off of this hour.
        if let Some(FenceDrill::Running(drill)) = &mut record.drill {
            drill.went_off = true;
        } else {
            record.last_power_off = Some(generation);
        }
        record.power_cycle = Some(PowerCycle::AwaitingHeartbeats { generation, others });
    })
}

fn did_not_go_off(view: &NodeView, reading: &PowerReading, power_off: &PowerOff) -> StateWrite {
    // The device is not to blame if the API server was away meanwhile, and no longer matters if the node is back.
    let was_out_of_contact = view.age_in_contact(power_off.generation) < view.age(power_off.generation);
    // A drill makes no second attempt, and reports the failure itself.
    let is_over = was_out_of_contact || !view.is_silent() || view.record.running_drill().is_some();
    // Nobody watches for a late Off once the power-off is over, so a cached On is not enough to end it.
    if is_over && power_off.devices.entries.iter().any(|&entry| cached_devices::is_cached(view, entry)) {
        let generation = view.next_generation();
        let switching_on = PowerCycle::SwitchingOn { generation, tries: 0, is_urgent: true };
        let mut write = unlock_and_enter(view, Some(switching_on));
        write.state.record_mut(view.name).switched_off = Some(power_off.devices.clone());
        return write;
    }
    let next_phase =
        if is_over { None } else { Some(PowerCycle::Ignored { generation: view.next_generation() }) };
    let mut write = unlock_and_enter(view, next_phase);
    // One of a machine's two supplies may have gone off, and the fencer must switch that one on again.
    let mut opened = power_off.devices.clone();
    opened.entries.retain(|&entry| reading.reads(entry, Power::Off));
    let record = write.state.record_mut(view.name);
    if !opened.entries.is_empty() {
        record.switched_off = Some(opened);
    }
    if is_over || record.outage.has_event(EventReason::SwitchOffFailed) {
        return write;
    }
    record.outage.add_event(EventReason::SwitchOffFailed);
    let message = format!(
        "It was told to switch off, but still reads On, so it is not released. The fencer tries again after {} s. \
         Check its device, or cut the machine's power by hand and run: outlive release {} --powered-off",
        AFTER_IGNORED_COMMANDS.as_secs(),
        view.name
    );
    view.record_event(write, EventReason::SwitchOffFailed, &message)
}

fn await_heartbeats(view: &NodeView, generation: Generation, others: &BootIds) -> Option<StateWrite> {
    let devices = view.record.switched_off.as_ref()?;
    let rebooted = rebooted_nodes(view, others);
    if !rebooted.is_empty() {
        return Some(undo(view, devices, &rebooted));
    }
    let went_off_at = view.now.saturating_sub(view.age(generation));
    let mut unconfirmed = Vec::new();
    let mut any_sends_heartbeats = false;
    for name in others.keys() {
        let Some((_, heartbeats)) = view.site.heartbeats.node(name) else { continue };
        if heartbeats.last_watched <= Some(went_off_at + IN_FLIGHT) {
            unconfirmed.push(name);
        }
        any_sends_heartbeats |= view.sends_heartbeats(heartbeats);
    }
    if unconfirmed.is_empty() {
        return Some(unlock_and_enter(view, Some(PowerCycle::Off { generation: view.next_generation() })));
    }
    // A restart of the API server that is too short to notice delays a heartbeat by less than `suspectAfter`.
    let mut time_allowed = 2 * view.config.suspect_after + IN_FLIGHT;
    if view.node.is_server() {
        time_allowed = time_allowed.max(TIME_TO_FIND_ANOTHER_SERVER);
    }
    if !any_sends_heartbeats {
        // The watch may have stalled. So the fencer waits for longer, and then blames no other node's device.
        time_allowed *= 2;
        unconfirmed.clear();
    }
    if view.age_in_contact(generation) < time_allowed {
        return None;
    }
    Some(undo(view, devices, &unconfirmed))
}

fn rebooted_nodes<'a>(view: &NodeView, boots: &'a BootIds) -> Vec<&'a String> {
    boots.iter().filter(|(name, boot)| view.has_rebooted(name, boot)).map(|(name, _)| name).collect()
}

/// Takes back a power-off that hit the wrong machine. `went_down` names the other nodes that lost power.
fn undo(view: &NodeView, devices: &SwitchedDevices, went_down: &[&String]) -> StateWrite {
    let switching_on =
        PowerCycle::SwitchingOn { generation: view.next_generation(), tries: 0, is_urgent: true };
    let mut write = unlock_and_enter(view, Some(switching_on));
    write.state.record_mut(view.name).switched_off = Some(devices.clone());
    for (name, machine) in &view.config.nodes {
        if name == view.name || went_down.contains(&name) {
            write.state.record_mut(name).distrust(machine);
        }
    }
    let (what_happened, distrusted) = if went_down.is_empty() {
        ("no other node sent heartbeats any more".into(), view.name.into())
    } else {
        (format!("{} went down", few(went_down)), format!("{} and {}", view.name, few(went_down)))
    };
    let message = format!(
        "After its device was switched off, {what_happened}, so that device may power the wrong machine. It is \
         switched on again, and this node is not released. Check the cables of {distrusted}, and run outlive fence \
         test for each."
    );
    view.record_event(write, EventReason::WrongMachine, &message)
}

/// Enters a phase in which the node does not need the power-off lock. `None` ends the power cycle.
pub fn unlock_and_enter(view: &NodeView, phase: Option<PowerCycle>) -> StateWrite {
    view.write_state(|state| {
        state.drop_power_off_lock(view.name);
        state.record_mut(view.name).power_cycle = phase;
    })
}
