//! Runs drills through seeded schedules of everything that must not keep the power from returning.
//!
//! `simulation.rs` runs drills too, among faults after which no deadline can be kept, such as a plug that never answers.

use fastrand::Rng;

use super::referee::{Referee, Violation};
use super::replica::Guard;
use super::simulation::{QUICK, TWO_WRITERS, assert_no_violation};
use super::site::{self, SimulatedSite};
use super::world::{DEFAULTS, FASTEST_BOOT, SHORT};
use crate::fence::config::FenceMode;
use crate::fence::state::{FenceDrill, FencerPause, FencerState};

const TOO_LATE: Violation = "left the power off past the drill's deadline";
/// The manual promises the power back within `suspectAfter` and this many seconds.
const LONGEST_DRILL: u64 = 160;
/// This replica runs outside the cluster. It may restart, but it does not die for good.
const SURVIVOR: usize = 0;
const OTHER: usize = 1;

/// The faults that a schedule has had, and that rule out others.
#[derive(Default)]
struct Faults {
    state_was_deleted: bool,
    commands_were_lost: bool,
    plug_has_lied: bool,
}

fn play(seed: u64, without: Option<Guard>) -> Result<Referee, Violation> {
    let mut rng = Rng::with_seed(seed);
    let timers = if seed.is_multiple_of(4) { DEFAULTS } else { SHORT };
    let servers: &[usize] = if rng.bool() { &[0, 1, 2] } else { &[] };
    let mut site = SimulatedSite::new(timers, site::config(timers), rng.usize(3..=5), servers, without);
    site.world.machines[0].boot_time = rng.u64(FASTEST_BOOT..20);
    site.world.machines[0].has_a_pod_that_moves = rng.u32(..3) != 0;
    site.world.plugs[0].has_a_meter = rng.bool();
    site.add_replica(None);
    site.add_replica(Some(rng.usize(..3)));
    // Either replica may be the one that cuts the power.
    site.last_replica_goes_first = rng.bool();
    site.run(2 * timers.heartbeat);
    site.ask_for_a_drill(0);
    site.run(1);

    let fault_every = rng.u32(2..30);
    let mut faults = Faults::default();
    let end = site.world.now + 60 + timers.suspect_after + LONGEST_DRILL;
    while site.world.now < end {
        if rng.u32(..fault_every) == 0 {
            strike(&mut site, &mut rng, &mut faults);
        }
        site.tick(|| u64::from(rng.u32(..50) == 0))?;
        let Some(cut_at) = site.referee.drill_cut_at else { continue };
        if site.world.plugs[0].is_on {
            site.referee.count("drills whose power returned");
            return watch_the_boot(site, &mut rng, &mut faults);
        }
        if site.world.now >= cut_at + timers.suspect_after + LONGEST_DRILL {
            return Err(TOO_LATE);
        }
    }
    Ok(site.referee)
}

/// The machine boots while a replica may still believe that it is off.
fn watch_the_boot(mut site: SimulatedSite, rng: &mut Rng, faults: &mut Faults) -> Result<Referee, Violation> {
    let api_returns = site.world.now + rng.u64(..30);
    for _ in 0..50 {
        if site.world.now == api_returns {
            site.world.api_is_down = false;
            site.replicas.iter_mut().for_each(|replica| replica.is_cut_off = false);
            site.world.plugs[0].lies_once = !std::mem::replace(&mut faults.plug_has_lied, true);
        }
        site.tick(|| 0).inspect_err(|_| println!("at {} s: {:?}", site.world.now, site.world.state))?;
    }
    Ok(site.referee)
}

fn strike(site: &mut SimulatedSite, rng: &mut Rng, faults: &mut Faults) {
    let is_cut = site.referee.drill_cut_at.is_some();
    let any_replica = rng.usize(..site.replicas.len());
    let world = &mut site.world;
    // A replica that starts learns of the drill only from the stored state.
    let survivor_can_read_the_drill =
        !world.api_is_down && !site.replicas[SURVIVOR].is_cut_off && !faults.state_was_deleted;
    match rng.u32(..22) {
        0..2 => world.api_is_down ^= true,
        2 if is_cut => site.replicas[any_replica].is_cut_off ^= true,
        3 => site.replicas.truncate(OTHER),
        4..8 if survivor_can_read_the_drill => site.restart(SURVIVOR),
        8 if site.replicas.len() > OTHER => site.restart(OTHER),
        9 => site.replicas[any_replica].loses_an_answer = true,
        10 if !std::mem::replace(&mut faults.commands_were_lost, true) => {
            world.plugs[0].commands_to_lose = rng.u32(1..3)
        }
        11 => world.plugs[0].readings_to_lose = rng.u32(1..8),
        12 if !std::mem::replace(&mut faults.plug_has_lied, true) => world.plugs[0].lies_once = true,
        13 => world.edit_node(0, |node| node.cordoned = true),
        14 => site.replicas[any_replica].watch_is_dead = true,
        15 => world.state_is_read_only = true,
        16 if is_cut && survivor_can_read_the_drill && site.replicas[SURVIVOR].knows_of_a_running_drill() => {
            world.state = FencerState::default();
            faults.state_was_deleted = true;
        }
        17 if !world.api_is_down => {
            let pause = Some(FencerPause { until: jiff::Timestamp::MAX, by: "admin".into() });
            if rng.bool() {
                world.state.pause = pause;
            } else {
                world.state.set_node_pause("n0", pause);
            }
            world.state.writes += 1;
        }
        18 => site.reconfigure(|config| config.mode = FenceMode::Observe),
        19 => site.reconfigure(|config| config.power_on = false),
        20 if !world.api_is_down => {
            if let Some(FenceDrill::Running(drill)) = &mut world.state.record_mut("n0").drill {
                drill.cut_short = Some("admin stopped it".into());
            }
            world.state.writes += 1;
        }
        _ => {}
    }
}

#[test]
fn no_drill_gives_two_writers_or_leaves_the_power_off_past_its_deadline() {
    assert_no_violation(|seed| play(seed, None), &["drills", "releases", "drills whose power returned"]);
}

#[test]
fn the_simulation_of_drills_fails_without_any_one_guard() {
    // The search for each begins at a seed that has shown it.
    for (guard, from, violation) in [
        (Guard::EmergencyPowerOn, 1, TOO_LATE),
        (Guard::StoredDeadline, 49, TOO_LATE),
        (Guard::MemoryOfADrill, 19, TOO_LATE),
        (Guard::ReadingsWithoutAGap, 236, TWO_WRITERS),
    ] {
        let first = (from..from + 40 * QUICK).find(|&seed| play(seed, Some(guard)).err() == Some(violation));
        println!("without {guard:?}: {violation}, with seed {first:?}");
        let first = first.unwrap_or_else(|| panic!("without {guard:?}, the fencer never {violation}"));
        assert_eq!(play(first, None).err(), None, "seed {first} fails with {guard:?} too");
    }
}
