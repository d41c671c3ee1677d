//! Checks every order in which the events of `world` can happen.

use std::time::Duration;

use stateright::{Checker, Model, Property};

use super::world::ModelEvent::{self, *};
use super::world::World;

const SAFE: &str = "no release while a boot can run the old Pods";
/// Every run has these events. Each may take any time, so every write can be delayed or lost, and every clock can drift.
const ALWAYS: [ModelEvent; 13] = [
    SecondPasses,
    AgentDecides,
    AgentActs,
    WriteLands,
    AnswerArrives,
    AgentGivesUp,
    LateWriteLands,
    FeederReadsTheClock,
    FeederFeeds,
    AgentRestarts,
    FencerSees(0),
    FencersClockGains(0),
    FencerRevokes(0),
];

struct Protocol {
    events: Vec<ModelEvent>,
    /// The fencers' wait is too short by this much.
    shortened_by: Duration,
}

impl Model for Protocol {
    type State = World;
    type Action = ModelEvent;

    fn init_states(&self) -> Vec<World> {
        vec![World::new(if self.events.contains(&FencerSees(1)) { 2 } else { 1 })]
    }

    fn actions(&self, _: &World, events: &mut Vec<ModelEvent>) {
        events.extend(&self.events);
    }

    fn next_state(&self, world: &World, event: ModelEvent) -> Option<World> {
        world.after(event, self.shortened_by).filter(|next| next != world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(SAFE, |protocol: &Protocol, world: &World| {
                let runs_pods =
                    world.machine.as_ref().is_some_and(|machine| machine.boot == world.named_boot);
                !(runs_pods && world.is_released(protocol.shortened_by))
            }),
            Property::sometimes("a release", |protocol: &Protocol, world: &World| {
                world.is_released(protocol.shortened_by)
            }),
        ]
    }
}

fn check(more: &[ModelEvent]) {
    let protocol = Protocol { events: [&ALWAYS, more].concat(), shortened_by: Duration::ZERO };
    let checked = protocol.checker().spawn_dfs().join();
    println!("{} states with {more:?}", checked.unique_state_count());
    checked.assert_properties();
}

#[test]
fn the_wait_holds_with_two_fencers() {
    check(&[FencerSees(1), FencersClockGains(1), FencerRevokes(1)]);
}

#[test]
fn the_wait_holds_while_the_machine_reboots() {
    check(&[PowerFails, MachineBoots, KubeletNamesItsBoot]);
}

#[test]
fn the_wait_holds_while_the_desired_state_changes() {
    check(&[DesiredStateChanges]);
}

#[test]
fn the_wait_holds_while_the_lease_is_deleted() {
    check(&[LeaseIsDeleted]);
}

#[test]
fn the_wait_holds_while_etcd_is_restored() {
    check(&[RestoreAfterAnOutage, RestoreInAMoment]);
}

#[test]
fn a_restored_promise_that_is_taken_for_a_renewal_releases_a_machine_that_runs() {
    let events = [&ALWAYS[..], &[RestoreIsTakenForARenewal]].concat();
    Protocol { events, shortened_by: Duration::ZERO }.checker().spawn_dfs().join().assert_any_discovery(SAFE);
}

#[test]
fn a_wait_that_is_a_second_shorter_releases_a_machine_that_runs() {
    let protocol = Protocol { events: ALWAYS.into(), shortened_by: Duration::from_secs(1) };
    let events = protocol.checker().spawn_bfs().join().assert_any_discovery(SAFE).into_actions();
    println!("{events:?}");
    // The failure needs every term of the wait.
    assert!(events.contains(&AgentRestarts) && events.contains(&FencersClockGains(0)));
}
