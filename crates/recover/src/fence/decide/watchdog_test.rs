//! Runs `outlive fence test` for a watchdog: the agent stops feeding it, and the node must come back in a new boot.
//!
//! The agent times the reset. If it still runs after the timeout, it reports that the test has failed.

use std::time::Duration;

use outlive_model::text::few;

use super::arming;
use super::power_test::{check_drained, set_test, time_to_boot};
use super::step::{FenceStep, StateWrite};
use super::wait_reason::WaitReason;
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::{FRESH, Fetched, NodeView};
use crate::fence::state::{FenceTest, PassedTest, WatchdogTest};
use crate::watchdog::lease::{AgentState, AgentStatus, IncidentKind, WatchdogFaultKind};

/// After a test of the node's power devices, the agent's Pod must start again first.
const TIME_FOR_AGENT_TO_START: Duration = Duration::from_secs(120);
const TIME_TO_BEGIN: Duration = Duration::from_secs(45);

pub fn next(view: &NodeView, test: &WatchdogTest) -> FenceStep {
    match &test.boot {
        None => await_agent(view, test),
        Some(boot) => await_reset(view, test, boot),
    }
}

fn await_agent(view: &NodeView, test: &WatchdogTest) -> FenceStep {
    let status = match arming::live_agent_status(view) {
        Ok(status) => status,
        Err(_) if view.age(test.generation) < TIME_FOR_AGENT_TO_START => {
            return FenceStep::Wait(WaitReason::UnderTest);
        }
        Err(reason) => return fail(view, &reason.to_string()).into(),
    };
    let workloads = match view.recent_workloads(view.record_changed_at(), FRESH) {
        Fetched::TooOld => return FenceStep::ReadWorkloads,
        Fetched::Failed(reason) => Err(reason),
        Fetched::Current(workloads) => Ok(workloads),
    };
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return FenceStep::ReadPower;
    };
    if let Err(cause) = check_drained(view, reading, workloads) {
        return fail(view, &cause).into();
    }
    if let Some(step) = protect_storage(view) {
        return step;
    }
    // Once the boot is stored, `arming.rs` tells the agent to begin.
    let test = WatchdogTest { generation: view.next_generation(), boot: Some(status.boot.clone()) };
    let message = format!("Letting its watchdog {} run out, for a test.", status.device);
    view.record_event(set_test(view, FenceTest::Resetting(test)), EventReason::TestStarted, &message).into()
}

fn await_reset(view: &NodeView, test: &WatchdogTest, boot: &str) -> FenceStep {
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return FenceStep::ReadPower;
    };
    let Some(status) = view.watchdog().and_then(|watchdog| watchdog.lease.status.as_ref()) else {
        return fail(view, "its watchdog Lease was deleted").into();
    };
    let incident = status.incident.as_ref().filter(|incident| incident.id == test.id(boot));
    let progress = incident.map(|incident| &incident.kind);
    // While the agent still feeds the watchdog, the test can be called off.
    let is_still_fed =
        matches!(progress, None | Some(IncidentKind::TestBegun)) && status.state != AgentState::Testing;
    if is_still_fed && let Some(step) = protect_storage(view) {
        return step;
    }
    if let Some(IncidentKind::TestFailed { fault }) = progress {
        let mut write = fail(view, &fault.cause);
        if fault.kind == WatchdogFaultKind::Timeout {
            write.state.record_mut(view.name).distrust_watchdog();
        }
        return write.into();
    }
    if progress == Some(&IncidentKind::TestCutShort) {
        let cause = "the node or its agent restarted too early, so the watchdog may reset the node even while it is fed";
        return fail(view, cause).into();
    }
    if progress == Some(&IncidentKind::TestReset)
        && reading.node.boot_id() == status.boot
        && reading.node.is_ready()
    {
        return pass(view, status).into();
    }
    let age = view.age(test.generation);
    if is_still_fed && age >= TIME_TO_BEGIN {
        return fail(view, "its agent did not begin in time").into();
    }
    if age >= TIME_TO_BEGIN + time_to_boot(view) {
        let cause = format!("it is not back after {} s, so it may not boot after a reset", age.as_secs());
        return fail(view, &cause).into();
    }
    FenceStep::Wait(WaitReason::UnderTest)
}

/// Keeps reading the workloads, and ends the test if the storage cannot work without the node. `arming.rs` then tells
/// the agent to stop.
fn protect_storage(view: &NodeView) -> Option<FenceStep> {
    let workloads = match view.recent_workloads(view.record_changed_at(), Duration::ZERO) {
        Fetched::TooOld => return Some(FenceStep::ReadWorkloads),
        Fetched::Failed(_) => return None,
        Fetched::Current(workloads) => workloads,
    };
    let cause = if !workloads.last_copies.is_empty() {
        format!("it has the last healthy copy of {}", few(&workloads.last_copies))
    } else if !workloads.needed_daemons.is_empty() {
        format!("the storage may stop without {}", few(&workloads.needed_daemons))
    } else {
        return None;
    };
    Some(fail(view, &format!("{cause}, so it is not reset")).into())
}

fn pass(view: &NodeView, status: &AgentStatus) -> StateWrite {
    let write = view.write(|record| {
        record.test = Some(FenceTest::Passed);
        record.watchdog_tested = Some(PassedTest::of(&status.device, view.node));
        record.watchdog_is_distrusted = false;
    });
    view.record_event(write, EventReason::TestPassed, "Its watchdog reset it in time, so it is trusted.")
}

fn fail(view: &NodeView, cause: &str) -> StateWrite {
    let write = set_test(view, FenceTest::Failed { cause: cause.into() });
    view.record_event(write, EventReason::TestFailed, &format!("The test of its watchdog failed: {cause}."))
}
