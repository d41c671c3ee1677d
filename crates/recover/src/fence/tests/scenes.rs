//! What the fencer does, and when, in outages that go by a script.

use std::time::Duration;

use outlive_model::object::node::Lease;

use super::site::{self, SimulatedSite};
use super::world::{ReadyCondition, SHORT, SimulatedTaint, SimulatedWatchEvent};
use crate::fence::config::device::{DeviceReading, Power};
use crate::fence::config::{FenceConfig, FenceMode};
use crate::fence::decide::step::{FenceStep, NodeChange};
use crate::fence::next_step;
use crate::fence::observe::node::{NodeObservations, WorkloadReading};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::FencerPause;

const SUSPECT_AFTER: u64 = SHORT.suspect_after;
const FORCE_AFTER: u64 = SHORT.force_after;

/// Two replicas have seen heartbeats from all nodes, and n0 has just sent a heartbeat.
pub fn site_with(nodes: usize, servers: &[usize], edit: impl FnOnce(&mut FenceConfig)) -> SimulatedSite {
    let mut config = site::config(SHORT);
    edit(&mut config);
    let mut site = SimulatedSite::new(SHORT, config, nodes, servers, None);
    site.add_replica(None);
    site.add_replica(None);
    site.run(8);
    assert_eq!(site.world.machines[0].heartbeats.last(), Some(&8));
    site
}

fn site() -> SimulatedSite {
    site_with(5, &[], |_| {})
}

impl SimulatedSite {
    pub fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.tick(|| 0).unwrap();
        }
    }

    pub fn event_reasons(&self) -> Vec<&str> {
        self.world.state.history.iter().map(|entry| entry.reason.as_str()).collect()
    }

    pub fn wait_code(&self, machine: usize) -> &'static str {
        self.replicas[0].workers[machine].wait_code.as_ref().unwrap().code().name()
    }

    pub fn is_released(&self) -> bool {
        self.world.machines[0].stored().taint.is_some()
    }
}

#[test]
fn a_machine_that_reads_off_is_released_at_suspect_after_and_left_off() {
    let mut site = site();
    site.world.switch(0, false);
    site.run(SUSPECT_AFTER - 1);
    assert!(!site.is_released());
    site.run(1);
    assert!(site.is_released());
    assert_eq!(site.world.machines[0].stored().ready, ReadyCondition::Unknown);
    site.run(100);
    assert_eq!((site.event_reasons(), site.world.plugs[0].is_on), (vec!["Released"], false));
    site.world.switch(0, true);
    site.run(30);
    assert_eq!((site.event_reasons(), site.is_released()), (vec!["Released", "Returned"], false));
}

#[test]
fn an_off_from_before_a_gap_does_not_confirm_a_false_off_after_it() {
    let mut site = site();
    site.world.switch(0, false);
    site.run(SUSPECT_AFTER - 1);
    site.world.api_is_down = true;
    site.run(10);
    site.world.machines[0].cut_off = true;
    site.world.switch(0, true);
    site.run(100);
    site.world.api_is_down = false;
    site.world.plugs[0].lies_once = true;
    site.run(10);
    assert!(!site.world.plugs[0].lies_once, "the fencer has read the false Off");
    assert!(!site.is_released());
}

#[test]
fn a_machine_that_reads_off_has_none_of_the_limits_of_a_power_off() {
    let mut site = site_with(2, &[0], |_| {});
    site.world.machines[0].holds_a_volume = false;
    site.world.edit_node(0, |node| node.cordoned = true);
    site.world.switch(0, false);
    site.run(SUSPECT_AFTER);
    assert!(site.is_released());
}

#[test]
fn a_hung_machine_is_switched_off_at_force_after_and_then_not_for_an_hour() {
    let mut site = site();
    site.world.machines[0].cut_off = true;
    site.run(FORCE_AFTER - 1);
    assert_eq!((site.wait_code(0), site.world.plugs[0].is_on), ("not-yet", true));
    site.run(1);
    assert!(!site.world.plugs[0].is_on && !site.is_released());
    site.run(5);
    assert_eq!((site.wait_code(0), site.is_released()), ("awaiting-heartbeats", false));
    site.run(SHORT.heartbeat + 1);
    assert!(site.is_released());
    site.run(50);
    assert_eq!(site.event_reasons(), ["SwitchingOff", "Released", "SwitchingOn", "Returned"]);

    site.world.machines[0].cut_off = true;
    site.run(3600 - 61);
    assert_eq!(site.wait_code(0), "forced-within-the-hour");
    site.referee = Default::default();
    site.run(2);
    assert!(!site.world.plugs[0].is_on);
}

#[test]
fn each_limit_prevents_a_power_off_and_is_named() {
    type Prepare = fn(&mut SimulatedSite);
    let cases: [(&str, usize, &[usize], Prepare); 9] = [
        ("too-few-nodes", 2, &[], |_| {}),
        ("no-majority", 4, &[], |site| site.world.machines[3].cut_off = true),
        ("needed-for-quorum", 5, &[0, 2], |_| {}),
        ("nothing-to-free", 5, &[], |site| site.world.machines[0].holds_a_volume = false),
        ("cordoned", 5, &[], |site| site.world.edit_node(0, |node| node.cordoned = true)),
        // Kubernetes overwrites what the node said before this ends.
        ("shutting-down", 5, &[], |site| {
            site.world.edit_node(0, |node| node.ready = ReadyCondition::ShuttingDown)
        }),
        ("may-be-booting", 5, &[], |site| (0..2).for_each(|replica| site.restart(replica))),
        ("device-unreadable", 5, &[], |site| site.world.plugs[0].answers = false),
        ("paused", 5, &[], |site| {
            site.world.state.pause = Some(FencerPause { until: jiff::Timestamp::MAX, by: "admin".into() });
            site.world.state.writes += 1;
        }),
    ];
    for (wait_code, nodes, servers, prepare) in cases {
        let mut site = site_with(nodes, servers, |_| {});
        site.world.machines[0].cut_off = true;
        prepare(&mut site);
        site.run(SHORT.boot_grace - 1);
        assert_eq!(
            (site.wait_code(0), site.world.plugs[0].is_on, site.is_released()),
            (wait_code, true, false)
        );
    }
}

#[test]
fn a_power_off_that_fails_frees_the_lock_after_30_seconds() {
    let mut site = site();
    site.world.plugs[0].obeys = false;
    site.world.machines[0].cut_off = true;
    site.run(4);
    site.world.machines[1].cut_off = true;
    site.run(FORCE_AFTER - 4 + 29);
    assert_eq!((site.wait_code(1), site.world.plugs[1].is_on), ("another-machine", true));
    site.run(1);
    assert!(!site.world.plugs[1].is_on && !site.is_released());
    assert!(site.event_reasons().contains(&"SwitchOffFailed"));
}

#[test]
fn observe_changes_nothing_and_records_it_once() {
    let mut site = site_with(5, &[], |config| config.mode = FenceMode::Observe);
    site.world.machines[0].cut_off = true;
    site.run(30);
    assert!(site.world.plugs[0].is_on);
    site.world.switch(0, false);
    site.run(30);
    assert!(!site.is_released());
    site.world.switch(0, true);
    site.run(30);
    assert_eq!(site.event_reasons(), ["WouldSwitchOff", "WouldRelease", "NotFenced", "HeardAgain"]);
}

#[test]
fn without_power_on_a_machine_stays_off() {
    let mut site = site_with(5, &[], |config| config.power_on = false);
    site.world.machines[0].cut_off = true;
    site.run(100);
    assert_eq!(site.event_reasons(), ["SwitchingOff", "Released"]);
}

#[test]
fn a_plug_that_reads_off_beside_heartbeats_is_no_proof_any_more() {
    let mut site = site();
    site.world.plugs[0].powers = 4;
    site.world.switch(0, false);
    site.run(80);
    assert_eq!(site.event_reasons(), ["WiringWrong"]);
    site.world.machines[0].cut_off = true;
    site.run(30);
    assert_eq!((site.wait_code(0), site.is_released()), ("distrusted", false));
}

#[test]
fn a_taint_that_someone_else_set_stays() {
    let mut site = site_with(5, &[], |config| config.return_after = Duration::ZERO);
    site.world.switch(0, false);
    site.world
        .edit_node(0, |node| node.taint = Some(SimulatedTaint { at: 8, boot: 0, by_the_fencer: false }));
    site.run(20);
    site.world.switch(0, true);
    site.run(60);
    assert_eq!((site.wait_code(0), site.is_released()), ("released-by-another", true));
}

#[test]
fn the_last_node_to_come_back_from_a_network_outage_gets_all_of_force_after() {
    let mut site = site();
    site.world.machines.iter_mut().for_each(|machine| machine.cut_off = true);
    site.run(FORCE_AFTER + 10);
    site.world.machines.iter_mut().skip(1).for_each(|machine| machine.cut_off = false);
    site.run(FORCE_AFTER);
    assert_eq!((site.wait_code(0), site.world.plugs[0].is_on), ("no-majority", true));
    site.run(5);
    assert!(!site.world.plugs[0].is_on);
}

#[test]
fn the_first_node_to_fall_silent_in_a_network_outage_is_not_powered_off() {
    let mut site = site_with(5, &[], |config| config.suspect_after = config.force_after);
    site.world.machines[0].cut_off = true;
    site.run(3);
    site.world.machines.iter_mut().for_each(|machine| machine.cut_off = true);
    site.run(60);
    assert!(site.world.plugs.iter().all(|plug| plug.is_on));
}

#[test]
fn a_program_that_goes_on_after_off_ends_the_trust_for_good() {
    let mut site = site();
    site.world.plugs[0].powers = 4;
    site.world.machines[0].kubelet_is_down = true;
    site.world.switch(0, false);
    let mut lease = Lease::default();
    lease.metadata.namespace = "kube-system".into();
    lease.spec.holder_identity = "n0_leader".into();
    for second in 0..25 {
        lease.metadata.resource_version = second.to_string();
        site.world.events.push((site.world.now, SimulatedWatchEvent::Lease(lease.clone())));
        site.run(1);
    }
    site.run(60);
    assert_eq!((site.wait_code(0), site.is_released()), ("distrusted", false));
}

#[test]
fn a_machine_with_two_supplies_is_released_only_once_both_read_off() {
    let mut site = site_with(5, &[], |_| {});
    site.world.state.record_mut("n0").identities.clear();
    site.world.state.writes += 1;
    site.world.plugs[0].is_smart = false;
    site.world.machines[0].cut_off = true;
    site.run(SUSPECT_AFTER);
    let observations = &mut site.replicas[0].observations;
    let second = observations.config.nodes["n1"].power[0].clone();
    observations.config.nodes.get_mut("n0").unwrap().power.push(second);
    let now = Duration::from_secs(site.world.now);
    let workloads = NodeWorkloads { would_move: true, ..NodeWorkloads::default() };
    let is_released = |results: [DeviceReading; 2]| {
        let mut observed = NodeObservations::default();
        let node = site.world.machines[0].node.clone();
        for at in [now - Duration::from_secs(1), now] {
            let (node, results) = (node.clone(), results.to_vec());
            observed.see_power(PowerReading {
                asked: at,
                began: at,
                ended: at,
                node,
                lease: None,
                devices: results,
            });
        }
        observed.workloads =
            Some(WorkloadReading { began: now, ended: now, workloads: Ok(workloads.clone()) });
        matches!(
            next_step(observations, "n0", &observed, now),
            FenceStep::Change { what: NodeChange::Taint, .. }
        )
    };
    assert!(is_released([Ok(Power::Off.into()), Ok(Power::Off.into())]));
    for other in [Ok(Power::On.into()), Err("no answer".to_owned())] {
        assert!(
            !is_released([Ok(Power::Off.into()), other.clone()])
                && !is_released([other, Ok(Power::Off.into())])
        );
    }
}
