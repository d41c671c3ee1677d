//! Runs the decision through seeded schedules of faults. `OUTLIVE_SCHEDULES` sets how many.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;

use super::referee::{BOOT_GRACE, Foul, LONGEST_LAG, Referee};
use super::replica::Guard;
use super::site::{self, PLUGS, Site};
use super::world::{FASTEST_BOOT, Ready, Run, Taint};
use crate::recover::fence::config::Config;

const QUICK: u64 = 1000;

fn play(config: &Config, seed: u64, without: Option<Guard>) -> Result<Referee, Foul> {
    let mut rng = Rng::with_seed(seed);
    let mut site = random_site(config.clone(), &mut rng, without);
    let fault_every = rng.u32(3..20);
    let stall_every = rng.u32(4..200);
    let mut cut_until = None;
    let seconds = rng.u64(30..100);
    while site.world.now < seconds {
        if cut_until == Some(site.world.now) {
            restore_the_mains(&mut site);
            cut_until = None;
        } else if cut_until.is_none() && rng.u32(..400) == 0 {
            cut_the_mains(&mut site);
            cut_until = Some(site.world.now + rng.u64(1..20));
        } else if cut_until.is_none() && rng.u32(..fault_every) == 0 {
            strike(&mut site, &mut rng);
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
    Ok(site.referee)
}

fn random_site(config: Config, rng: &mut Rng, without: Option<Guard>) -> Site {
    let nodes = rng.usize(2..=5);
    let servers: Vec<_> = (0..nodes).filter(|_| rng.u32(..3) == 0).collect();
    let mut site = Site::new(config, nodes, &servers, without);
    for machine in &mut site.world.machines {
        machine.holds_a_volume = rng.u32(..6) != 0;
        machine.boot_time = if rng.bool() { FASTEST_BOOT } else { rng.u64(FASTEST_BOOT..BOOT_GRACE) };
    }
    for plug in &mut site.world.plugs {
        plug.obeys = rng.u32(..6) != 0;
    }
    // Swapped cables, which no test has passed and nobody has vouched for.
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

fn strike(site: &mut Site, rng: &mut Rng) {
    let world = &mut site.world;
    let now = world.now;
    let plug = rng.usize(..PLUGS);
    let any = rng.usize(..world.machines.len());
    let replica = rng.usize(..site.replicas.len());
    match rng.u32(..24) {
        0..5 => world.switch(plug, !world.plugs[plug].is_on),
        5..9 => world.machines[plug].cut_off = true,
        9 => world.machines[plug].kubelet_is_down ^= true,
        10..12 => world.machines[any].cut_off ^= true,
        12 => world.plugs[plug].answers ^= true,
        13 if world.machines[any].run == Run::Up => world.set_power(any, true),
        14 if world.machines[plug].reaches_the_network() => {
            world.edit_node(plug, |node| (node.ready, node.posted) = (Ready::ShuttingDown, now));
            world.machines[plug].cut_off = true;
        }
        15 => world.edit_node(plug, |node| node.cordoned ^= true),
        // A person releases the node, or takes any release back.
        16 => world.edit_node(plug, |node| {
            node.taint = node.taint.xor(Some(Taint { at: now, boot: node.boot, by_the_fencer: false }));
        }),
        17 => world.api_is_down = true,
        18 => site.replicas[replica].watch_is_dead = true,
        19 => site.replicas[replica].watch_lag = rng.u64(..=LONGEST_LAG),
        20..22 => site.replicas[replica].loses_an_answer = true,
        _ => site.restart(replica),
    }
}

fn cut_the_mains(site: &mut Site) {
    let world = &mut site.world;
    world.api_is_down = true;
    world.plugs.iter_mut().for_each(|plug| plug.answers = false);
    (0..world.machines.len()).for_each(|machine| world.set_power(machine, false));
}

/// Each machine takes its own time to boot.
fn restore_the_mains(site: &mut Site) {
    let world = &mut site.world;
    for plug in &mut world.plugs {
        plug.answers = true;
        plug.is_on = true;
    }
    (0..world.machines.len()).for_each(|machine| world.set_power(machine, true));
}

#[test]
fn no_schedule_gives_two_writers_or_a_force_outside_its_limits() {
    let schedules = std::env::var("OUTLIVE_SCHEDULES").map_or(QUICK, |number| number.parse().unwrap());
    let config = site::config();
    let played =
        |seed| play(&config, seed, None).unwrap_or_else(|foul| panic!("with seed {seed}, the fencer {foul}"));
    let all_counts: Vec<_> = (0..schedules).into_par_iter().map(|seed| played(seed).counts).collect();
    let mut totals = BTreeMap::<_, u64>::new();
    for (what, count) in all_counts.into_iter().flatten() {
        *totals.entry(what).or_default() += count;
    }
    println!("{schedules} schedules: {totals:?}");
    // A fencer that does nothing would break no rule either.
    for what in ["releases", "forces", "switches on", "returns"] {
        assert!(totals.get(what) > Some(&(schedules / 50)), "too few {what}: {totals:?}");
    }
}

#[test]
fn the_simulation_fails_without_any_one_guard() {
    const TWO_WRITERS: &str = "released while a boot runs the old Pods";
    let config = site::config();
    for (guard, foul) in [
        (Guard::ExplicitOff, TWO_WRITERS),
        (Guard::TestedWiring, TWO_WRITERS),
        (Guard::Deadline, TWO_WRITERS),
        (Guard::ConditionalWrite, "forced twice within the hour"),
        (Guard::ConditionalChange, "released what was released already"),
        (Guard::SomethingToFree, "forced a node with nothing to free"),
        (Guard::Cordon, "forced a cordoned node"),
        (Guard::OwnNode, "forced its own node"),
        (Guard::Quorum, "broke the quorum"),
        (Guard::BootGrace, "forced within bootGrace"),
    ] {
        let first = (0..20 * QUICK).find(|&seed| play(&config, seed, Some(guard)).err() == Some(foul));
        println!("without {guard:?}: {foul}, with seed {first:?}");
        assert!(first.is_some(), "without {guard:?}, the fencer never {foul}");
    }
}

/// In this schedule a person removes the taint between a look and a survey, unseen by the watch.
#[test]
fn a_survey_that_contradicts_the_look_is_not_repeated_in_a_loop() {
    assert_eq!(play(&site::config(), 92275, None).err(), None);
}
