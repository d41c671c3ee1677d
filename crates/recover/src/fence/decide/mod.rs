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

use step::{First, Step};
use wait_reason::Hold;

use super::config::device::Power;
use super::observe::node::{Dossier, Look};
use super::observe::node_view::{BUSY_PERIOD, View};
use super::observe::site::Memory;
use super::state::Test;

/// How often the devices of a node that is heard are read, so that a fault shows before the outage.
const ROUTINE: Duration = Duration::from_secs(60);
const WHILE_UNREADABLE: Duration = Duration::from_secs(10);
const WHILE_IN_DOUBT: Duration = Duration::from_secs(2);

pub fn next_step(memory: &Memory, node: &str, dossier: &Dossier, now: Duration) -> Step {
    match View::new(memory, node, dossier, now) {
        // An order and an annotation come last, so that one which cannot be written holds no release back.
        Ok(view) => match decide(&view).unwrap_or_else(|first| first) {
            Step::Wait(hold) => {
                arming::next(&view).or_else(|| distrust::copy_to_the_node(&view)).unwrap_or(hold.into())
            }
            step => step,
        },
        Err(hold) => restore_power::rescue(memory, node, dossier, now).unwrap_or(Step::Wait(hold)),
    }
}

fn decide(view: &View) -> First<Step> {
    let look = view.look_every(if view.dossier.may_have_lost_a_reading() { BUSY_PERIOD } else { ROUTINE })?;
    if let Some(write) = sync_state::next(view, look) {
        return Ok(write.into());
    }
    if let Some(write) = restore_power::next(view)? {
        return Ok(write.into());
    }
    if let Some(Test::Resetting(trial)) = &view.record.test {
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
        return Ok(Hold::ReleasedByAnother.into());
    }
    if view.is_silent() {
        return outage::next(view);
    }
    if look.node.boot() != view.node.boot() && view.now >= look.ended + BUSY_PERIOD {
        return Ok(Step::Look);
    }
    view.look_every(period_while_heard(view, look))?;
    Ok(pods::while_heard(view).unwrap_or(Hold::Heard.into()))
}

fn period_while_heard(view: &View, look: &Look) -> Duration {
    let has_drawn = view.meter().is_some_and(|meter| !meter.is_unreliable);
    let is_in_doubt = look.any_reads(Power::Off)
        || view.dossier.has_an_open_doubt()
        || (has_drawn && view.dossier.no_draw.has_begun());
    if view.record.power_cycle.is_some() || view.is_late() {
        view.period()
    } else if is_in_doubt && !view.is_distrusted() {
        WHILE_IN_DOUBT
    } else if look.entries_that_read(Power::On).len() < look.readings.len() {
        WHILE_UNREADABLE
    } else {
        ROUTINE
    }
}
