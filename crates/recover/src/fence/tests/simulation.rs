//! Runs the decision through seeded schedules of faults. `OUTLIVE_SCHEDULES` sets how many, and
//! `OUTLIVE_FIRST_SEED` where they begin.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;

use super::agent::{self, SimulatedAgent};
use super::referee::{LONGEST_LAG, Referee, Violation};
use super::replica::Guard;
use super::site::{self, PLUGS, SimulatedSite};
use super::world::{
    Absence, DEFAULTS, FASTEST_BOOT, RECONNECT, ReadyCondition, RunState, SHORT, SimulatedTaint, Timers,
};
use crate::fence::state::PassedTest;

pub const TWO_WRITERS: Violation = "released while a boot runs the old Pods";
pub const QUICK: u64 = 1000;
/// A schedule at the default timers is long, so only one schedule in this many uses them.
const AT_THE_DEFAULTS: u64 = 10;
/// At the defaults, a reboot or a restart takes at most this long.
const LONGEST_ABSENCE: u64 = 200;
/// Once the faults have ended, a machine that the fencer switched off is on again within this time.
const LONGEST_OFF: u64 = 700;

fn play(seed: u64, without: Option<Guard>) -> Result<Referee, Violation> {
    play_with(seed, without, false)
}

fn play_with(seed: u64, without: Option<Guard>, has_drills: bool) -> Result<Referee, Violation> {
    let mut rng = Rng::with_seed(seed);
    let (timers, pace) = if seed.is_multiple_of(AT_THE_DEFAULTS) { (DEFAULTS, 5) } else { (SHORT, 1) };
    let mut site = random_site(timers, &mut rng, without);
    let fault_every = rng.u32(3..20) * pace * pace.min(2);
    // A power-off or a reset needs a long hang on a quiet site, which chance alone seldom gives.
    let hangs_at = (seed % 4 == 3).then_some(4 * timers.heartbeat);
    let stall_every = rng.u32(4..200);
    let mut cut_until = None;
    let mut has_lied = false;
    let seconds = rng.u64(40..130) * u64::from(pace);
    while site.world.now < seconds || cut_until.is_some() {
        if hangs_at == Some(site.world.now) {
            let number = if site.world.machines[1].agent.is_some() { 1 } else { 0 };
            site.world.machines[number].cut_off = true;
            site.world.machines[number].absence = None;
        }
        if has_drills && !site.world.api_is_down && (site.world.now == 0 || rng.u32(..30 * pace) == 0) {
            let number = rng.usize(..PLUGS);
            if site.world.state.record(&site.world.machines[number].name).running_drill().is_none() {
                site.ask_for_a_drill(number);
            }
        }
        if cut_until == Some(site.world.now) {
            restore_the_mains(&mut site);
            cut_until = None;
        } else if cut_until.is_none() && rng.u32(..400 * pace) == 0 {
            cut_the_mains(&mut site);
            cut_until = Some(site.world.now + rng.u64(1..20));
        } else if cut_until.is_none() && rng.u32(..fault_every) == 0 {
            match rng.u32(..8) {
                0 => have_an_ordinary_day(&mut site, &mut rng),
                1..3 => strike_a_plug(&mut site, &mut rng, &mut has_lied),
                _ => strike(&mut site, &mut rng),
            }
        }
        if site.world.api_is_down && cut_until.is_none() && rng.u32(..8) == 0 {
            site.world.api_is_down = false;
        }
        site.tick(|| match rng.u32(..stall_every) {
            0 => rng.u64(1..16),
            1..4 => 1,
            _ => 0,
        })?;
    }
    end_the_faults(&mut site)?;
    Ok(site.referee)
}

fn random_site(timers: Timers, rng: &mut Rng, without: Option<Guard>) -> SimulatedSite {
    let nodes = rng.usize(2..=5);
    let servers: Vec<_> = (0..nodes).filter(|_| rng.u32(..3) == 0).collect();
    let mut site = SimulatedSite::new(timers, site::config(timers), nodes, &servers, without);
    let slowest_boot = (timers.boot_grace - 2 * timers.heartbeat).min(LONGEST_ABSENCE);
    for machine in &mut site.world.machines {
        machine.holds_a_volume = rng.u32(..6) != 0;
        machine.has_a_last_copy = rng.u32(..12) == 0;
        machine.boot_time = if rng.bool() { FASTEST_BOOT } else { rng.u64(FASTEST_BOOT..slowest_boot) };
        if rng.u32(..3) == 0 {
            machine.run_a_program();
        }
    }
    for plug in &mut site.world.plugs {
        plug.obeys = rng.u32(..8) != 0;
        plug.has_a_meter = rng.u32(..3) != 0;
        plug.is_smart = rng.u32(..4) != 0;
    }
    if rng.u32(..4) == 0 {
        give_a_watchdog(&mut site, 1);
    }
    // Swapped cables, which have passed no test and are not `verified`.
    if rng.u32(..10) == 0 {
        site.world.plugs[0].powers = 1;
        site.world.plugs[1].powers = 0;
        site.config.nodes.values_mut().for_each(|machine| machine.verified = false);
    }
    for _ in 0..2 {
        site.add_replica(Some(rng.usize(..nodes + 2)).filter(|&machine| machine < nodes));
    }
    site
}

/// The watchdog has already passed its test.
fn give_a_watchdog(site: &mut SimulatedSite, number: usize) {
    let machine = &mut site.world.machines[number];
    machine.agent = Some(SimulatedAgent::default());
    site.config.nodes.get_mut(&machine.name).unwrap().watchdog = true;
    site.world.state.record_mut(&machine.name).watchdog_tested =
        Some(PassedTest::of(agent::DEVICE, &machine.node));
    site.world.state.writes += 1;
}

/// A healthy machine goes away, and would come back by itself.
fn have_an_ordinary_day(site: &mut SimulatedSite, rng: &mut Rng) {
    let world = &mut site.world;
    let number = rng.usize(..PLUGS);
    let heartbeat = world.timers.heartbeat;
    let is_healthy = |number: usize| {
        let machine = &world.machines[number];
        let has_just_beaten = machine.heartbeats.last().is_some_and(|at| at + heartbeat > world.now);
        machine.reaches_the_network()
            && !machine.kubelet_is_down
            && machine.absence.is_none()
            && has_just_beaten
    };
    if !is_healthy(number) || world.plugs[number].powers != number {
        return;
    }
    let server = (0..world.machines.len())
        .find(|&other| other != number && world.machines[other].is_server && is_healthy(other));
    match (rng.u32(..4), server) {
        (0, _) => world.mains_blip(number),
        (1, _) => world.silence_the_kubelet(number, rng.u64(20..LONGEST_ABSENCE), Absence::KubeletRestart),
        (2, Some(server)) => {
            world.break_the_supply(server);
            world.silence_the_kubelet(number, RECONNECT, Absence::LostItsServer);
        }
        _ => world.reboot(number),
    }
}

fn strike_a_plug(site: &mut SimulatedSite, rng: &mut Rng, has_lied: &mut bool) {
    let world = &mut site.world;
    let plug = rng.usize(..PLUGS);
    // Nothing can tell two plugs apart that never say who they are, or were swapped before their first reading.
    let are_known = world.machines[..PLUGS].iter().enumerate().all(|(number, machine)| {
        let is_hidden = site.replicas[0].is_without(Guard::Identity) && world.plugs[number].is_smart;
        is_hidden || !world.state.record(&machine.name).identities.is_empty()
    });
    match rng.u32(..8) {
        0..2 => world.plugs[plug].commands_to_lose = rng.u32(1..4),
        2 => world.plugs[plug].readings_to_lose = rng.u32(1..4),
        3 if !std::mem::replace(has_lied, true) => world.plugs[plug].lies_once = true,
        4 if are_known => world.swap_addresses(),
        _ => world.break_the_supply(plug),
    }
}

fn strike(site: &mut SimulatedSite, rng: &mut Rng) {
    let world = &mut site.world;
    let now = world.now;
    let plug = rng.usize(..PLUGS);
    let any = rng.usize(..world.machines.len());
    let replica = rng.usize(..site.replicas.len());
    match rng.u32(..24) {
        0..5 => {
            world.switch(plug, !world.plugs[plug].is_on);
            site.referee.opened.retain(|&opened| opened != plug);
        }
        5..9 => world.machines[plug].cut_off = true,
        9 => world.machines[plug].kubelet_is_down ^= true,
        10..12 => world.machines[any].cut_off ^= true,
        12 => world.plugs[plug].answers ^= true,
        13 if world.machines[any].run == RunState::Up => world.set_power(any, true),
        14 if world.machines[plug].reaches_the_network() => {
            world.edit_node(plug, |node| (node.ready, node.posted) = (ReadyCondition::ShuttingDown, now));
            world.machines[plug].cut_off = true;
        }
        15 => world.edit_node(plug, |node| node.cordoned ^= true),
        // A person releases the node, or takes any release back.
        16 => world.edit_node(plug, |node| {
            node.taint =
                node.taint.xor(Some(SimulatedTaint { at: now, boot: node.boot, by_the_fencer: false }));
        }),
        17 => world.api_is_down = true,
        18 => site.replicas[replica].watch_is_dead = true,
        19 => site.replicas[replica].watch_lag = rng.u64(..=LONGEST_LAG),
        20..22 => site.replicas[replica].loses_an_answer = true,
        _ => site.restart(replica),
    }
    // A machine that is struck on top of its absence may not come back.
    for machine in site.world.machines.iter_mut().filter(|machine| machine.cut_off || machine.kubelet_is_down)
    {
        machine.absence = None;
    }
}

fn cut_the_mains(site: &mut SimulatedSite) {
    let world = &mut site.world;
    world.api_is_down = true;
    world.plugs.iter_mut().for_each(|plug| plug.answers = false);
    (0..world.machines.len()).for_each(|machine| world.set_power(machine, false));
}

/// Each machine takes its own time to boot.
fn restore_the_mains(site: &mut SimulatedSite) {
    let world = &mut site.world;
    for plug in &mut world.plugs {
        plug.answers = true;
        plug.is_on = true;
        plug.started = Some(world.now);
    }
    site.referee.opened.clear();
    (0..world.machines.len()).for_each(|machine| world.set_power(machine, true));
}

/// Every relay that the fencer has opened must close again, but for that of a machine which said it is shutting down.
fn end_the_faults(site: &mut SimulatedSite) -> Result<(), Violation> {
    let has_shut_down = |plug: usize| {
        site.world.machines[plug].versions.iter().any(|(_, node)| node.ready == ReadyCondition::ShuttingDown)
    };
    let open: Vec<_> = site.referee.opened.iter().copied().filter(|&plug| !has_shut_down(plug)).collect();
    if open.is_empty() {
        return Ok(());
    }
    site.world.api_is_down = false;
    if site.world.addresses_are_swapped {
        site.world.swap_addresses();
    }
    site.add_replica(None);
    for plug in open {
        site.world.plugs[plug].answers = true;
        site.world.edit_node(plug, |node| node.cordoned = false);
        let deadline = site.world.now + LONGEST_OFF;
        while !site.world.plugs[plug].is_on {
            site.tick(|| 0)?;
            if site.world.now > deadline {
                return Err("left a machine off");
            }
        }
    }
    Ok(())
}

/// `actions` are what the referee must have counted in at least one schedule in a hundred.
pub fn assert_no_violation(play: impl Fn(u64) -> Result<Referee, Violation> + Sync, actions: &[&str]) {
    let schedules = std::env::var("OUTLIVE_SCHEDULES").map_or(QUICK, |number| number.parse().unwrap());
    let first = std::env::var("OUTLIVE_FIRST_SEED").map_or(0, |number| number.parse().unwrap());
    let played: Vec<_> = (first..first + schedules)
        .into_par_iter()
        .map(|seed| (seed, play(seed).map(|referee| referee.counts)))
        .collect();
    let mut totals = BTreeMap::<_, u64>::new();
    let mut violations = BTreeMap::<_, Vec<u64>>::new();
    for (seed, result) in played {
        match result {
            Ok(counts) => {
                counts.into_iter().for_each(|(what, count)| *totals.entry(what).or_default() += count)
            }
            Err(violation) => violations.entry(violation).or_default().push(seed),
        }
    }
    println!("{schedules} schedules: {totals:?}");
    assert_eq!(violations, BTreeMap::new(), "what the fencer did wrong, with the seeds");
    // A fencer that does nothing would break no rule either.
    for what in actions {
        assert!(totals.get(what) > Some(&(schedules / 100)), "too few {what}: {totals:?}");
    }
}

#[test]
fn no_schedule_with_drills_gives_two_writers_or_a_power_off_outside_its_limits() {
    assert_no_violation(
        |seed| play_with(seed, None, true),
        &["drills", "releases", "switches on", "returns"],
    );
}

#[test]
fn no_schedule_gives_two_writers_or_a_power_off_outside_its_limits() {
    let actions = [
        "releases",
        "releases by a watchdog",
        "forces",
        "switches off a machine with no power",
        "switches on",
        "returns",
    ];
    assert_no_violation(|seed| play(seed, None), &actions);
}

#[test]
fn the_simulation_fails_without_any_one_guard() {
    const HARM: &str = "switched off a machine that would have come back";
    // The search for each begins at a seed that has shown it, so that it is short while the schedules stay the same.
    for (guard, from, violation) in [
        (Guard::ExplicitOff, 64, TWO_WRITERS),
        (Guard::TestedWiring, 274, TWO_WRITERS),
        (Guard::Identity, 28, TWO_WRITERS),
        (Guard::Deadline, 5839, TWO_WRITERS),
        (Guard::ConditionalChange, 241, "released what was released already"),
        (Guard::SomethingToFree, 61, "forced a node with nothing to free"),
        (Guard::LastCopy, 284, "forced a volume's last copy"),
        (Guard::Cordon, 279, "forced a cordoned node"),
        (Guard::OwnNode, 376, "forced its own node"),
        (Guard::Quorum, 17, "broke the quorum"),
        (Guard::BootGrace, 314, "forced within bootGrace"),
        (Guard::LongForceAfter, 340, HARM),
        (Guard::Uptime, 2138, HARM),
        (Guard::Programs, 686, HARM),
        (Guard::SecondCommand, 633, "left a machine off"),
    ] {
        let first = (from..from + 40 * QUICK).find(|&seed| play(seed, Some(guard)).err() == Some(violation));
        println!("without {guard:?}: {violation}, with seed {first:?}");
        let first = first.unwrap_or_else(|| panic!("without {guard:?}, the fencer never {violation}"));
        assert_eq!(play(first, None).err(), None, "seed {first} fails with {guard:?} too");
    }
}
