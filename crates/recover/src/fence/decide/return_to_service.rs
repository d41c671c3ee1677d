//! The next step for a node that the fencer has tainted: complete the release, follow the workloads, and remove the
//! taint once the machine is back.
//!
//! Each step follows from what is stored and observed, so another replica can continue where one was killed.

use std::time::Duration;

use outlive_model::object::node::RELEASED_BOOT;
use outlive_model::text::few;

use super::step::{FenceStep, NodeChange, StateWrite};
use super::wait_reason::WaitReason;
use super::{pods, restore_power};
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::{Fetched, NodeView};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::ReleaseRecord;

/// The fencer follows the workloads for this long after a release.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(600);

pub fn next(view: &NodeView) -> FenceStep {
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return FenceStep::ReadPower;
    };
    // The watch has shown the taint, but the reading is from before it.
    if !reading.node.is_released_by_the_fencer() {
        return FenceStep::ReadPower;
    }
    if let Some(step) = pods::after_taint(view, reading) {
        return step;
    }
    let Some(release) = &view.record.release else {
        return complete_release(view, reading);
    };
    if let Some(warning) = reading.node.never_off_warning() {
        return report_never_off(view, reading, &warning);
    }
    // With no workload to follow and the node still down, reading the workloads would show nothing of use.
    if release.awaited.is_empty() && !reading.node.is_ready() {
        return FenceStep::Wait(why_still_down(view));
    }
    let workloads = match view.recent_workloads(view.record_changed_at(), view.period() / 2) {
        Fetched::TooOld => return FenceStep::ReadWorkloads,
        Fetched::Failed(reason) => return FenceStep::Wait(reason),
        Fetched::Current(workloads) => workloads,
    };
    if let Some(write) = follow_workloads(view, release, workloads) {
        return write.into();
    }
    // The taint has gone since the power reading, and the next reading will show that.
    if !workloads.of_a_released_node {
        return FenceStep::Wait(WaitReason::StillDown);
    }
    // Without the taint, the node would start the old Pods again beside their replacements.
    if !workloads.leftovers.is_empty() {
        return FenceStep::Wait(WaitReason::Leftovers(workloads.leftovers.clone()));
    }
    match check_may_remove_taint(view, reading) {
        Ok(()) => view.change_node(NodeChange::RemoveTaint, reading),
        Err(reason) => FenceStep::Wait(reason),
    }
}

/// Takes the steps that follow the taint, and then records the release.
fn complete_release(view: &NodeView, reading: &PowerReading) -> FenceStep {
    // Kubernetes removes no Pod from a node that still says Ready.
    if is_in_released_boot(reading) && !reading.node.is_marked_unreachable() {
        return view.change_node(NodeChange::MarkSilent, reading);
    }
    let mut workloads = match view.recent_workloads(Duration::ZERO, view.period()) {
        Fetched::TooOld => return FenceStep::ReadWorkloads,
        Fetched::Failed(reason) => return FenceStep::Wait(reason),
        Fetched::Current(workloads) => workloads,
    };
    // A Pod that tolerates the taint leaves its Services only once it is marked as not ready.
    if reading.node.is_marked_unreachable() && workloads.pods.iter().any(|pod| pod.ready) {
        return FenceStep::MarkPods;
    }
    // The taint removes Pods within a second, so only a reading from before it has them all.
    if let Some(before_taint) = &view.observed.workloads_before_taint
        && before_taint.began >= view.heartbeats.quiet_since
        && let Ok(earlier) = &before_taint.workloads
    {
        workloads = earlier;
    }
    let release = ReleaseRecord { generation: view.next_generation(), awaited: workloads.awaited.clone() };
    let proof =
        if is_released_by_watchdog(view, reading) { "its watchdog lease ran out" } else { "read Off" };
    let message = format!("It was silent and {proof}, and is released{}.", pods::release_effects(workloads));
    view.record_event(view.write(|record| record.release = Some(release)), EventReason::Released, &message)
        .into()
}

/// The machine ran through its release, so whatever gave the proof is wrong.
fn report_never_off(view: &NodeView, reading: &PowerReading, warning: &str) -> FenceStep {
    let by_watchdog = view.machine.power.is_empty() || is_released_by_watchdog(view, reading);
    let is_distrusted = if by_watchdog { view.record.watchdog_is_distrusted } else { view.is_distrusted() };
    if is_distrusted && view.record.outage.has_event(EventReason::NeverOff) {
        return FenceStep::Wait(WaitReason::NeverOff);
    }
    let write = view.write(|record| {
        if by_watchdog {
            record.distrust_watchdog();
        } else {
            record.distrust(view.machine);
        }
        record.outage.add_event(EventReason::NeverOff);
    });
    let fault = if by_watchdog {
        "Its watchdog did not reset it"
    } else {
        "Its devices read Off, so its wiring is wrong"
    };
    let message = format!("DANGER: {warning}. {fault}, and is trusted no more.");
    view.record_event(write, EventReason::NeverOff, &message).into()
}

/// Records an Event as each workload comes back, because a workload that fits on no other node never does.
fn follow_workloads(
    view: &NodeView,
    release: &ReleaseRecord,
    workloads: &NodeWorkloads,
) -> Option<StateWrite> {
    let await_only = |awaited| {
        view.write(|record| record.release = Some(ReleaseRecord { generation: release.generation, awaited }))
    };
    let (not_back, back): (Vec<_>, Vec<_>) =
        release.awaited.iter().cloned().partition(|controller| workloads.not_back.contains(controller));
    if !back.is_empty() {
        let rest = if not_back.is_empty() {
            "All workloads are back".into()
        } else {
            format!("Not yet: {}", few(&not_back))
        };
        let message = format!("Ready on other nodes: {}. {rest}.", few(&back));
        return Some(view.record_event(await_only(not_back), EventReason::WorkloadsBack, &message));
    }
    let age = view.age(release.generation);
    if not_back.is_empty() || age < TIME_TO_COME_BACK {
        return None;
    }
    let message =
        format!("Not Ready {} s after the release: {}. Run: outlive why", age.as_secs(), few(&not_back));
    Some(view.record_event(await_only(Vec::new()), EventReason::WorkloadsNotBack, &message))
}

fn check_may_remove_taint(view: &NodeView, reading: &PowerReading) -> Result<(), WaitReason> {
    if !reading.node.is_ready() || view.is_silent() {
        return Err(why_still_down(view));
    }
    let Some(ready_since) = view.heartbeats.ready_since else {
        return Err(why_still_down(view));
    };
    // A node with a boot ID that is Ready in the released boot was reported as never off before this point.
    if is_in_released_boot(reading) {
        return Err(WaitReason::NoBootId);
    }
    view.check_not_paused()?;
    view.check_enforcing("remove its taint")?;
    // Only a heartbeat after the wait shows that the node was Ready all along, and did not die just before its end.
    let due = ready_since + view.config.return_after;
    if view.heartbeats.quiet_since < due {
        return Err(WaitReason::Settling { due });
    }
    Ok(())
}

fn why_still_down(view: &NodeView) -> WaitReason {
    if view.record.switched_off.is_some()
        && let Err(reason) = restore_power::check_may_switch_on(view)
    {
        return reason;
    }
    WaitReason::StillDown
}

/// Closes the record of a release whose taint is gone, or now belongs to someone else.
pub fn record_end_of_release(view: &NodeView) -> FenceStep {
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return FenceStep::ReadPower;
    };
    // The watch and the reading disagree, so one of them is out of date.
    if reading.node.is_released_by_the_fencer() {
        return FenceStep::ReadPower;
    }
    let message = if reading.node.is_released() {
        "Someone else has changed its taint, so the fencer leaves it alone."
    } else if !reading.node.is_ready() {
        "Someone has removed its taint, but it is still not Ready."
    } else if reading.node.spec.unschedulable {
        "Its taint is removed. It is still cordoned."
    } else {
        "Its taint is removed, and it is in service again."
    };
    let write = view.write(|record| {
        record.release = None;
        record.outage.clear();
    });
    view.record_event(write, EventReason::Returned, message).into()
}

fn released_boot(reading: &PowerReading) -> &str {
    reading.node.metadata.annotations.get(RELEASED_BOOT).unwrap_or_default()
}

fn is_in_released_boot(reading: &PowerReading) -> bool {
    released_boot(reading) == reading.node.boot_id()
}

fn is_released_by_watchdog(view: &NodeView, reading: &PowerReading) -> bool {
    view.watchdog().is_some_and(|watchdog| watchdog.lease.has_revoked(released_boot(reading)))
}
