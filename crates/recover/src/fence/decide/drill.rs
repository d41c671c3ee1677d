//! Runs the fencer's part of `outlive drill`: it cuts the power of a healthy node, and sees that the power returns.
//!
//! The cut is an ordinary power cycle. `power_off.rs` checks that it hit the right machine, `proof.rs` decides about
//! the release, and `restore_power.rs` switches the machine on. This file adds the start, the deadline and the end.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use outlive_model::text::few;

use super::drill_limits;
use super::power_off::{self, PowerOffCause};
use super::step::{FenceStep, StateWrite};
use super::wait_reason::{WaitCode, WaitReason, time};
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::{Fetched, NodeView};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::site::SiteObservations;
use crate::fence::state::{FenceDrill, PowerCycle, RunningDrill};

/// A drill waits this long for the release, on top of `suspectAfter`.
const TIME_TO_RELEASE: Duration = Duration::from_secs(120);
/// The fencer begins to switch on this long before the deadline, which leaves time for four commands.
const TIME_TO_SWITCH_ON: Duration = Duration::from_secs(40);
/// From this long before the deadline, a device that does not read On also gets commands without a write.
const LAST_RESORT: Duration = Duration::from_secs(25);
/// A lost command to switch off is repeated only within this time, and never on a machine that may be booting again.
const TIME_TO_SWITCH_OFF: Duration = Duration::from_secs(30);
/// While an API server answers, those commands end this long after the deadline, because a plug may trip on an overload.
const TIME_TO_KEEP_TRYING: SignedDuration = SignedDuration::from_secs(60);

/// The longest time from the cut until the power is on again.
pub fn longest_without_power(suspect_after: Duration) -> Duration {
    suspect_after + TIME_TO_RELEASE + TIME_TO_SWITCH_ON
}

/// Returns `None` if the node is to be handled like any other.
pub fn next(view: &NodeView) -> Option<FenceStep> {
    match view.record.drill.as_ref()? {
        FenceDrill::Asked { until, by, wiring } => answer_request(view, *until, by, wiring),
        FenceDrill::Running(drill) => follow(view, drill),
        FenceDrill::Ended { .. } | FenceDrill::Refused { .. } => None,
    }
}

fn answer_request(view: &NodeView, until: Timestamp, user: &str, wiring: &str) -> Option<FenceStep> {
    if view.site.clock(view.now) >= until {
        return Some(refuse(view, "no replica of the fencer could begin in time".into()));
    }
    // A replica on the node would die in the drill, and one with another wiring would cut something else.
    if view.is_own_node() || !view.machine.has_wiring(wiring) {
        return None;
    }
    let workloads = match view.recent_workloads(view.record_changed_at(), view.period()) {
        Fetched::TooOld => return Some(FenceStep::ReadWorkloads),
        Fetched::Failed(reason) => return Some(refuse(view, reason.to_string())),
        Fetched::Current(workloads) => workloads,
    };
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return Some(FenceStep::ReadPower);
    };
    if view.observed.may_have_lost_a_reading() {
        return None;
    }
    if let Err(cause) = drill_limits::check(view, reading, workloads) {
        return Some(refuse(view, cause));
    }
    if !drill_limits::every_node_has_answered(view) {
        return Some(FenceStep::Wait(WaitReason::InDrill));
    }
    let power_on_by = view.site.clock(view.now + longest_without_power(view.config.suspect_after));
    let drill = RunningDrill {
        generation: view.next_generation(),
        by: user.into(),
        wiring: view.machine.wiring.clone(),
        cut_at: view.site.clock(view.now),
        power_on_by,
        went_off: false,
        cut_short: None,
    };
    let message = format!(
        "Switching off {}, for a drill by {user}. The power is on again by {}.",
        few(&view.machine.power),
        time(power_on_by)
    );
    let write = view.record_event(record_command(view, reading, drill), EventReason::DrillStarted, &message);
    Some(view.write_and_switch(write, Power::Off, reading.entries_that_read(Power::On), reading))
}

fn refuse(view: &NodeView, cause: String) -> FenceStep {
    view.write(|record| record.drill = Some(FenceDrill::Refused { cause })).into()
}

fn record_command(view: &NodeView, reading: &PowerReading, drill: RunningDrill) -> StateWrite {
    let mut write = power_off::record_command(view, reading, PowerOffCause::Drill);
    let drill = RunningDrill { cut_at: view.site.clock(view.now), ..drill };
    write.state.record_mut(view.name).drill = Some(FenceDrill::Running(drill));
    write
}

fn follow(view: &NodeView, drill: &RunningDrill) -> Option<FenceStep> {
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return Some(FenceStep::ReadPower);
    };
    if must_repeat_the_command(view, drill, reading) {
        let write = record_command(view, reading, drill.clone());
        return Some(view.write_and_switch(write, Power::Off, reading.entries_that_read(Power::On), reading));
    }
    if view.is_silent() || view.node.is_released() || view.record.release.is_some() {
        return None;
    }
    Some(FenceStep::Wait(WaitReason::InDrill))
}

fn must_repeat_the_command(view: &NodeView, drill: &RunningDrill, reading: &PowerReading) -> bool {
    matches!(view.record.power_cycle, Some(PowerCycle::SwitchingOff(_)))
        && power_off::check_no_command_is_pending(view).is_ok()
        && drill.cut_short.is_none()
        && age(view.site, drill, view.now) < TIME_TO_SWITCH_OFF
        && !view.is_own_node()
        && view.machine.has_wiring(&drill.wiring)
        && view.check_readings(reading).is_ok()
        && reading.any_reads(Power::On)
        && drill_limits::other_nodes_send_heartbeats(view)
        && drill_limits::check_may_act(view).is_ok()
        && drill_limits::check_other_nodes(view, &reading.node).is_ok()
}

/// The write that the drill needs before anything else is decided, if it needs one.
pub fn sync(view: &NodeView) -> Option<StateWrite> {
    if let Some(lost) = view.site.lost_drill(view.name) {
        return Some(store_again(view, lost));
    }
    let drill = view.record.running_drill()?;
    let Some(cycle) = &view.record.power_cycle else {
        return if view.record.switched_off.is_none() { Some(end(view, drill)) } else { None };
    };
    let is_overdue = is_overdue(view.site, drill, view.now);
    let must_end = is_overdue || drill.cut_short.is_some();
    match cycle {
        // The command may still be on its way, so only the deadline ends this phase early.
        PowerCycle::SwitchingOff(power_off) if is_overdue => {
            let mut write = switch_on(view, true);
            write.state.record_mut(view.name).switched_off = Some(power_off.devices.clone());
            Some(write)
        }
        PowerCycle::AwaitingHeartbeats { .. } if must_end => Some(switch_on(view, true)),
        PowerCycle::Off { .. } if must_end => Some(switch_on(view, false)),
        // No release can come any more, so a longer outage would show nothing.
        PowerCycle::Off { .. } if !view.node.is_released() && !view.wirings_differ() => {
            let cut_short = Some(drill_limits::check_may_act(view).err()?);
            let drill = RunningDrill { cut_short, ..drill.clone() };
            Some(view.write(|record| record.drill = Some(FenceDrill::Running(drill))))
        }
        PowerCycle::SwitchingOff(_)
        | PowerCycle::Ignored { .. }
        | PowerCycle::AwaitingHeartbeats { .. }
        | PowerCycle::Off { .. }
        | PowerCycle::SwitchingOn { .. } => None,
    }
}

/// Until the other nodes have shown that they still have power, the Off must not become proof.
fn switch_on(view: &NodeView, may_have_cut_another_machine: bool) -> StateWrite {
    let generation = view.next_generation();
    let phase = PowerCycle::SwitchingOn { generation, tries: 0, is_urgent: may_have_cut_another_machine };
    power_off::unlock_and_enter(view, Some(phase))
}

/// Someone has deleted the state, and only the replicas still know that the power is cut.
fn store_again(view: &NodeView, lost: &RunningDrill) -> StateWrite {
    let generation = view.next_generation();
    let cut_short = Some("the fencer's state was deleted".into());
    view.write(|record| {
        record.drill = Some(FenceDrill::Running(RunningDrill { generation, cut_short, ..lost.clone() }));
        record.power_cycle.get_or_insert_with(|| power_off::after_unknown_commands(view, &lost.wiring));
    })
}

fn end(view: &NodeView, drill: &RunningDrill) -> StateWrite {
    let problem = if !view.machine.has_wiring(&drill.wiring) {
        Some("its entry changed during the drill, and the old devices may be left off".into())
    } else if view.is_distrusted() {
        Some(WaitReason::Distrusted { node: view.name.into() }.to_string())
    } else if drill.cut_short.is_none() && !drill.went_off {
        Some("the fencer never saw all its devices read Off".into())
    } else {
        drill.cut_short.clone()
    };
    let message = match &problem {
        Some(problem) => format!("The drill has ended early: {problem}."),
        None => "Its devices read On again after the drill.".into(),
    };
    let write = view.write(|record| {
        record.drill = Some(FenceDrill::Ended { cut_at: drill.cut_at, problem });
        // The machine is booting after its drill, and no Event must warn of that as if it might hang.
        if view.is_silent() && !view.node.is_released() {
            record.outage.add_wait(WaitCode::MayBeBooting);
            record.outage.add_wait(WaitCode::NothingToFree);
        }
    });
    view.record_event(write, EventReason::DrillEnded, &message)
}

/// A replica that restarts counts from its own start, and the API server's clock can be set back. So the age is the
/// greater of the two.
fn age(site: &SiteObservations, drill: &RunningDrill, now: Duration) -> Duration {
    let time_left = Duration::try_from(drill.power_on_by.duration_since(site.clock(now))).unwrap_or_default();
    let by_the_clock = longest_without_power(site.config.suspect_after).saturating_sub(time_left);
    by_the_clock.max(site.age(drill.generation, now))
}

fn is_overdue(site: &SiteObservations, drill: &RunningDrill, now: Duration) -> bool {
    age(site, drill, now) + TIME_TO_SWITCH_ON >= longest_without_power(site.config.suspect_after)
}

fn is_recent(site: &SiteObservations, drill: &RunningDrill, now: Duration) -> bool {
    site.clock(now).duration_since(drill.power_on_by) < TIME_TO_KEEP_TRYING
}

/// The usual way to switch on needs a reading and a write. An API server may answer and still refuse writes, as when
/// etcd is full, and a device may take commands though its readings fail.
pub fn needs_emergency_power_on(view: &NodeView) -> bool {
    let Some(drill) = view.record.running_drill().or(view.site.lost_drill(view.name)) else { return false };
    let longest = longest_without_power(view.config.suspect_after);
    let is_late = age(view.site, drill, view.now) + LAST_RESORT >= longest;
    let is_on = view.observed.valid_power_reading().is_some_and(|reading| reading.all_read(Power::On));
    let is_another_device =
        view.observed.last_power_reading().is_some_and(|reading| view.check_identities(reading).is_err());
    is_late
        && !is_on
        && !is_another_device
        && is_recent(view.site, drill, view.now)
        && view.machine.has_wiring(&drill.wiring)
        && view.now >= view.observed.next_overdue_power_on
}

/// The wiring that a replica must switch on without a write, because it cannot follow the drill any more.
/// `has_lost_the_api_server` is false if the cause is a damaged state, a deleted Node or a short outage.
pub fn wiring_to_switch_on_blindly<'a>(
    site: &'a SiteObservations,
    node: &str,
    has_lost_the_api_server: bool,
    now: Duration,
) -> Option<&'a str> {
    let drill = match &site.state().record(node).drill {
        // The other replica may have cut the power since this one last read the state.
        Some(FenceDrill::Asked { wiring, .. }) if has_lost_the_api_server => return Some(wiring),
        Some(FenceDrill::Running(drill)) => drill,
        Some(FenceDrill::Asked { .. } | FenceDrill::Ended { .. } | FenceDrill::Refused { .. }) => {
            return None;
        }
        None => site.lost_drill(node)?,
    };
    if has_lost_the_api_server || (is_overdue(site, drill, now) && is_recent(site, drill, now)) {
        Some(&drill.wiring)
    } else {
        None
    }
}
