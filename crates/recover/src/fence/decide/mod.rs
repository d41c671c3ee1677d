//! Chooses the fencer's next step for one node.
//!
//! A decision is pure. If it needs a newer reading, it returns the step that takes one, and is then asked again. A
//! function named `check…` returns the [`WaitReason`] that forbids something as its error.

mod arming;
mod cached_devices;
mod device_identity;
mod distrust;
mod drill;
mod drill_limits;
mod meter;
mod outage;
mod pods;
mod power_off;
mod power_off_limits;
mod power_test;
mod proof;
mod restore_power;
mod return_to_service;
pub mod step;
mod sync_state;
pub mod wait_reason;
mod watchdog_test;

use std::time::Duration;

pub(super) use arming::check_armed;
pub use arming::disarm_nodes_without_a_worker;
pub(super) use cached_devices::{
    check_off_is_own, check_off_would_be_proof, check_power_loss_would_be_proven,
};
pub use distrust::DISTRUST_ANNOTATION;
pub use drill::longest_without_power;
pub use drill_limits::POWER_ON_IS_FALSE;
pub(super) use meter::has_news as meter_has_news;
pub(super) use power_off_limits::{
    check_node, check_other_nodes, check_quorum, check_storage, expected_wait,
};
use step::FenceStep;
use wait_reason::WaitReason;

use super::config::device::{Power, PowerDevice};
use super::observe::node::NodeObservations;
use super::observe::node_view::{BUSY_PERIOD, NodeView};
use super::observe::power_reading::PowerReading;
use super::observe::site::SiteObservations;
use super::state::FenceTest;

/// The devices of a healthy node are read this often, so that a fault shows before an outage does.
const ROUTINE_PERIOD: Duration = Duration::from_secs(60);
const PERIOD_WHILE_UNREADABLE: Duration = Duration::from_secs(10);
const PERIOD_WHILE_IN_DOUBT: Duration = Duration::from_secs(2);

pub fn next_step(
    site: &SiteObservations,
    node: &str,
    observed: &NodeObservations,
    now: Duration,
) -> FenceStep {
    let view = match NodeView::new(site, node, observed, now) {
        Ok(view) => view,
        Err(_) if restore_power::needs_emergency_power_on(site, node, observed, now) => {
            return FenceStep::EmergencyPowerOn;
        }
        Err(reason) => return FenceStep::Wait(reason),
    };
    if drill::needs_emergency_power_on(&view) {
        return FenceStep::EmergencyPowerOn;
    }
    let step = decide(&view);
    // These two writes happen only while the fencer waits, so that a write which keeps failing delays no release.
    if matches!(step, FenceStep::Wait(_)) {
        if let Some(edit) = arming::next(&view) {
            return FenceStep::EditLease(edit);
        }
        if let Some(annotate) = distrust::copy_to_node(&view) {
            return annotate;
        }
    }
    step
}

fn decide(view: &NodeView) -> FenceStep {
    let period = if view.observed.may_have_lost_a_reading() { BUSY_PERIOD } else { ROUTINE_PERIOD };
    let Some(reading) = view.recent_power_reading(period) else {
        return FenceStep::ReadPower;
    };
    // Everything below relies on the stored state, so the state must first agree with what was observed.
    if let Some(write) = sync_state::next(view, reading) {
        return write.into();
    }
    // A machine that the fencer switched off must come on again, whatever else is happening to its node.
    if let Some(step) = restore_power::next(view) {
        return step;
    }
    // Once a drill has silenced the node, that silence is handled as any other outage.
    if let Some(step) = drill::next(view) {
        return step;
    }
    // A test silences the node on purpose, so that silence must not be handled as an outage.
    if let Some(FenceTest::Resetting(test)) = &view.record.test {
        return watchdog_test::next(view, test);
    }
    if view.record.is_under_test() {
        return power_test::next(view);
    }
    if view.node.is_released_by_the_fencer() {
        return return_to_service::next(view);
    }
    if view.record.release.is_some() {
        return return_to_service::record_end_of_release(view);
    }
    // The fencer does not know why someone else set the taint, so it never removes that taint.
    if view.node.is_released() {
        return FenceStep::Wait(WaitReason::ReleasedByAnother);
    }
    if view.is_silent() {
        return outage::next(view);
    }
    while_healthy(view, reading)
}

fn while_healthy(view: &NodeView, reading: &PowerReading) -> FenceStep {
    // A meter counts only once it has shown a draw in the present boot, so a reboot calls for a new reading.
    let has_rebooted = reading.node.boot_id() != view.node.boot_id();
    if has_rebooted && view.now >= reading.ended + BUSY_PERIOD {
        return FenceStep::ReadPower;
    }
    if view.recent_power_reading(period_while_healthy(view, reading)).is_none() {
        return FenceStep::ReadPower;
    }
    pods::restore_kept_pods(view).unwrap_or(FenceStep::Wait(WaitReason::Healthy))
}

fn period_while_healthy(view: &NodeView, reading: &PowerReading) -> Duration {
    let has_drawn_power = view.meter().is_some_and(|meter| !meter.is_unreliable);
    let is_in_doubt = reading.any_reads(Power::Off)
        || view.observed.has_an_open_doubt()
        || (has_drawn_power && view.observed.no_draw.has_begun());
    // A cached sensor's fall counts only between two readings that are close together.
    let is_cached = view.machine.power.iter().any(PowerDevice::is_cached);
    if view.record.power_cycle.is_some() || view.heartbeat_is_late() {
        view.period()
    } else if (is_in_doubt || is_cached) && !view.is_distrusted() {
        PERIOD_WHILE_IN_DOUBT
    } else if reading.entries_that_read(Power::On).len() < reading.devices.len() {
        PERIOD_WHILE_UNREADABLE
    } else {
        ROUTINE_PERIOD
    }
}
