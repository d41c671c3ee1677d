//! `fence test`: off, silent, on, back. A replica runs it, so it proves the very way that a force would take.

use std::time::Duration;

use super::device::Power;
use super::dossier::Look;
use super::force;
use super::hold::{Hold, few};
use super::note::Reason;
use super::state::{Mark, Test};
use super::step::{First, Step, Write};
use super::view::{FRESH, View};

/// For the devices to read Off, on top of `suspectAfter`.
const TIME_TO_GO_OFF: Duration = Duration::from_secs(30);
const TIME_TO_COME_ON: Duration = Duration::from_secs(20);
const TRIES_TO_SWITCH_ON: u32 = 3;
/// Where `bootGrace` is shorter.
const TIME_TO_BOOT: Duration = Duration::from_secs(120);
/// A node that the test switched off is silent no later than the others, give or take one heartbeat.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub fn next(view: &View) -> First<Step> {
    match &view.record.test {
        Some(Test::Asked { until, .. }) if view.memory.clock(view.now) >= *until => {
            Ok(end(view, Test::Refused { cause: "no replica of the fencer could begin in time".into() })
                .into())
        }
        Some(Test::Asked { by, .. }) => begin(view, by),
        Some(Test::SwitchedOff { wiring, .. } | Test::SwitchedOn { wiring, .. })
            if *wiring != view.machine.wiring =>
        {
            Ok(fail(view, wiring, "its entry changed during the test, and the old devices may be left off"))
        }
        Some(Test::SwitchedOff { mark, boot, heard, .. }) => await_silence(view, *mark, boot, heard),
        Some(Test::SwitchedOn { mark, boot, tries, failure, .. }) => {
            await_return(view, *mark, boot, *tries, failure)
        }
        _ => Ok(Hold::Heard.into()),
    }
}

fn begin(view: &View, by: &str) -> First<Step> {
    let holdings = view.holdings(view.memory.changed(view.name), FRESH)?;
    let look = view.look_every(view.period())?;
    let undrained = holdings.map(|holdings| {
        let pods = holdings.pods.iter().filter(|pod| !pod.stays);
        pods.map(|pod| format!("{}/{}", pod.namespace, pod.name)).collect()
    });
    if let Err(cause) = check_the_start(view, look, undrained) {
        return Ok(end(view, Test::Refused { cause }).into());
    }
    // Just after its start a replica has heard nobody yet.
    if !view.hears(view.pulse) || view.is_own_node() {
        return Ok(Hold::UnderTest.into());
    }
    let heard = view.memory.hearing.nodes().filter(|(_, pulse)| view.hears(pulse));
    let test = Test::SwitchedOff {
        mark: view.mark(),
        wiring: view.machine.wiring.clone(),
        boot: look.node.boot().into(),
        heard: heard.map(|(node, _)| node.name().into()).collect(),
    };
    let mut write = view.write(|record| record.test = Some(test));
    write.switch = view.switch(Power::Off, look.entries_that_read(Power::On), look)?;
    Ok(view
        .tell(write, Reason::TestStarted, &format!("It is switched off, as {by} tests its wiring."))
        .into())
}

fn check_the_start(view: &View, look: &Look, undrained: Result<Vec<String>, Hold>) -> Result<(), String> {
    let drain = format!("run: kubectl drain {} --ignore-daemonsets --delete-emptydir-data", view.name);
    if !look.node.is_ready() || view.is_silent() || look.node.is_released() {
        return Err("the node must be Ready, heard and not released".into());
    }
    if !look.node.spec.unschedulable {
        return Err(format!("the node is not drained; {drain}"));
    }
    let undrained = undrained.map_err(|hold| hold.to_string())?;
    if !undrained.is_empty() {
        return Err(format!("the node still runs {}; {drain}", few(&undrained)));
    }
    if look.node.boot().is_empty() {
        return Err("the node reports no boot ID, so its reboot could not be seen".into());
    }
    let limits = view.check_readings(look).and(force::check_the_quorum(view, &look.node));
    limits.and(force::check_the_turn(view)).map_err(|hold| hold.to_string())?;
    match look.entries_that_read(Power::Off).first() {
        Some(&entry) => Err(format!("{} reads Off though the node runs", view.machine.power[entry])),
        None => Ok(()),
    }
}

fn await_silence(view: &View, mark: Mark, boot: &str, heard: &[String]) -> First<Step> {
    let look = view.look_every(view.period())?;
    let suspect_after = view.config.suspect_after;
    let silence = view.silence(look).min(view.memory.age(mark, look.began));
    let failure = if look.all_read(Power::Off) && silence >= suspect_after + HEARTBEAT.min(suspect_after / 4)
    {
        fell_silent(view, heard)
            .map(|others| format!("{others} fell silent too, and may hang on the same device"))
    } else if view.dossier.false_witness().is_some() {
        Some("its device reads Off, but its heartbeats go on: that device powers something else".into())
    } else if view.memory.age(mark, view.now) >= suspect_after + TIME_TO_GO_OFF {
        Some(match view.check_readings(look) {
            Err(hold) => hold.to_string(),
            Ok(()) if look.all_read(Power::Off) => "its device reads Off, but it did not fall silent".into(),
            Ok(()) => {
                "its device does not read Off: it ignored the command, or switched itself on again".into()
            }
        })
    } else {
        return Ok(Hold::UnderTest.into());
    };
    switch_on(view, look, boot, 1, failure)
}

fn fell_silent(view: &View, heard_before: &[String]) -> Option<String> {
    let is_silent = |name: &&String| {
        let pulse = view.memory.hearing.node(name).map(|(_, pulse)| pulse);
        *name != view.name && pulse.is_some_and(|pulse| !view.hears(pulse))
    };
    let silent: Vec<_> = heard_before.iter().filter(is_silent).collect();
    if silent.is_empty() { None } else { Some(few(&silent)) }
}

fn switch_on(view: &View, look: &Look, boot: &str, tries: u32, failure: Option<String>) -> First<Step> {
    let wiring = view.machine.wiring.clone();
    let test = Test::SwitchedOn { mark: view.mark(), wiring, boot: boot.into(), tries, failure };
    let mut write = view.write(|record| record.test = Some(test));
    let not_on = (0..look.readings.len()).filter(|&entry| look.readings[entry] != Ok(Power::On));
    write.switch = view.switch(Power::On, not_on.collect(), look)?;
    Ok(write.into())
}

fn await_return(view: &View, mark: Mark, boot: &str, tries: u32, failure: &Option<String>) -> First<Step> {
    let look = view.look_every(view.period())?;
    let wiring = &view.machine.wiring;
    let age = view.memory.age(mark, view.now);
    if !look.all_read(Power::On) {
        if age < TIME_TO_COME_ON {
            return Ok(Hold::UnderTest.into());
        }
        if tries < TRIES_TO_SWITCH_ON {
            return switch_on(view, look, boot, tries + 1, failure.clone());
        }
        let earlier = failure.as_ref().map(|failure| format!("{failure}; and ")).unwrap_or_default();
        return Ok(fail(
            view,
            wiring,
            &format!("{earlier}its device does not read On again: switch it on by hand"),
        ));
    }
    if let Some(failure) = failure {
        return Ok(fail(view, wiring, failure));
    }
    if look.node.boot() != boot && look.node.is_ready() {
        let mut write = end(view, Test::Passed);
        let record = write.state.record_mut(view.name);
        record.tested = Some(wiring.clone());
        record.distrusted = None;
        let message = "Its devices switched it off and on again, so they are trusted.";
        return Ok(view.tell(write, Reason::TestPassed, message).into());
    }
    // A new boot renews its Lease before it posts its status, but not two heartbeats before.
    let is_long_back =
        view.pulse.quiet_since >= view.pulse.back_since + 2 * HEARTBEAT.min(view.config.suspect_after);
    if look.node.boot() == boot && is_long_back && !view.is_silent() {
        let cause =
            "it is back in the same boot: the device cuts its network and not its power, or it has a battery";
        return Ok(fail(view, wiring, cause));
    }
    if age >= view.config.boot_grace.max(TIME_TO_BOOT) {
        let cause = format!(
            "it is not back {} s after it was switched on; is it set to boot on power?",
            age.as_secs()
        );
        return Ok(fail(view, wiring, &cause));
    }
    Ok(Hold::UnderTest.into())
}

fn fail(view: &View, wiring: &str, cause: &str) -> Step {
    let mut write = end(view, Test::Failed { cause: cause.into() });
    write.state.record_mut(view.name).distrusted = Some(wiring.into());
    view.tell(write, Reason::TestFailed, &format!("The test of its wiring failed: {cause}.")).into()
}

fn end(view: &View, test: Test) -> Write {
    view.write(|record| record.test = Some(test))
}
