//! Switches on again what the fencer switched off.

use std::time::Duration;

use outlive_model::text::few;

use super::step::{FenceStep, First, StateWrite};
use super::wait_reason::WaitReason;
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node::{NodeObservations, PowerReading};
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::site::SiteObservations;
use crate::fence::state::{FenceTest, PowerCycle, SwitchedDevices};

/// Among what has been told of an outage: a power-off has led to no release, so the next one has the limits of a force.
pub const NOT_RELEASED: &str = "switched-on-unreleased";

/// A machine stays off for this long, so that its supply runs empty and the release is not held up by a slow device.
const SHORTEST_OFF: Duration = Duration::from_secs(10);
/// A power-off that has led to no release by then is taken back.
const LONGEST_OFF: Duration = Duration::from_secs(120);
/// The wait before a command is repeated doubles from the first to the last of these.
const FIRST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const TRIES_BEFORE_THE_ALARM: u32 = 4;
/// A plug that trips on an overload must not be switched on for ever.
const TRIES: u32 = 12;
/// Without an API server for this long, a relay that may have taken it along is closed again.
const LONGEST_WITHOUT_AN_API_SERVER: Duration = Duration::from_secs(30);
/// The other replica may still have the configuration under which the devices were switched off.
const CONFIGURATION_SPREADS: Duration = Duration::from_secs(120);

/// The write that comes before the next command, if one is due.
pub fn next(view: &NodeView) -> First<Option<StateWrite>> {
    let Some(devices) = &view.record.switched_off else { return Ok(None) };
    if !view.machine.has_wiring(&devices.wiring) || !is_due(view) {
        return Ok(None);
    }
    match check(view) {
        Ok(()) => {}
        Err(WaitReason::LeftOff) => return Ok(tell_it_is_left_off(view)),
        Err(_) => return Ok(None),
    }
    let look = view.look_every(view.period())?;
    let (tries, is_urgent) = match view.record.power_cycle {
        Some(PowerCycle::SwitchingOn { tries, is_urgent, .. }) => (tries, is_urgent),
        _ => (0, false),
    };
    if let Err(hold) = view.check_readings(look) {
        return Ok(sound_the_alarm_if_overdue(view, &hold));
    }
    let cycle = PowerCycle::SwitchingOn { mark: view.next_generation(), tries: tries + 1, is_urgent };
    let mut write = view.write(|record| record.power_cycle = Some(cycle));
    if !view.node.is_released() && !view.record.has_told(NOT_RELEASED) {
        write.state.record_mut(view.name).told.push(NOT_RELEASED.into());
    }
    write.command = view.switch(Power::On, devices.entries.clone(), look)?;
    Ok(Some(match tries {
        0 if view.node.is_released() => view.record_event(
            write,
            EventReason::SwitchingOn,
            "It is released, so its power is switched on again.",
        ),
        0 => view.record_event(
            write,
            EventReason::SwitchingOn,
            "It was not released, and its power is switched on again.",
        ),
        TRIES_BEFORE_THE_ALARM => sound_the_alarm(view, write, "its device still reads Off"),
        _ => write,
    }))
}

/// Why what the fencer switched off is left off for now.
pub fn check(view: &NodeView) -> Result<(), WaitReason> {
    if matches!(view.record.power_cycle, Some(PowerCycle::SwitchingOn { is_urgent: true, .. })) {
        return Ok(());
    }
    if !view.config.power_on {
        return Err(WaitReason::StillDown);
    }
    // This machine drew no power already, and a person may have it open on a table.
    let was_shut_down = view.node.spec.unschedulable || view.record.shutting_down.is_some();
    if was_shut_down && view.record.forced.is_none() {
        return Err(WaitReason::LeftOff);
    }
    view.check_not_paused()?;
    view.check_enforcing("switch it on")
}

/// Its own power button does nothing while the relay is open, so a person must be told.
fn tell_it_is_left_off(view: &NodeView) -> Option<StateWrite> {
    if view.record.has_told(&EventReason::LeftOff.name()) {
        return None;
    }
    let message = format!(
        "It drew no power, and was cordoned or shut down, so the fencer does not start it. To start it, switch on {}.",
        few(&view.machine.power)
    );
    Some(view.record_event(
        view.write(|record| record.told.push(EventReason::LeftOff.name())),
        EventReason::LeftOff,
        &message,
    ))
}

fn is_due(view: &NodeView) -> bool {
    let Some(cycle) = &view.record.power_cycle else { return true };
    let age = view.site.age(cycle.generation(), view.now);
    match cycle {
        PowerCycle::SwitchingOff(_) | PowerCycle::Ignored { .. } | PowerCycle::AwaitingHeartbeats { .. } => {
            false
        }
        PowerCycle::Off { .. } if view.node.is_released() => age >= SHORTEST_OFF,
        PowerCycle::Off { mark } => view.site.age_in_contact(*mark, view.now) >= LONGEST_OFF,
        PowerCycle::SwitchingOn { tries: 0, .. } => true,
        PowerCycle::SwitchingOn { tries, .. } => {
            *tries < TRIES && age >= (FIRST_WAIT * 2_u32.pow(tries - 1)).min(LONGEST_WAIT)
        }
    }
}

/// No try is spent on a device that does not answer, so that needs an alarm of its own.
fn sound_the_alarm_if_overdue(view: &NodeView, hold: &WaitReason) -> Option<StateWrite> {
    let age = view.site.age_in_contact(view.record.power_cycle.as_ref()?.generation(), view.now);
    let is_told = view.record.has_told(&EventReason::SwitchOnFailed.name());
    (age >= LONGEST_OFF && !is_told).then(|| sound_the_alarm(view, view.write(|_| {}), &hold.to_string()))
}

fn sound_the_alarm(view: &NodeView, mut write: StateWrite, cause: &str) -> StateWrite {
    write.state.record_mut(view.name).told.push(EventReason::SwitchOnFailed.name());
    let message = format!(
        "The fencer switched off {}, and cannot switch it on again: {cause}. Switch it on by hand.",
        few(&view.machine.power)
    );
    view.record_event(write, EventReason::SwitchOnFailed, &message)
}

/// Forgets a power-off once the devices read On again, whoever switched them.
pub fn forget(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    let devices = view.record.switched_off.as_ref()?;
    let forget = |keeps_the_cycle: bool| {
        view.write_state(|state| {
            let record = state.record_mut(view.name);
            record.switched_off = None;
            if !keeps_the_cycle {
                record.power_cycle = None;
                state.drop_power_off_lock(view.name);
            }
        })
    };
    if !view.machine.has_wiring(&devices.wiring) {
        let is_young =
            |cycle: &PowerCycle| view.site.age(cycle.generation(), view.now) < CONFIGURATION_SPREADS;
        if view.record.power_cycle.as_ref().is_some_and(is_young) {
            return None;
        }
        let message = "Its entry changed while the fencer had it switched off. If the old device is still off, \
                       switch it on by hand.";
        return Some(view.record_event(forget(false), EventReason::SwitchOnFailed, message));
    }
    match view.record.power_cycle {
        // The other nodes must still show whether one of them was cut.
        Some(PowerCycle::AwaitingHeartbeats { .. }) => None,
        _ if !is_on_again(view, look, devices) => None,
        Some(PowerCycle::SwitchingOff(_) | PowerCycle::Ignored { .. }) => Some(forget(true)),
        _ => Some(forget(false)),
    }
}

fn is_on_again(view: &NodeView, look: &PowerReading, devices: &SwitchedDevices) -> bool {
    view.check_readings(look).is_ok() && devices.entries.iter().all(|&entry| look.reads(entry, Power::On))
}

/// With swapped plugs, a test or a power-off can cut a server that the cluster needs. No write can then come before
/// the command that switches it on again.
pub fn rescue(
    memory: &SiteObservations,
    node: &str,
    dossier: &NodeObservations,
    now: Duration,
) -> Option<FenceStep> {
    let record = memory.state().record(node);
    let wiring = match (&record.test, &record.power_cycle) {
        (Some(FenceTest::SwitchedOff(trial)), _) => &trial.wiring,
        (_, Some(cycle)) if !cycle.may_have_cut_another_machine() => return None,
        (_, Some(PowerCycle::SwitchingOff(power_off))) => &power_off.devices.wiring,
        (_, Some(_)) => &record.switched_off.as_ref()?.wiring,
        (_, None) => return None,
    };
    let is_due = now >= memory.heartbeats.last_contact()? + LONGEST_WITHOUT_AN_API_SERVER
        && now >= dossier.next_emergency_power_on;
    (is_due && memory.config.nodes.get(node)?.has_wiring(wiring)).then_some(FenceStep::EmergencyPowerOn)
}
