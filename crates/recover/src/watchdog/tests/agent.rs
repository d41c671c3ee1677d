//! Tests an agent step by step, with an API server that answers at once or not at all.

use std::time::Duration;

use crate::watchdog::agent::{Agent, AgentHost, AgentStep, DeviceState};
use crate::watchdog::fitness;
use crate::watchdog::lease::{
    AgentState, AgentStatus, DesiredState, IncidentKind, WatchdogFaultKind, WatchdogLease,
};
use crate::watchdog::timing::TIMING;

const SECOND: Duration = Duration::from_secs(1);

struct TestNode {
    agent: Agent,
    lease: WatchdogLease,
    now: Duration,
    is_cut_off: bool,
}

impl TestNode {
    fn new(desired: DesiredState) -> TestNode {
        let lease =
            WatchdogLease { resource_version: "1".into(), desired: Some(desired), ..Default::default() };
        TestNode::booted("first", lease)
    }

    fn booted(boot: &str, lease: WatchdogLease) -> TestNode {
        TestNode::booted_with("/dev/watchdog0 (one)", boot, lease)
    }

    fn booted_with(device: &str, boot: &str, lease: WatchdogLease) -> TestNode {
        let host = AgentHost {
            boot: boot.into(),
            device: device.into(),
            is_virtual: false,
            may_suspend: false,
            timing: TIMING,
        };
        TestNode { agent: Agent::new(host), lease, now: Duration::ZERO, is_cut_off: false }
    }

    fn armed() -> TestNode {
        let mut node = TestNode::new(DesiredState::Arm);
        assert_eq!(node.run(1), ["Idle", "SetFinalizers", "Changing", "OpenDevice", "Armed"]);
        node
    }

    /// Returns the agent's steps, without reads and repeats. A write appears as the state that it stores.
    fn run(&mut self, seconds: u32) -> Vec<String> {
        let mut done = Vec::new();
        for _ in 0..seconds {
            self.now += SECOND;
            self.agent.advance_to(self.now);
            while let Some(step) = self.take_a_step() {
                done.push(step);
            }
        }
        done.retain(|step| step != "Read");
        done.dedup();
        done
    }

    fn take_a_step(&mut self) -> Option<String> {
        let step = self.agent.next_step(self.now);
        match &step {
            AgentStep::Wait | AgentStep::Exit => return None,
            AgentStep::OpenDevice => self.agent.set_device_state(DeviceState::Open),
            AgentStep::StopDevice => self.agent.set_device_state(DeviceState::Closed),
            AgentStep::Write(_) if self.is_cut_off => {
                self.agent.before_write();
                return None;
            }
            _ if self.is_cut_off => return None,
            AgentStep::Read => self.agent.on_read(Some(self.lease.clone()), self.now),
            AgentStep::Write(status) => {
                self.agent.before_write();
                self.lease.resource_version.push('1');
                self.lease.status = Some(status.clone());
                self.agent.on_written(self.lease.clone(), self.now, self.now);
                return Some(format!("{:?}", status.state));
            }
            AgentStep::SetFinalizers => self.agent.set_has_finalizers(true),
            AgentStep::RemoveFinalizers => self.agent.set_has_finalizers(false),
        }
        Some(format!("{step:?}"))
    }

    fn status(&self) -> &AgentStatus {
        self.lease.status.as_ref().unwrap()
    }

    fn incident(&self) -> Option<&IncidentKind> {
        self.status().incident.as_ref().map(|incident| &incident.kind)
    }
}

#[test]
fn the_wait_is_a_minute() {
    assert_eq!(TIMING.wait_seconds(), 60);
}

#[test]
fn a_watching_agent_opens_no_device_and_records_only_an_outage_that_would_have_reset_the_node() {
    let mut node = TestNode::new(DesiredState::Watch);
    assert_eq!(node.run(1), ["Watching"]);
    for (outage, incident) in [(30, None), (50, Some(&IncidentKind::WouldReset { seconds: 51 }))] {
        node.is_cut_off = true;
        assert_eq!(node.run(outage), [""; 0]);
        node.is_cut_off = false;
        assert_eq!(node.run(1), ["Watching"]);
        assert_eq!(node.incident(), incident);
    }
}

#[test]
fn the_agent_stores_changing_before_it_disarms_and_cannot_disarm_while_cut_off() {
    let mut node = TestNode::armed();
    node.is_cut_off = true;
    node.agent.request_stop();
    assert_eq!(node.run(20), [""; 0]);
    assert_eq!(node.agent.feeds_until(), Some(31 * SECOND));
    node.is_cut_off = false;
    assert_eq!(node.run(1), ["Changing", "StopDevice", "Idle", "RemoveFinalizers"]);
    assert_eq!(node.agent.next_step(node.now), AgentStep::Exit);
}

#[test]
fn the_next_process_stops_a_device_that_a_crash_left_running() {
    let mut node = TestNode::booted("first", WatchdogLease { desired: None, ..TestNode::armed().lease });
    assert_eq!(node.run(1), ["Changing", "OpenDevice", "StopDevice", "Idle"]);
}

#[test]
fn after_a_reset_the_agent_rests_for_an_hour_even_if_its_process_restarts() {
    let mut node = TestNode::booted("second", TestNode::armed().lease);
    assert_eq!(node.run(600), ["Idle"]);
    assert_eq!(node.incident(), Some(&IncidentKind::Reset));
    let mut node = TestNode { now: node.now, ..TestNode::booted("second", node.lease) };
    assert_eq!(node.run(2999), ["Idle"]);
    assert_eq!(node.run(1).last().unwrap(), "Armed");
}

#[test]
fn a_fault_is_stored_and_arms_nothing() {
    let mut node = TestNode::new(DesiredState::Arm);
    node.agent.on_fault(fitness::busy("/dev/watchdog0"), node.now);
    assert_eq!(node.run(59), ["Idle"]);
    assert_eq!(node.status().fault.as_ref().unwrap().kind, WatchdogFaultKind::Busy);
    assert_eq!(node.run(1).last().unwrap(), "Armed", "it tries again after a minute");
}

#[test]
fn a_revoked_boot_never_writes_again() {
    let mut node = TestNode::booted(
        "first",
        WatchdogLease { revoked_boot: Some("first".into()), ..TestNode::armed().lease },
    );
    assert_eq!(node.run(100), [""; 0]);
}

#[test]
fn a_test_passes_by_a_new_boot_and_fails_if_the_machine_outlasts_the_timeout() {
    let mut node = TestNode::new(DesiredState::Test { boot: "first".into(), id: "test".into() });
    assert_eq!(node.run(13).last().unwrap(), "Changing");
    assert!(node.agent.feeds_until() > Some(node.now));
    let mut too_early = TestNode::booted("second", node.lease.clone());
    too_early.run(1);
    assert_eq!(too_early.incident(), Some(&IncidentKind::TestCutShort));

    assert_eq!(node.run(9), ["Testing"]);
    assert_eq!(node.agent.feeds_until(), None);

    let mut next_boot = TestNode::booted("second", node.lease.clone());
    assert_eq!(next_boot.run(100), ["Idle"]);
    assert_eq!(
        (next_boot.incident(), next_boot.status().is_resting),
        (Some(&IncidentKind::TestReset), false)
    );

    assert_eq!(node.run(100), ["Changing", "StopDevice", "Idle", "RemoveFinalizers", "Idle"]);
    assert!(
        matches!(node.incident(), Some(IncidentKind::TestFailed { fault }) if fault.kind == WatchdogFaultKind::Timeout)
    );
    assert_eq!(node.status().state, AgentState::Idle);
}

#[test]
fn a_watching_agent_that_was_killed_is_recorded_and_one_that_was_stopped_is_not() {
    for (is_stopped, incident) in [(false, Some(&IncidentKind::Killed)), (true, None)] {
        let mut node = TestNode::new(DesiredState::Watch);
        node.run(1);
        if is_stopped {
            node.agent.request_stop();
            node.run(1);
        }
        let mut node = TestNode::booted("first", node.lease);
        node.run(1);
        assert_eq!(node.incident(), incident);
    }
}

#[test]
fn a_test_fails_if_another_watchdog_has_the_number_after_the_reset() {
    let mut node = TestNode::new(DesiredState::Test { boot: "first".into(), id: "test".into() });
    assert_eq!(node.run(16).last().unwrap(), "Testing");
    let mut node = TestNode::booted_with("/dev/watchdog0 (two)", "second", node.lease);
    node.run(1);
    let Some(IncidentKind::TestFailed { fault }) = node.incident() else { panic!("{:?}", node.incident()) };
    assert!(fault.cause.contains("was /dev/watchdog0 (one), and is /dev/watchdog0 (two)"), "{fault:?}");
}

#[test]
fn an_armed_machine_that_turns_out_to_suspend_disarms() {
    let mut node = TestNode::armed();
    node.agent.on_inspection(Some(fitness::was_suspended()));
    assert_eq!(node.run(1), ["Changing", "StopDevice", "Idle", "RemoveFinalizers"]);
}
