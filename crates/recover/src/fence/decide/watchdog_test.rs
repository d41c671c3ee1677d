//! `fence test` of a watchdog: its agent leaves the device unfed, and the node must come back in a new boot.
//!
//! The agent times the reset: one that still runs after the timeout says so.

use std::time::Duration;

use outlive_model::text::few;

use super::arming;
use super::power_test::{check_drained, end, time_to_boot};
use super::step::{FenceStep, First, StateWrite};
use super::wait_reason::WaitReason;
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::{FRESH, NodeView};
use crate::fence::state::{FenceTest, PassedTest, WatchdogTest};
use crate::watchdog::lease::{AgentState, AgentStatus, IncidentKind, WatchdogFault, WatchdogFaultKind};

/// After a test of its power, the agent's Pod must start first.
const TIME_TO_BE_HEARD: Duration = Duration::from_secs(120);
const TIME_TO_BEGIN: Duration = Duration::from_secs(45);

pub fn next(view: &NodeView, trial: &WatchdogTest) -> First<FenceStep> {
    match &trial.boot {
        None => await_the_agent(view, trial),
        Some(boot) => await_the_reset(view, trial, boot),
    }
}

fn await_the_agent(view: &NodeView, trial: &WatchdogTest) -> First<FenceStep> {
    let claim = match arming::live_claim(view) {
        Ok(claim) => claim,
        Err(_) if view.site.age(trial.mark, view.now) < TIME_TO_BE_HEARD => {
            return Ok(WaitReason::UnderTest.into());
        }
        Err(hold) => return Ok(fail(view, &hold.to_string())),
    };
    let holdings = view.holdings(view.site.changed(view.name), FRESH)?;
    let look = view.look_every(view.period())?;
    if let Err(cause) = check_drained(view, look, holdings) {
        return Ok(fail(view, &cause));
    }
    if let Some(failure) = spare_a_last_copy(view)? {
        return Ok(failure);
    }
    let trial = WatchdogTest { mark: view.next_generation(), boot: Some(claim.boot.clone()) };
    let write = view.write(|record| record.test = Some(FenceTest::Resetting(trial)));
    let message = format!("Letting its watchdog {} run out, for a test.", claim.device);
    Ok(view.record_event(write, EventReason::TestStarted, &message).into())
}

fn await_the_reset(view: &NodeView, trial: &WatchdogTest, boot: &str) -> First<FenceStep> {
    let look = view.look_every(view.period())?;
    let age = view.site.age(trial.mark, view.now);
    let Some(claim) = view.watchdog().and_then(|sighting| sighting.lease.status.as_ref()) else {
        return Ok(fail(view, "its watchdog Lease was deleted"));
    };
    let incident = claim.incident.as_ref().filter(|incident| incident.id == trial.id(boot));
    let happened = incident.map(|incident| &incident.what);
    let is_still_fed =
        matches!(happened, None | Some(IncidentKind::TestBegun)) && claim.duty != AgentState::Testing;
    if is_still_fed && let Some(failure) = spare_a_last_copy(view)? {
        return Ok(failure);
    }
    Ok(match happened {
        Some(IncidentKind::TestFailed { fault }) => fail_by(view, fault),
        Some(IncidentKind::TestCutShort) => {
            fail(view, "it or its agent restarted too early, so the watchdog may reset it though it is fed")
        }
        Some(IncidentKind::TestReset) if look.node.boot_id() == claim.boot && look.node.is_ready() => {
            pass(view, claim)
        }
        _ if is_still_fed && age >= TIME_TO_BEGIN => fail(view, "its agent did not begin in time"),
        _ if age >= TIME_TO_BEGIN + time_to_boot(view) => {
            fail(view, &format!("it is not back after {} s, so it may not boot after a reset", age.as_secs()))
        }
        _ => WaitReason::UnderTest.into(),
    })
}

/// Ends the test of a node that has a volume's last healthy copy. The order is then taken back.
fn spare_a_last_copy(view: &NodeView) -> First<Option<FenceStep>> {
    let holdings = view.holdings(view.site.changed(view.name), Duration::ZERO)?;
    let Ok(holdings) = holdings else { return Ok(None) };
    if holdings.last_copies.is_empty() {
        return Ok(None);
    }
    let cause = format!("it has the last healthy copy of {}, so it is not reset", few(&holdings.last_copies));
    Ok(Some(fail(view, &cause)))
}

fn pass(view: &NodeView, claim: &AgentStatus) -> FenceStep {
    let mut write = end(view, FenceTest::Passed);
    let record = write.state.record_mut(view.name);
    record.watchdog_tested = Some(PassedTest::of(&claim.device, view.node));
    record.watchdog_is_distrusted = false;
    view.record_event(write, EventReason::TestPassed, "Its watchdog reset it in time, so it is trusted.")
        .into()
}

fn fail_by(view: &NodeView, fault: &WatchdogFault) -> FenceStep {
    let mut write = failure(view, &fault.cause);
    if fault.kind == WatchdogFaultKind::Timeout {
        write.state.record_mut(view.name).distrust_the_watchdog();
    }
    write.into()
}

fn fail(view: &NodeView, cause: &str) -> FenceStep {
    failure(view, cause).into()
}

fn failure(view: &NodeView, cause: &str) -> StateWrite {
    let write = end(view, FenceTest::Failed { cause: cause.into() });
    view.record_event(write, EventReason::TestFailed, &format!("The test of its watchdog failed: {cause}."))
}
