//! Switches on again what the fencer switched off.

use std::time::Duration;

use outlive_model::text::few;

use super::step::{FenceStep, StateWrite};
use super::wait_reason::WaitReason;
use super::{cached_devices, drill};
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node::NodeObservations;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::site::SiteObservations;
use crate::fence::state::{FenceTest, NodeRecord, PowerCycle, SwitchedDevices};

/// A machine stays off for this long, so that its supply runs empty, and a slow device does not delay the release.
const SHORTEST_OFF: Duration = Duration::from_secs(10);
/// If a power-off has led to no release after this time, the fencer switches the machine on again.
const LONGEST_OFF: Duration = Duration::from_secs(120);
/// The wait before a command is repeated doubles each time, from `FIRST_WAIT` up to `LONGEST_WAIT`.
const FIRST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const TRIES_BEFORE_WARNING: u32 = 4;
/// A plug that trips on an overload must not be switched on for ever.
const TRIES: u32 = 12;
/// After this time without an API server, the fencer closes a relay that may have cut that server's power.
const LONGEST_WITHOUT_AN_API_SERVER: Duration = Duration::from_secs(30);
/// For this long, the other replica may still have the configuration under which the devices were switched off.
const TIME_FOR_CONFIG_TO_SPREAD: Duration = Duration::from_secs(120);

/// Returns `None` if there is nothing to switch on just now.
pub fn next(view: &NodeView) -> Option<FenceStep> {
    let devices = view.record.switched_off.as_ref()?;
    if !view.machine.has_wiring(&devices.wiring) || !command_is_due(view) {
        return None;
    }
    if let Err(reason) = check_may_switch_on(view) {
        return if reason == WaitReason::LeftOff { report_left_off(view).map(FenceStep::from) } else { None };
    }
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return Some(FenceStep::ReadPower);
    };
    if let Err(reason) = view.check_readings(reading) {
        return warn_if_unreadable_for_long(view, &reason).map(FenceStep::from);
    }
    Some(view.write_and_switch(record_command(view), Power::On, devices.entries.clone(), reading))
}

/// The write that must be stored before each command to switch on.
fn record_command(view: &NodeView) -> StateWrite {
    let (tries, is_urgent) = match view.record.power_cycle {
        Some(PowerCycle::SwitchingOn { tries, is_urgent, .. }) => (tries, is_urgent),
        _ => (0, false),
    };
    let write = view.write(|record| {
        let generation = view.next_generation();
        record.power_cycle = Some(PowerCycle::SwitchingOn { generation, tries: tries + 1, is_urgent });
        if !view.node.is_released() {
            record.outage.set_switched_on_unreleased();
        }
    });
    if tries == 0 {
        let message = if view.node.is_released() {
            "It is released, so its power is switched on again."
        } else {
            "It was not released, and its power is switched on again."
        };
        view.record_event(write, EventReason::SwitchingOn, message)
    } else if tries == TRIES_BEFORE_WARNING {
        warn_cannot_switch_on(view, write, "its device still reads Off")
    } else {
        write
    }
}

/// Continues the work of a power test whose own commands did not switch the devices on again.
pub fn take_over_from_test(view: &NodeView, record: &mut NodeRecord, wiring: &str) {
    let entries = (0..view.machine.power.len()).collect();
    record.switched_off = Some(SwitchedDevices { wiring: wiring.into(), entries });
    record.power_cycle =
        Some(PowerCycle::SwitchingOn { generation: view.next_generation(), tries: 1, is_urgent: true });
}

pub fn check_may_switch_on(view: &NodeView) -> Result<(), WaitReason> {
    if matches!(view.record.power_cycle, Some(PowerCycle::SwitchingOn { is_urgent: true, .. })) {
        return Ok(());
    }
    // The machine was healthy, and whoever asked for the drill was promised that its power returns.
    if view.record.running_drill().is_some() {
        return Ok(());
    }
    if !view.config.power_on {
        return Err(WaitReason::StillDown);
    }
    // This machine drew no power even before the fencer switched it off, and a person may have it open on a table.
    let was_shut_down = view.node.spec.unschedulable || view.record.shutting_down.is_some();
    if was_shut_down && view.record.last_power_off.is_none() {
        return Err(WaitReason::LeftOff);
    }
    view.check_not_paused()?;
    view.check_enforcing("switch it on")
}

fn command_is_due(view: &NodeView) -> bool {
    let Some(cycle) = &view.record.power_cycle else { return true };
    let age = view.age(cycle.generation());
    match cycle {
        PowerCycle::SwitchingOff(_) | PowerCycle::Ignored { .. } | PowerCycle::AwaitingHeartbeats { .. } => {
            false
        }
        PowerCycle::Off { .. } if view.node.is_released() => age >= SHORTEST_OFF,
        PowerCycle::Off { generation } => view.age_in_contact(*generation) >= LONGEST_OFF,
        PowerCycle::SwitchingOn { tries: 0, .. } => true,
        PowerCycle::SwitchingOn { tries, .. } => {
            *tries < TRIES && age >= (FIRST_WAIT * 2_u32.pow(tries - 1)).min(LONGEST_WAIT)
        }
    }
}

/// The machine's own power button does nothing while the relay is open, so a person must know about the relay.
fn report_left_off(view: &NodeView) -> Option<StateWrite> {
    let message = format!(
        "It drew no power, and was cordoned or shut down, so the fencer does not start it. To start it, switch on {}.",
        few(&view.machine.power)
    );
    view.record_event_once(EventReason::LeftOff, &message)
}

/// The fencer spends no try on a device that does not answer, so the count of tries would never lead to a warning.
fn warn_if_unreadable_for_long(view: &NodeView, unreadable: &WaitReason) -> Option<StateWrite> {
    let age = view.age_in_contact(view.record.power_cycle.as_ref()?.generation());
    if age < LONGEST_OFF || view.record.outage.has_event(EventReason::SwitchOnFailed) {
        return None;
    }
    Some(warn_cannot_switch_on(view, view.write(|_| {}), &unreadable.to_string()))
}

fn warn_cannot_switch_on(view: &NodeView, mut write: StateWrite, cause: &str) -> StateWrite {
    write.state.record_mut(view.name).outage.add_event(EventReason::SwitchOnFailed);
    let message = format!(
        "The fencer switched off {}, and cannot switch it on again: {cause}. Switch it on by hand.",
        few(&view.machine.power)
    );
    view.record_event(write, EventReason::SwitchOnFailed, &message)
}

/// Forgets a power-off once the devices read On again, whoever switched them on.
pub fn forget_power_off(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    let devices = view.record.switched_off.as_ref()?;
    let cycle = view.record.power_cycle.as_ref();
    if !view.machine.has_wiring(&devices.wiring) {
        if cycle.is_some_and(|cycle| view.age(cycle.generation()) < TIME_FOR_CONFIG_TO_SPREAD) {
            return None;
        }
        let message = "Its entry changed while the fencer had it switched off. If the old device is still off, \
                       switch it on by hand.";
        return Some(view.record_event(end_power_cycle(view), EventReason::SwitchOnFailed, message));
    }
    let is_on_again = view.check_readings(reading).is_ok()
        && devices.entries.iter().all(|&entry| reading.reads(entry, Power::On));
    if !is_on_again {
        return None;
    }
    match cycle {
        // The other nodes must still show whether one of them lost power.
        Some(PowerCycle::AwaitingHeartbeats { .. }) => None,
        // A cached On may be older than the fencer's Off, so it counts only after a command to switch on.
        Some(PowerCycle::SwitchingOn { tries: 0, is_urgent: true, .. })
            if devices.entries.iter().any(|&entry| cached_devices::is_cached(view, entry)) =>
        {
            None
        }
        // The fencer is still trying to switch the machine off, so the power cycle goes on.
        Some(PowerCycle::SwitchingOff(_) | PowerCycle::Ignored { .. }) => {
            Some(view.write(|record| record.switched_off = None))
        }
        Some(PowerCycle::Off { .. } | PowerCycle::SwitchingOn { .. }) | None => Some(end_power_cycle(view)),
    }
}

fn end_power_cycle(view: &NodeView) -> StateWrite {
    view.write_state(|state| {
        let record = state.record_mut(view.name);
        record.switched_off = None;
        record.power_cycle = None;
        state.drop_power_off_lock(view.name);
    })
}

/// With swapped plugs, a test or a power-off can cut a server that the cluster needs. The fencer can then write no
/// state, so it must switch the devices on again without a write. A drill ends in the same way, whatever it has cut.
pub fn needs_emergency_power_on(
    site: &SiteObservations,
    node: &str,
    observed: &NodeObservations,
    now: Duration,
) -> bool {
    let Some(last_contact) = site.heartbeats.last_contact() else { return false };
    let has_lost_the_api_server = now >= last_contact + LONGEST_WITHOUT_AN_API_SERVER;
    let mut wiring = drill::wiring_to_switch_on_blindly(site, node, has_lost_the_api_server, now);
    if wiring.is_none() && has_lost_the_api_server {
        wiring = wiring_that_may_have_cut_another_machine(site.state().record(node));
    }
    let Some(wiring) = wiring else { return false };
    now >= observed.next_emergency_power_on
        && site.config.nodes.get(node).is_some_and(|machine| machine.has_wiring(wiring))
}

fn wiring_that_may_have_cut_another_machine(record: &NodeRecord) -> Option<&str> {
    if let Some(FenceTest::SwitchedOff(test)) = &record.test {
        return Some(&test.wiring);
    }
    let cycle = record.power_cycle.as_ref()?;
    if !cycle.may_have_cut_another_machine() {
        return None;
    }
    if let PowerCycle::SwitchingOff(power_off) = cycle {
        return Some(&power_off.devices.wiring);
    }
    Some(&record.switched_off.as_ref()?.wiring)
}
