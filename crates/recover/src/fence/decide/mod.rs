//! The fencer's next step for one node.

pub mod arming;
pub mod device_identity;
pub mod distrust;
pub mod outage;
pub mod pods;
pub mod power_off;
pub mod power_off_limits;
pub mod power_test;
pub mod restore_power;
pub mod return_to_service;
pub mod step;
pub mod sync_state;
pub mod wait_reason;
pub mod watchdog_test;
pub mod watchdog_wait_reason;

use std::time::Duration;

use step::{FenceStep, First};
use wait_reason::WaitReason;

use super::config::device::Power;
use super::observe::node::{NodeObservations, PowerReading};
use super::observe::node_view::{BUSY_PERIOD, NodeView};
use super::observe::site::SiteObservations;
use super::state::FenceTest;

/// How often the devices of a node that is heard are read, so that a fault shows before the outage.
const ROUTINE: Duration = Duration::from_secs(60);
const WHILE_UNREADABLE: Duration = Duration::from_secs(10);
const WHILE_IN_DOUBT: Duration = Duration::from_secs(2);

pub fn next_step(
    memory: &SiteObservations,
    node: &str,
    dossier: &NodeObservations,
    now: Duration,
) -> FenceStep {
    match NodeView::new(memory, node, dossier, now) {
        // An order and an annotation come last, so that one which cannot be written holds no release back.
        Ok(view) => match decide(&view).unwrap_or_else(|first| first) {
            FenceStep::Wait(hold) => {
                arming::next(&view).or_else(|| distrust::copy_to_the_node(&view)).unwrap_or(hold.into())
            }
            step => step,
        },
        Err(hold) => restore_power::rescue(memory, node, dossier, now).unwrap_or(FenceStep::Wait(hold)),
    }
}

fn decide(view: &NodeView) -> First<FenceStep> {
    let look =
        view.look_every(if view.observed.may_have_lost_a_reading() { BUSY_PERIOD } else { ROUTINE })?;
    if let Some(write) = sync_state::next(view, look) {
        return Ok(write.into());
    }
    if let Some(write) = restore_power::next(view)? {
        return Ok(write.into());
    }
    if let Some(FenceTest::Resetting(trial)) = &view.record.test {
        return watchdog_test::next(view, trial);
    }
    if view.record.is_under_test() {
        return power_test::next(view);
    }
    if view.node.is_released_by_the_fencer() {
        return return_to_service::next(view);
    }
    if view.record.release.is_some() {
        return return_to_service::close(view);
    }
    if view.node.is_released() {
        return Ok(WaitReason::ReleasedByAnother.into());
    }
    if view.is_silent() {
        return outage::next(view);
    }
    if look.node.boot_id() != view.node.boot_id() && view.now >= look.ended + BUSY_PERIOD {
        return Ok(FenceStep::ReadPower);
    }
    view.look_every(period_while_heard(view, look))?;
    Ok(pods::while_heard(view).unwrap_or(WaitReason::Heard.into()))
}

fn period_while_heard(view: &NodeView, look: &PowerReading) -> Duration {
    let has_drawn = view.meter().is_some_and(|meter| !meter.is_unreliable);
    let is_in_doubt = look.any_reads(Power::Off)
        || view.observed.has_an_open_doubt()
        || (has_drawn && view.observed.no_draw.has_begun());
    if view.record.power_cycle.is_some() || view.is_late() {
        view.period()
    } else if is_in_doubt && !view.is_distrusted() {
        WHILE_IN_DOUBT
    } else if look.entries_that_read(Power::On).len() < look.devices.len() {
        WHILE_UNREADABLE
    } else {
        ROUTINE
    }
}
