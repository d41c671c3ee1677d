//! `fence test`: off, silent, on, back. A replica runs it, so it proves the very way that a force would take.

use std::time::Duration;

use outlive_model::text::few;

use super::step::{FenceStep, First, StateWrite};
use super::wait_reason::WaitReason;
use super::{arming, device_identity, power_off_limits};
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::{FRESH, NodeView};
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::{FenceTest, PowerCycle, PowerTest, SwitchedDevices, TestFailure, WatchdogTest};

/// For the devices to read Off, on top of `suspectAfter`.
const TIME_TO_GO_OFF: Duration = Duration::from_secs(30);
const TIME_TO_COME_ON: Duration = Duration::from_secs(20);
const TRIES_TO_SWITCH_ON: u32 = 3;
/// Where `bootGrace` is shorter.
const TIME_TO_BOOT: Duration = Duration::from_secs(120);
const HEARTBEAT: Duration = Duration::from_secs(10);

pub fn next(view: &NodeView) -> First<FenceStep> {
    match &view.record.test {
        Some(FenceTest::Asked { until, .. }) if view.site.clock(view.now) >= *until => {
            Ok(end(view, FenceTest::Refused { cause: "no replica of the fencer could begin in time".into() })
                .into())
        }
        Some(FenceTest::Asked { by, wiring, .. }) if view.machine.has_wiring(wiring) => begin(view, by),
        Some(FenceTest::SwitchedOff(trial) | FenceTest::SwitchedOn(trial))
            if !view.machine.has_wiring(&trial.wiring) =>
        {
            // A new configuration reaches the replicas at different times, so the other may still end the test.
            if view.site.age(trial.mark, view.now)
                < view.config.suspect_after + time_to_boot(view) + TIME_TO_GO_OFF
            {
                return Ok(WaitReason::UnderTest.into());
            }
            Ok(fail(
                view,
                unproven("its entry changed during the test, and the old devices may be left off"),
                &[],
            )
            .into())
        }
        Some(FenceTest::SwitchedOff(trial)) => await_silence(view, trial),
        Some(FenceTest::SwitchedOn(trial)) => await_return(view, trial),
        _ => Ok(WaitReason::UnderTest.into()),
    }
}

fn begin(view: &NodeView, by: &str) -> First<FenceStep> {
    let holdings = view.holdings(view.site.changed(view.name), FRESH)?;
    let look = view.look_every(view.period())?;
    if let Err(cause) = check_drained(view, look, holdings).and_then(|()| check_the_start(view, look)) {
        return Ok(end(view, FenceTest::Refused { cause }).into());
    }
    // Just after its start a replica has heard nobody yet.
    if !view.sends_heartbeats(view.heartbeats) || view.is_own_node() {
        return Ok(WaitReason::UnderTest.into());
    }
    if view.machine.power.is_empty() {
        return Ok(view.write(|record| record.test = Some(reset_trial(view))).into());
    }
    let trial = PowerTest {
        mark: view.next_generation(),
        wiring: view.machine.wiring.clone(),
        boots: view.boots_of_live_nodes(),
        tries_to_switch_on: 0,
        failure: None,
    };
    let mut write = view.write(|record| record.test = Some(FenceTest::SwitchedOff(trial)));
    write.command = view.switch(Power::Off, look.entries_that_read(Power::On), look)?;
    let message = format!("Switching off {}, for a test by {by}.", few(&view.machine.power));
    Ok(view.record_event(write, EventReason::TestStarted, &message).into())
}

fn reset_trial(view: &NodeView) -> FenceTest {
    FenceTest::Resetting(WatchdogTest { mark: view.next_generation(), boot: None })
}

pub fn check_drained(
    view: &NodeView,
    look: &PowerReading,
    holdings: Result<&NodeWorkloads, WaitReason>,
) -> Result<(), String> {
    let drain = format!("run: kubectl drain {} --ignore-daemonsets --delete-emptydir-data", view.name);
    if !look.node.is_ready() || view.is_silent() || look.node.is_released() {
        return Err("the node must be Ready, heard and not released".into());
    }
    if !look.node.spec.unschedulable {
        return Err(format!("the node is not drained; {drain}"));
    }
    let holdings = holdings.map_err(|hold| hold.to_string())?;
    if !holdings.last_copies.is_empty() {
        return Err(format!(
            "the node has the last healthy copy of {}; wait until another node has a copy too",
            few(&holdings.last_copies)
        ));
    }
    let pods = holdings.pods.iter().filter(|pod| !pod.stays);
    let undrained: Vec<_> = pods.map(|pod| format!("{}/{}", pod.namespace, pod.name)).collect();
    if !undrained.is_empty() {
        return Err(format!("the node still runs {}; {drain}", few(&undrained)));
    }
    Ok(())
}

fn check_the_start(view: &NodeView, look: &PowerReading) -> Result<(), String> {
    if view.machine.power.is_empty() {
        arming::live_claim(view).map_err(|hold| hold.to_string())?;
    }
    if look.node.boot_id().is_empty() {
        return Err("the node reports no boot ID, so its reboot could not be seen".into());
    }
    let limits =
        view.check_answers(look)
            .and(power_off_limits::check_the_quorum(view, &look.node, &|pulse| view.sends_heartbeats(pulse)));
    limits.and(power_off_limits::check_the_turn(view)).map_err(|hold| hold.to_string())?;
    device_identity::check_for_a_test(view, look)?;
    match look.entries_that_read(Power::Off).first() {
        Some(&entry) => Err(format!("{} reads Off though the node runs", view.machine.power[entry])),
        None => Ok(()),
    }
}

fn await_silence(view: &NodeView, trial: &PowerTest) -> First<FenceStep> {
    let look = view.look_every(view.period())?;
    let suspect_after = view.config.suspect_after;
    let silence = view.silence(look).min(view.site.age(trial.mark, look.began));
    let failure = if look.all_read(Power::Off) && silence >= suspect_after {
        None
    } else if view.observed.off_while_heartbeats_go_on().is_some() {
        Some(wrong("its device reads Off, but its heartbeats go on: that device powers something else"))
    } else if view.site.age(trial.mark, view.now) >= suspect_after + TIME_TO_GO_OFF {
        Some(match view.check_answers(look) {
            Err(hold) => unproven(&hold.to_string()),
            Ok(()) if look.all_read(Power::Off) => unproven("its device was too slow to go off"),
            Ok(()) => unproven("its device does not read Off: it ignored the command, or is on again"),
        })
    } else {
        return Ok(WaitReason::UnderTest.into());
    };
    switch_on(view, look, PowerTest { failure, ..trial.clone() })
}

fn switch_on(view: &NodeView, look: &PowerReading, mut trial: PowerTest) -> First<FenceStep> {
    trial.mark = view.next_generation();
    trial.tries_to_switch_on += 1;
    let mut write = view.write(|record| record.test = Some(FenceTest::SwitchedOn(trial)));
    let not_on = (0..look.devices.len()).filter(|&entry| !look.reads(entry, Power::On));
    write.command = view.switch(Power::On, not_on.collect(), look)?;
    Ok(write.into())
}

fn await_return(view: &NodeView, trial: &PowerTest) -> First<FenceStep> {
    let look = view.look_every(view.period())?;
    let age = view.site.age(trial.mark, view.now);
    let is_on = look.all_read(Power::On);
    if !is_on && age >= TIME_TO_COME_ON && trial.tries_to_switch_on < TRIES_TO_SWITCH_ON {
        return switch_on(view, look, trial.clone());
    }
    // Only by then is each other machine that lost power either silent or in a new boot.
    if age < view.config.suspect_after || (!is_on && age < TIME_TO_COME_ON) {
        return Ok(WaitReason::UnderTest.into());
    }
    let others = others_that_went_down(view, trial);
    let is_rebooted = trial.boots.get(view.name).is_some_and(|boot| boot != look.node.boot_id());
    // A new boot renews its Lease before it posts its status, but not two heartbeats before.
    let is_long_back = view.heartbeats.quiet_since
        >= view.heartbeats.back_since + 2 * HEARTBEAT.min(view.config.suspect_after);
    let mut failure = if let Some(failure) = &trial.failure {
        failure.clone()
    } else if !others.is_empty() {
        wrong("its device may power another machine too")
    } else if !is_on {
        unproven("it went off")
    } else if is_rebooted && look.node.is_ready() {
        return Ok(pass(view, look));
    } else if !is_rebooted && is_long_back && !view.is_silent() {
        wrong(
            "it is back in the same boot: the device cuts its network and not its power, or it has a battery",
        )
    } else if age >= time_to_boot(view) {
        unproven(&format!(
            "it is not back {} s after it was switched on, so it may not boot on power",
            age.as_secs()
        ))
    } else {
        return Ok(WaitReason::UnderTest.into());
    };
    if !others.is_empty() {
        failure = wrong(&format!(
            "{}. Meanwhile {} went down, and is not fenced until it passes a test",
            failure.cause,
            few(&others)
        ));
    }
    if is_on {
        return Ok(fail(view, failure, &others).into());
    }
    failure.cause += ". Its device does not read On again. The fencer keeps trying, or switch it on by hand";
    let mut write = fail(view, failure, &others);
    let record = write.state.record_mut(view.name);
    record.switched_off = Some(SwitchedDevices {
        wiring: trial.wiring.clone(),
        entries: (0..view.machine.power.len()).collect(),
    });
    record.power_cycle =
        Some(PowerCycle::SwitchingOn { mark: view.next_generation(), tries: 1, is_urgent: true });
    Ok(write.into())
}

fn others_that_went_down<'a>(view: &NodeView, trial: &'a PowerTest) -> Vec<&'a String> {
    let went_down = |(name, boot): &(&String, &String)| {
        view.site
            .heartbeats
            .node(name)
            .is_some_and(|(node, pulse)| node.boot_id() != *boot || !view.is_not_silent(pulse))
    };
    trial.boots.iter().filter(went_down).map(|(name, _)| name).filter(|name| *name != view.name).collect()
}

pub fn time_to_boot(view: &NodeView) -> Duration {
    view.config.boot_grace.max(TIME_TO_BOOT)
}

fn wrong(cause: &str) -> TestFailure {
    TestFailure { cause: cause.into(), shows_wrong_wiring: true }
}

fn unproven(cause: &str) -> TestFailure {
    TestFailure { cause: cause.into(), shows_wrong_wiring: false }
}

fn pass(view: &NodeView, look: &PowerReading) -> FenceStep {
    let mut write = end(view, if view.machine.watchdog { reset_trial(view) } else { FenceTest::Passed });
    let record = write.state.record_mut(view.name);
    record.trust(view.machine, &look.node);
    record.identities = device_identity::read_in(view, look);
    view.record_event(
        write,
        EventReason::TestPassed,
        "Its devices switched it off and on again, so they are trusted.",
    )
    .into()
}

/// A node that went down with this one's device is not on its own alone, so its entry is wrong too.
fn fail(
    view: &NodeView,
    TestFailure { cause, shows_wrong_wiring }: TestFailure,
    others: &[&String],
) -> StateWrite {
    let mut write = end(view, FenceTest::Failed { cause: cause.clone() });
    if shows_wrong_wiring {
        write.state.record_mut(view.name).distrust(view.machine);
    }
    for (name, machine) in view.config.nodes.iter().filter(|(name, _)| others.contains(name)) {
        write.state.record_mut(name).distrust(machine);
    }
    view.record_event(write, EventReason::TestFailed, &format!("The test of its wiring failed: {cause}."))
}

pub fn end(view: &NodeView, test: FenceTest) -> StateWrite {
    view.write(|record| record.test = Some(test))
}
