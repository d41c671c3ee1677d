//! The next step for a node that has stopped sending heartbeats and is not released: release it, switch it off, or
//! say why not. `proof.rs` makes that choice, and this file turns it into a step with its Event.

use std::time::Duration;

use outlive_model::text::few;

use super::power_off::{self, PowerOffCause};
use super::proof::{self, OutageAction};
use super::step::FenceStep;
use super::wait_reason::{WaitEvent, WaitReason};
use super::{distrust, pods};
use crate::fence::config::FenceMode;
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::{BUSY_PERIOD, Fetched, NodeView};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::workloads::NodeWorkloads;

/// See [`WaitEvent::AfterAShortSilence`].
const SHORT_SILENCE: Duration = Duration::from_secs(45);

pub fn next(view: &NodeView) -> FenceStep {
    // The workloads are read first, because the power reading must still be fresh when the fencer acts on it.
    let workloads = match view.recent_workloads(view.heartbeats.quiet_since, view.period()) {
        Fetched::TooOld => return FenceStep::ReadWorkloads,
        Fetched::Failed(reason) => Err(reason),
        Fetched::Current(workloads) => Ok(workloads),
    };
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return FenceStep::ReadPower;
    };
    // A watch can be late, so only a direct read after `suspectAfter` shows that the heartbeats have stopped.
    if view.silence(reading) < view.config.suspect_after {
        return FenceStep::ReadPower;
    }
    let workloads = match workloads {
        Ok(workloads) => workloads,
        Err(reason) => return wait(view, reading, reason),
    };
    if let Some(lease) = proof::lease_renewed_long_after_off(view, workloads) {
        let evidence =
            format!("Its devices read Off while a program there goes on renewing the lease {lease}");
        return distrust::distrust_wiring(view, &evidence).into();
    }
    match proof::choose_action(view, reading, workloads) {
        Ok(OutageAction::Release) => release(view, reading, workloads),
        Ok(OutageAction::SwitchOff(cause)) => switch_off(view, reading, workloads, cause),
        Ok(OutageAction::RevokeLease(edit)) => FenceStep::EditLease(edit),
        Ok(OutageAction::WouldRevokeLease) => {
            let evidence = format!("{}, and its watchdog would have reset it", silent_for(view, reading));
            would_release(view, workloads, &evidence)
        }
        Err(reason) => {
            // A wait with an end leads to a release, so the Pods to keep must be safe from eviction until then.
            if reason.due().is_some()
                && let Some(step) = pods::keep_before_kubernetes_evicts(view, reading, workloads)
            {
                return step;
            }
            wait(view, reading, reason)
        }
    }
}

fn release(view: &NodeView, reading: &PowerReading, workloads: &NodeWorkloads) -> FenceStep {
    if !workloads.would_move {
        return FenceStep::Wait(WaitReason::NothingWouldMove);
    }
    if view.config.mode == FenceMode::Observe {
        return would_release(view, workloads, &format!("{} and reads Off", silent_for(view, reading)));
    }
    if let Some(step) = pods::keep_before_taint(view, workloads) {
        return step;
    }
    view.change_node(pods::taint_for(workloads), reading)
}

fn would_release(view: &NodeView, workloads: &NodeWorkloads, evidence: &str) -> FenceStep {
    let message =
        format!("{evidence}. Under enforce it would be released now{}.", pods::release_effects(workloads));
    match view.record_event_once(EventReason::WouldRelease, &message) {
        Some(write) => write.into(),
        None => FenceStep::Wait(WaitReason::Observing { would: "release it" }),
    }
}

fn switch_off(
    view: &NodeView,
    reading: &PowerReading,
    workloads: &NodeWorkloads,
    cause: PowerOffCause,
) -> FenceStep {
    let evidence = match cause {
        PowerOffCause::DrawsNoPower => format!("{} and draws no power", silent_for(view, reading)),
        PowerOffCause::SilentForTooLong | PowerOffCause::Drill => {
            format!("{} and reads On", silent_for(view, reading))
        }
    };
    if let Err(reason) = view.check_enforcing("switch it off") {
        let message = format!(
            "{evidence}. Under enforce it would be switched off now, and released once it reads Off{}.{}",
            pods::release_effects(workloads),
            if view.config.power_on { " It would then be switched on again." } else { "" }
        );
        return match view.record_event_once(EventReason::WouldSwitchOff, &message) {
            Some(write) => write.into(),
            None => FenceStep::Wait(reason),
        };
    }
    // The Pods are edited before the power-off, so that the machine stays on if an edit is refused.
    if let Some(step) = pods::keep_before_taint(view, workloads) {
        return step;
    }
    let mut write = power_off::record_command(view, reading, cause);
    let is_first_command = view.record.power_cycle.is_none();
    if is_first_command {
        let message = match cause {
            PowerOffCause::DrawsNoPower => {
                format!("{evidence}. Its plug is switched off, so that it can be released.")
            }
            PowerOffCause::SilentForTooLong | PowerOffCause::Drill => {
                format!("{evidence}. It is switched off, to free {}.", few(&workloads.waiting))
            }
        };
        write = view.record_event(write, EventReason::SwitchingOff, &message);
    }
    view.write_and_switch(write, Power::Off, reading.entries_that_read(Power::On), reading)
}

/// Waits, and records the reason in an Event once in each outage.
fn wait(view: &NodeView, reading: &PowerReading, reason: WaitReason) -> FenceStep {
    // The wait is over, but the reading began before its end.
    if reason.due().is_some_and(|due| view.now >= due) {
        return FenceStep::ReadPower;
    }
    // The second Off must follow the first soon, also on a node that is otherwise read seldom.
    if reason == WaitReason::ConfirmingOff && view.recent_power_reading(BUSY_PERIOD).is_none() {
        return FenceStep::ReadPower;
    }
    let code = reason.code();
    let when = code.properties().event;
    let needs_event = match when {
        WaitEvent::Never => false,
        WaitEvent::AtOnce => true,
        WaitEvent::UnlessOneReadingWasLost => !view.observed.may_have_lost_a_reading(),
        WaitEvent::AfterAShortSilence => view.silence(reading) >= view.config.force_after.min(SHORT_SILENCE),
        WaitEvent::AtForceAfter => view.silence(reading) >= view.config.force_after,
    };
    if !needs_event || view.record.outage.has_wait(code) {
        return FenceStep::Wait(reason);
    }
    let silent = silent_for(view, reading);
    let write = view.write(|record| record.outage.add_wait(code));
    if when == WaitEvent::AtForceAfter {
        let message = format!("{silent} and reads On, but {reason}.");
        return view.record_event(write, EventReason::LastCopy, &message).into();
    }
    let message = match reason.due() {
        Some(due) => format!(
            "{silent}, and is not released: {reason} in {} s.",
            due.saturating_sub(view.now).as_secs()
        ),
        None => format!("{silent}, and is not released: {reason}."),
    };
    view.record_event(write, EventReason::NotFenced, &message).into()
}

fn silent_for(view: &NodeView, reading: &PowerReading) -> String {
    format!("It has been silent for {} s", view.silence(reading).as_secs())
}
