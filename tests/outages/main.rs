//! Compares outlive's forecasts with what Kubernetes' real controllers do when nodes stop sending heartbeats.
//!
//! The tests take turns, and each takes minutes. So only the test of every shape runs without `--include-ignored`.
//!
//! `OUTLIVE_OUTAGE_SEEDS=4,5,6` runs other random mixes. `--nocapture` prints every comparison of a test that passes.

mod comparison;
mod drain;
mod layout;
mod mix;
mod objects;
mod other_webhooks;
mod outage;
mod refusals;
mod setup;
mod several_pods;
mod shapes;
mod timing;
mod watcher;
mod webhook;

use std::collections::BTreeSet;
use std::thread;

use parking_lot::{Mutex, MutexGuard};

use crate::layout::Layout;

/// More control planes than this starve each other on a small machine.
const MIXES_AT_ONCE: usize = 2;
const SEEDS: [u64; 2] = [2, 3];

/// Keeps the tests that start labs from overlapping, whatever the number of test threads.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock()
}

#[test]
fn every_shape_has_the_outcome_that_was_forecast() {
    let _turn = take_turn();
    let layout = Layout::new(&["a"], &["a", "b"]);
    let home = &layout.victims[0];
    let shapes = [
        shapes::catalogue(&layout, home),
        shapes::rivals(home),
        shapes::dependencies(home).concat(),
        refusals::shapes(&layout, home),
    ]
    .concat();
    let report = outage::run("catalogue", &layout, &shapes);
    report.assert_right();

    let seen: BTreeSet<_> = report.observed_pods.iter().map(|observed| observed.outcome).collect();
    assert_eq!(seen, BTreeSet::from(["lost", "per-node", "recovers", "stranded", "stuck"]));
    let rivals = report.observed_pods.iter().filter(|observed| observed.shape.starts_with("rival-"));
    assert_eq!(
        rivals.filter(|observed| observed.outcome == "recovers").count(),
        1,
        "there was room for one rival"
    );
}

#[test]
#[ignore = "slow"]
fn slow_random_mixes_of_shapes_and_nodes_meet_their_forecast_too() {
    let _turn = take_turn();
    let parse = |seed: &str| seed.trim().parse().expect("OUTLIVE_OUTAGE_SEEDS holds numbers and commas");
    let seeds: Vec<u64> = match std::env::var("OUTLIVE_OUTAGE_SEEDS") {
        Ok(seeds) => seeds.split(',').map(parse).collect(),
        Err(_) => SEEDS.into(),
    };
    for batch in seeds.chunks(MIXES_AT_ONCE) {
        thread::scope(|scope| {
            for &seed in batch {
                scope.spawn(move || {
                    let (layout, shapes) = mix::draw(seed);
                    outage::run(&format!("seed {seed}"), &layout, &shapes).assert_right();
                });
            }
        });
    }
}

#[test]
#[ignore = "slow"]
fn slow_ordinals_a_cron_job_a_drain_a_shared_claim_and_a_preemption_go_as_forecast() {
    let _turn = take_turn();
    thread::scope(|scope| {
        scope.spawn(several_pods::ordinals_and_a_cron_job);
        scope.spawn(|| {
            drain::run();
            refusals::a_shared_claim_and_a_preemption();
        });
    });
}

#[test]
#[ignore = "slow"]
fn slow_a_crowd_of_pods_comes_back_within_the_margin() {
    let _turn = take_turn();
    several_pods::a_crowd();
}

#[test]
fn the_default_mixes_cover_the_taint_interval_and_the_brake() {
    let layouts = SEEDS.map(|seed| mix::draw(seed).0);
    assert!(layouts.iter().any(Layout::queues_taints));
    assert!(layouts.iter().any(Layout::is_braked));
}
