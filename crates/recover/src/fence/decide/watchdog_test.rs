//! `fence test` of a watchdog: its agent leaves the device unfed, and the node must come back in a new boot.
//!
//! The agent times the reset: one that still runs after the timeout says so.

use std::time::Duration;

use outlive_model::text::few;

use super::arming;
use super::power_test::{check_drained, end, time_to_boot};
use super::step::{First, Step, Write};
use super::wait_reason::Hold;
use crate::fence::event::Reason;
use crate::fence::observe::node_view::{FRESH, View};
use crate::fence::state::{ResetTrial, Test, Tested};
use crate::watchdog::lease::{Claim, Duty, Fault, FaultKind, Happened};

/// After a test of its power, the agent's Pod must start first.
const TIME_TO_BE_HEARD: Duration = Duration::from_secs(120);
const TIME_TO_BEGIN: Duration = Duration::from_secs(45);

pub fn next(view: &View, trial: &ResetTrial) -> First<Step> {
    match &trial.boot {
        None => await_the_agent(view, trial),
        Some(boot) => await_the_reset(view, trial, boot),
    }
}

fn await_the_agent(view: &View, trial: &ResetTrial) -> First<Step> {
    let claim = match arming::live_claim(view) {
        Ok(claim) => claim,
        Err(_) if view.memory.age(trial.mark, view.now) < TIME_TO_BE_HEARD => {
            return Ok(Hold::UnderTest.into());
        }
        Err(hold) => return Ok(fail(view, &hold.to_string())),
    };
    let holdings = view.holdings(view.memory.changed(view.name), FRESH)?;
    let look = view.look_every(view.period())?;
    if let Err(cause) = check_drained(view, look, holdings) {
        return Ok(fail(view, &cause));
    }
    if let Some(failure) = spare_a_last_copy(view)? {
        return Ok(failure);
    }
    let trial = ResetTrial { mark: view.mark(), boot: Some(claim.boot.clone()) };
    let write = view.write(|record| record.test = Some(Test::Resetting(trial)));
    let message = format!("Letting its watchdog {} run out, for a test.", claim.device);
    Ok(view.tell(write, Reason::TestStarted, &message).into())
}

fn await_the_reset(view: &View, trial: &ResetTrial, boot: &str) -> First<Step> {
    let look = view.look_every(view.period())?;
    let age = view.memory.age(trial.mark, view.now);
    let Some(claim) = view.watchdog().and_then(|sighting| sighting.lease.claim.as_ref()) else {
        return Ok(fail(view, "its watchdog Lease was deleted"));
    };
    let incident = claim.incident.as_ref().filter(|incident| incident.id == trial.id(boot));
    let happened = incident.map(|incident| &incident.what);
    let is_still_fed = matches!(happened, None | Some(Happened::TestBegun)) && claim.duty != Duty::Testing;
    if is_still_fed && let Some(failure) = spare_a_last_copy(view)? {
        return Ok(failure);
    }
    Ok(match happened {
        Some(Happened::TestFailed { fault }) => fail_by(view, fault),
        Some(Happened::TestCutShort) => {
            fail(view, "it or its agent restarted too early, so the watchdog may reset it though it is fed")
        }
        Some(Happened::TestReset) if look.node.boot() == claim.boot && look.node.is_ready() => {
            pass(view, claim)
        }
        _ if is_still_fed && age >= TIME_TO_BEGIN => fail(view, "its agent did not begin in time"),
        _ if age >= TIME_TO_BEGIN + time_to_boot(view) => {
            fail(view, &format!("it is not back after {} s, so it may not boot after a reset", age.as_secs()))
        }
        _ => Hold::UnderTest.into(),
    })
}

/// Ends the test of a node that has a volume's last healthy copy. The order is then taken back.
fn spare_a_last_copy(view: &View) -> First<Option<Step>> {
    let holdings = view.holdings(view.memory.changed(view.name), Duration::ZERO)?;
    let Ok(holdings) = holdings else { return Ok(None) };
    if holdings.last_copies.is_empty() {
        return Ok(None);
    }
    let cause = format!("it has the last healthy copy of {}, so it is not reset", few(&holdings.last_copies));
    Ok(Some(fail(view, &cause)))
}

fn pass(view: &View, claim: &Claim) -> Step {
    let mut write = end(view, Test::Passed);
    let record = write.state.record_mut(view.name);
    record.watchdog_tested = Some(Tested::of(&claim.device, view.node));
    record.watchdog_is_distrusted = false;
    view.tell(write, Reason::TestPassed, "Its watchdog reset it in time, so it is trusted.").into()
}

fn fail_by(view: &View, fault: &Fault) -> Step {
    let mut write = failure(view, &fault.cause);
    if fault.kind == FaultKind::Timeout {
        write.state.record_mut(view.name).distrust_the_watchdog();
    }
    write.into()
}

fn fail(view: &View, cause: &str) -> Step {
    failure(view, cause).into()
}

fn failure(view: &View, cause: &str) -> Write {
    let write = end(view, Test::Failed { cause: cause.into() });
    view.tell(write, Reason::TestFailed, &format!("The test of its watchdog failed: {cause}."))
}
