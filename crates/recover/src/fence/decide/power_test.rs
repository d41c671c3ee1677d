//! Runs `outlive fence test` for a node's power devices: switch them off, see the heartbeats stop, switch them on, and
//! see the node come back in a new boot.
//!
//! A replica runs the test, so it uses the same network path and credentials as a real power-off.

use std::time::Duration;

use outlive_model::text::few;

use super::step::{FenceStep, StateWrite};
use super::wait_reason::WaitReason;
use super::{arming, cached_devices, device_identity, power_off_limits, restore_power};
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::{FRESH, Fetched, NodeView};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::{FenceTest, PowerTest, TestFailure, WatchdogTest};

/// The devices have this long to read Off, on top of `suspectAfter`.
const TIME_TO_GO_OFF: Duration = Duration::from_secs(30);
const TIME_TO_COME_ON: Duration = Duration::from_secs(20);
/// After these tries the test fails, and `restore_power.rs` keeps trying.
const TRIES_TO_SWITCH_ON: u32 = 3;
/// The machine gets this long to boot, even if `bootGrace` is shorter.
const SHORTEST_TIME_TO_BOOT: Duration = Duration::from_secs(120);
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(10);

pub fn next(view: &NodeView) -> FenceStep {
    match &view.record.test {
        Some(FenceTest::Asked { until, .. }) if view.site.clock(view.now) >= *until => {
            refuse(view, "no replica of the fencer could begin in time".into())
        }
        Some(FenceTest::Asked { by, wiring, .. }) if view.machine.has_wiring(wiring) => begin(view, by),
        Some(FenceTest::SwitchedOff(test) | FenceTest::SwitchedOn(test))
            if !view.machine.has_wiring(&test.wiring) =>
        {
            await_other_replica(view, test)
        }
        Some(FenceTest::SwitchedOff(test)) => await_silence(view, test),
        Some(FenceTest::SwitchedOn(test)) => await_return(view, test),
        // The request is for a wiring that only the other replica has so far.
        _ => FenceStep::Wait(WaitReason::UnderTest),
    }
}

fn begin(view: &NodeView, user: &str) -> FenceStep {
    let workloads = match view.recent_workloads(view.record_changed_at(), FRESH) {
        Fetched::TooOld => return FenceStep::ReadWorkloads,
        Fetched::Failed(reason) => Err(reason),
        Fetched::Current(workloads) => Ok(workloads),
    };
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return FenceStep::ReadPower;
    };
    if let Err(cause) = check_drained(view, reading, workloads) {
        return refuse(view, cause);
    }
    // A replica that has just started has seen no heartbeat yet.
    if !view.sends_heartbeats(view.heartbeats) {
        return FenceStep::Wait(WaitReason::UnderTest);
    }
    if let Err(cause) = check_safe_to_begin(view, reading) {
        return refuse(view, cause);
    }
    // A replica on the node would die in the test.
    if view.is_own_node() {
        return FenceStep::Wait(WaitReason::UnderTest);
    }
    if view.machine.power.is_empty() {
        return set_test(view, new_watchdog_test(view)).into();
    }
    let test = PowerTest {
        generation: view.next_generation(),
        wiring: view.machine.wiring.clone(),
        boots: view.boots_of_live_nodes(),
        tries_to_switch_on: 0,
        failure: None,
    };
    let message = format!("Switching off {}, for a test by {user}.", few(&view.machine.power));
    let write =
        view.record_event(set_test(view, FenceTest::SwitchedOff(test)), EventReason::TestStarted, &message);
    view.write_and_switch(write, Power::Off, reading.entries_that_read(Power::On), reading)
}

/// The error is a sentence for the person who asked for the test.
pub fn check_drained(
    view: &NodeView,
    reading: &PowerReading,
    workloads: Result<&NodeWorkloads, WaitReason>,
) -> Result<(), String> {
    let drain = format!("run: kubectl drain {} --ignore-daemonsets --delete-emptydir-data", view.name);
    if !reading.node.is_ready() || view.is_silent() || reading.node.is_released() {
        return Err("the node must be Ready, must send heartbeats, and must not be released".into());
    }
    if !reading.node.spec.unschedulable {
        return Err(format!("the node is not drained; {drain}"));
    }
    let workloads = workloads.map_err(|reason| reason.to_string())?;
    power_off_limits::check_running_storage(workloads)?;
    let pods = workloads.pods.iter().filter(|pod| !pod.stays);
    let undrained: Vec<_> = pods.map(|pod| format!("{}/{}", pod.namespace, pod.name)).collect();
    if !undrained.is_empty() {
        return Err(format!("the node still runs {}; {drain}", few(&undrained)));
    }
    Ok(())
}

fn check_safe_to_begin(view: &NodeView, reading: &PowerReading) -> Result<(), String> {
    let as_text = |reason: WaitReason| reason.to_string();
    if view.machine.power.is_empty() {
        arming::live_agent_status(view).map_err(as_text)?;
    }
    if reading.node.boot_id().is_empty() {
        return Err("the node reports no boot ID, so its reboot could not be seen".into());
    }
    if view.record.running_drill().is_some() {
        return Err(as_text(WaitReason::InDrill));
    }
    view.check_answers(reading).map_err(as_text)?;
    power_off_limits::check_quorum(view, &reading.node, &|heartbeats| view.sends_heartbeats(heartbeats))
        .map_err(as_text)?;
    power_off_limits::check_no_other_machine_is_switched(view).map_err(as_text)?;
    device_identity::check_serves_no_other_node(view, reading)?;
    cached_devices::check_can_be_tested(view, reading).map_err(as_text)?;
    match reading.entries_that_read(Power::Off).first() {
        Some(&entry) => Err(format!("{} reads Off though the node runs", view.machine.power[entry])),
        None => Ok(()),
    }
}

/// A new configuration reaches the replicas at different times, so the other replica may still finish the test.
fn await_other_replica(view: &NodeView, test: &PowerTest) -> FenceStep {
    if view.age(test.generation) < view.config.suspect_after + time_to_boot(view) + TIME_TO_GO_OFF {
        return FenceStep::Wait(WaitReason::UnderTest);
    }
    let failure = inconclusive("its entry changed during the test, and the old devices may be left off");
    fail(view, failure, &[]).into()
}

/// The devices are switched on again whatever happens here. A failure is stored, and reported once they are on.
fn await_silence(view: &NodeView, test: &PowerTest) -> FenceStep {
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return FenceStep::ReadPower;
    };
    let suspect_after = view.config.suspect_after;
    let silence_in_test = view.silence(reading).min(view.site.age(test.generation, reading.began));
    let failure = if reading.all_read(Power::Off) && silence_in_test >= suspect_after {
        None
    } else if view.observed.off_while_heartbeats_go_on().is_some() {
        Some(wrong_wiring(
            "its device reads Off, but its heartbeats go on: that device powers something else",
        ))
    } else if view.age(test.generation) >= suspect_after + TIME_TO_GO_OFF {
        Some(match view.check_answers(reading).and_then(|()| cached_devices::check_no_doubt(view, reading)) {
            Err(reason) => inconclusive(&reason.to_string()),
            Ok(()) if reading.all_read(Power::Off) => inconclusive("its device was too slow to go off"),
            Ok(()) => inconclusive("its device does not read Off: it ignored the command, or is on again"),
        })
    } else {
        return FenceStep::Wait(WaitReason::UnderTest);
    };
    switch_on(view, reading, PowerTest { failure, ..test.clone() })
}

fn switch_on(view: &NodeView, reading: &PowerReading, mut test: PowerTest) -> FenceStep {
    test.generation = view.next_generation();
    test.tries_to_switch_on += 1;
    let may_be_off =
        |&entry: &usize| !reading.reads(entry, Power::On) || cached_devices::is_cached(view, entry);
    let entries = (0..reading.devices.len()).filter(may_be_off).collect();
    view.write_and_switch(set_test(view, FenceTest::SwitchedOn(test)), Power::On, entries, reading)
}

fn await_return(view: &NodeView, test: &PowerTest) -> FenceStep {
    let Some(reading) = view.recent_power_reading(view.period()) else {
        return FenceStep::ReadPower;
    };
    let age = view.age(test.generation);
    let is_on = reading.all_read(Power::On);
    if !is_on && age >= TIME_TO_COME_ON && test.tries_to_switch_on < TRIES_TO_SWITCH_ON {
        return switch_on(view, reading, test.clone());
    }
    // Only after `suspectAfter` is every other machine that lost power either silent or in a new boot.
    if age < view.config.suspect_after || (!is_on && age < TIME_TO_COME_ON) {
        return FenceStep::Wait(WaitReason::UnderTest);
    }
    let went_down = other_nodes_that_went_down(view, test);
    let has_rebooted = test.boots.get(view.name).is_some_and(|boot| boot != reading.node.boot_id());
    // A kubelet renews its Lease before it posts a new boot ID, but not two heartbeats before.
    let two_heartbeats = 2 * HEARTBEAT_PERIOD.min(view.config.suspect_after);
    let is_long_back = view.heartbeats.quiet_since >= view.heartbeats.back_since + two_heartbeats;
    let mut failure = if let Some(failure) = &test.failure {
        failure.clone()
    } else if !went_down.is_empty() {
        wrong_wiring("its device may power another machine too")
    } else if !is_on {
        inconclusive("it went off")
    } else if has_rebooted && reading.node.is_ready() {
        return pass(view, reading).into();
    } else if !has_rebooted && is_long_back && !view.is_silent() {
        wrong_wiring(
            "it is back in the same boot: the device cuts its network and not its power, or it has a battery",
        )
    } else if age >= time_to_boot(view) {
        inconclusive(&format!(
            "it is not back {} s after it was switched on, so it may not be set to boot when power returns",
            age.as_secs()
        ))
    } else {
        return FenceStep::Wait(WaitReason::UnderTest);
    };
    if !went_down.is_empty() {
        failure = wrong_wiring(&format!(
            "{}. Meanwhile {} went down, and is not fenced until it passes a test",
            failure.cause,
            few(&went_down)
        ));
    }
    if is_on {
        return fail(view, failure, &went_down).into();
    }
    failure.cause += ". Its device does not read On again. The fencer keeps trying, or switch it on by hand";
    let mut write = fail(view, failure, &went_down);
    restore_power::take_over_from_test(view, write.state.record_mut(view.name), &test.wiring);
    write.into()
}

fn other_nodes_that_went_down<'a>(view: &NodeView, test: &'a PowerTest) -> Vec<&'a String> {
    let mut went_down = Vec::new();
    for (name, boot) in &test.boots {
        let is_silent =
            view.site.heartbeats.node(name).is_some_and(|(_, heartbeats)| !view.is_not_silent(heartbeats));
        if name != view.name && (is_silent || view.has_rebooted(name, boot)) {
            went_down.push(name);
        }
    }
    went_down
}

pub fn time_to_boot(view: &NodeView) -> Duration {
    view.config.boot_grace.max(SHORTEST_TIME_TO_BOOT)
}

fn wrong_wiring(cause: &str) -> TestFailure {
    TestFailure { cause: cause.into(), shows_wrong_wiring: true }
}

fn inconclusive(cause: &str) -> TestFailure {
    TestFailure { cause: cause.into(), shows_wrong_wiring: false }
}

fn new_watchdog_test(view: &NodeView) -> FenceTest {
    FenceTest::Resetting(WatchdogTest { generation: view.next_generation(), boot: None })
}

/// If the node has a watchdog too, the test goes on with that.
fn pass(view: &NodeView, reading: &PowerReading) -> StateWrite {
    let write = view.write(|record| {
        record.test = Some(if view.machine.watchdog { new_watchdog_test(view) } else { FenceTest::Passed });
        record.trust(view.machine, &reading.node);
        record.identities = device_identity::identities_in(view, reading);
    });
    view.record_event(
        write,
        EventReason::TestPassed,
        "Its devices switched it off and on again, so they are trusted.",
    )
}

/// A node that went down with this node's device is not powered as its own entry says, so it loses its trust too.
fn fail(view: &NodeView, failure: TestFailure, went_down: &[&String]) -> StateWrite {
    let mut write = set_test(view, FenceTest::Failed { cause: failure.cause.clone() });
    if failure.shows_wrong_wiring {
        write.state.record_mut(view.name).distrust(view.machine);
    }
    for (name, machine) in view.config.nodes.iter().filter(|(name, _)| went_down.contains(name)) {
        write.state.record_mut(name).distrust(machine);
    }
    view.record_event(
        write,
        EventReason::TestFailed,
        &format!("The test of its wiring failed: {}.", failure.cause),
    )
}

fn refuse(view: &NodeView, cause: String) -> FenceStep {
    set_test(view, FenceTest::Refused { cause }).into()
}

pub fn set_test(view: &NodeView, test: FenceTest) -> StateWrite {
    view.write(|record| record.test = Some(test))
}
