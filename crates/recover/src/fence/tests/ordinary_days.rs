//! What happens on a real site, at the default timers: three servers, two agents, and smart plugs with meters.
//!
//! n0 is a server and n1 an agent. Times count from n0's last heartbeat.

use std::collections::BTreeMap;
use std::time::Duration;

use super::referee::Referee;
use super::site::{self, SimulatedSite};
use super::world::{Absence, DEFAULTS, RECONNECT, ReadyCondition};
use crate::fence::config::FenceConfig;
use crate::fence::observe::site::ReportedWirings;
use crate::fence::state::{FencerState, PassedTest};

const OFF: bool = false;
const ON: bool = true;
/// Kubernetes evicts an untuned Pod this long after its node's last heartbeat, at the earliest.
const EVICTION: u64 = 350;

fn site_of(nodes: usize, servers: &[usize], edit: impl FnOnce(&mut SimulatedSite)) -> SimulatedSite {
    let mut site = SimulatedSite::new(DEFAULTS, site::config(DEFAULTS), nodes, servers, None);
    edit(&mut site);
    site.add_replica(None);
    site.add_replica(None);
    site.run(200);
    assert_eq!(site.world.machines[0].heartbeats.last(), Some(&200));
    site
}

fn site_where(edit: impl FnOnce(&mut SimulatedSite)) -> SimulatedSite {
    site_of(5, &[0, 2, 3], edit)
}

fn site() -> SimulatedSite {
    site_where(|_| {})
}

/// It keeps the `forceAfter` that was the default of version 0.1.0.
fn hasty_site() -> SimulatedSite {
    site_where(|site| {
        site.config.force_after = Duration::from_secs(45);
        site.world.timers.force_after = 45;
    })
}

fn with_entry(entry: &str) -> FenceConfig {
    FenceConfig::parse(&format!("{{version: 1, mode: enforce, nodes: {{n0: {{{entry}}}}}}}")).unwrap()
}

impl SimulatedSite {
    /// Returns the seconds that passed until the condition was true.
    fn run_until(&mut self, is_so: impl Fn(&SimulatedSite) -> bool) -> u64 {
        let start = self.world.now;
        while !is_so(self) {
            assert!(
                self.world.now < start + 1000,
                "it waits on {}; {:?}",
                self.wait_code(0),
                self.event_reasons()
            );
            self.run(1);
        }
        self.world.now - start
    }

    fn until_released(&mut self) -> u64 {
        self.run_until(SimulatedSite::is_released)
    }

    fn until_switched_off(&mut self) -> u64 {
        self.run_until(|site| !site.world.plugs[0].is_on)
    }

    fn switched(&self) -> [&[bool]; 2] {
        [0, 1].map(|plug| &*self.world.plugs[plug].switched)
    }

    #[track_caller]
    fn assert_nothing_is_done_in(&mut self, seconds: u64) {
        self.run(seconds);
        assert_eq!(self.switched(), [[OFF; 0]; 2], "{:?}", self.event_reasons());
        assert!(!self.event_reasons().contains(&"Released"));
    }

    fn hang(&mut self) {
        self.world.machines[0].cut_off = true;
    }

    fn edit_config(&mut self, config: FenceConfig) {
        self.config = config;
        (0..2).for_each(|replica| self.restart(replica));
    }
}

#[test]
fn a_reboot_of_100_seconds_is_left_alone() {
    let mut site = site();
    site.world.machines[0].boot_time = 100;
    site.world.reboot(0);
    site.assert_nothing_is_done_in(700);
    assert_eq!(site.event_reasons(), [""; 0]);
}

#[test]
fn a_boot_after_a_mains_blip_is_left_alone_even_with_a_short_force_after_and_a_meter_that_is_slow_to_start() {
    for mut site in [site(), hasty_site()] {
        site.world.machines[1].boot_time = 70;
        site.world.mains_blip(1);
        site.world.plugs[1].meter_is_stuck = true;
        site.run(60);
        assert_eq!(site.wait_code(1), "may-be-booting");
        site.world.plugs[1].meter_is_stuck = false;
        site.assert_nothing_is_done_in(700);
    }
}

#[test]
fn a_restart_of_k3s_is_left_alone_while_a_program_renews_a_lease_but_not_for_longer_than_300_seconds() {
    let mut site = hasty_site();
    site.world.machines[1].run_a_program();
    site.world.silence_the_kubelet(1, 75, Absence::KubeletRestart);
    site.run(60);
    assert_eq!(site.wait_code(1), "may-be-restarting");
    site.assert_nothing_is_done_in(139);

    site.world.machines[1].kubelet_is_down = true;
    assert_eq!(site.run_until(|site| !site.world.plugs[1].is_on), 300);
}

#[test]
fn an_agent_that_falls_silent_with_its_server_is_left_alone_and_the_server_is_released() {
    let mut site = hasty_site();
    site.world.break_the_supply(0);
    site.world.silence_the_kubelet(1, RECONNECT + 10, Absence::LostItsServer);
    site.run(50);
    assert_eq!((site.is_released(), site.wait_code(1)), (true, "server-fell-silent"));
    site.run(400);
    assert_eq!(site.switched(), [&[OFF, ON][..], &[]]);
}

#[test]
fn a_short_force_after_keeps_its_meaning_on_an_agent_and_is_90_seconds_on_a_server() {
    let mut site = hasty_site();
    site.world.machines[1].cut_off = true;
    // The agent's last heartbeat came a second before the server's.
    assert_eq!(site.run_until(|site| !site.world.plugs[1].is_on), 44);
    let mut site = hasty_site();
    site.hang();
    assert_eq!(site.until_switched_off(), 90);
}

#[test]
fn a_dead_supply_is_released_right_after_suspect_after_where_the_plug_measures_it_on_two_nodes_too() {
    for mut site in [site(), site_of(2, &[1], |_| {})] {
        site.world.machines[0].holds_a_volume = false;
        site.world.machines[0].has_a_last_copy = true;
        site.world.break_the_supply(0);
        assert_eq!(site.until_switched_off(), 20);
        // The simulation counts whole seconds, so the second Off comes in the next one.
        site.run(1);
        assert!(site.is_released());
        site.run(700);
        assert_eq!((site.switched()[0], site.is_released()), (&[OFF, ON][..], true));
    }
}

#[test]
fn a_dead_supply_behind_a_plug_with_no_meter_is_a_hang() {
    for has_a_meter in [false, true] {
        let mut site = site_where(|site| {
            site.world.plugs[0].has_a_meter = has_a_meter;
            site.world.plugs[0].meter_is_stuck = true;
        });
        site.world.break_the_supply(0);
        assert_eq!(site.until_switched_off(), 300);
    }
}

#[test]
fn a_machine_that_was_shut_down_while_cordoned_is_released_and_not_started() {
    let mut site = site();
    site.world.edit_node(0, |node| node.cordoned = true);
    site.world.set_power(0, false);
    site.run(700);
    assert_eq!((site.switched()[0], site.is_released(), site.wait_code(0)), (&[OFF][..], true, "left-off"));
    assert_eq!(site.event_reasons(), ["SwitchingOff", "Released", "LeftOff"]);
}

#[test]
fn a_hang_is_released_before_kubernetes_evicts_and_only_after_the_others_have_beaten_again() {
    let mut site = site();
    site.hang();
    assert_eq!(site.until_switched_off(), 300);
    let cut = site.world.now;
    assert!(300 + site.until_released() + 30 < EVICTION);
    assert!(site.world.machines[1..].iter().all(|other| other.heartbeats.last() > Some(&cut)));
    site.run(200);
    assert_eq!(site.event_reasons(), ["SwitchingOff", "Released", "SwitchingOn", "Returned"]);
}

#[test]
fn a_silent_node_with_a_last_replica_stays_on_and_calls_a_person_and_is_not_tested() {
    let mut site = site_where(|site| site.world.machines[0].has_a_last_copy = true);
    assert!(site.test().contains("last healthy copy of volume pvc-1"));
    site.world.edit_node(0, |node| node.cordoned = false);
    site.hang();
    site.assert_nothing_is_done_in(299);
    assert_eq!((site.wait_code(0), site.event_reasons()), ("last-copy", vec![]));
    site.assert_nothing_is_done_in(700);
    assert_eq!(site.event_reasons(), ["LastCopy"]);
}

#[test]
fn a_silent_node_with_a_mon_that_the_quorum_needs_stays_on_and_is_not_tested_until_the_other_mons_are_back() {
    let mut site = site_where(|site| site.world.machines[0].has_a_needed_mon = true);
    assert!(site.test().contains("may stop without mon-a"));
    site.world.edit_node(0, |node| node.cordoned = false);
    site.hang();
    site.assert_nothing_is_done_in(1000);
    assert_eq!((site.wait_code(0), site.event_reasons()), ("storage-quorum", vec!["LastCopy"]));
    site.world.machines[0].has_a_needed_mon = false;
    site.until_released();
}

#[test]
fn a_machine_that_is_off_is_released_though_the_quorum_needed_its_mon() {
    let mut site = site_where(|site| site.world.machines[0].has_a_needed_mon = true);
    site.world.switch(0, false);
    assert_eq!(site.until_released(), 20);
}

#[test]
fn swapped_addresses_are_refused_before_any_outage_and_until_they_are_swapped_back() {
    let mut site = site();
    site.world.swap_addresses();
    site.run(80);
    assert_eq!(site.event_reasons(), ["DeviceChanged"; 2]);
    assert!(site.test().contains("would cut the power of n1"));
    site.world.edit_node(0, |node| node.cordoned = false);
    site.hang();
    site.assert_nothing_is_done_in(700);
    assert_eq!(site.wait_code(0), "device-changed");
    site.world.swap_addresses();
    site.until_released();
}

#[test]
fn a_wiring_that_was_tested_with_version_0_1_stays_tested_learns_its_device_and_outlasts_a_new_pin() {
    let entry =
        |digit: &str| format!("power: [tasmota: {{url: 'https://plug', pinSha256: {}}}]", digit.repeat(64));
    let mut site = site_where(|site| {
        site.config = with_entry(&entry("a"));
        site.world.state.record_mut("n0").tested =
            Some(PassedTest::of("604c2b37172b5d7d", &site.world.machines[0].node));
        site.world.state.writes += 1;
    });
    assert_eq!(Vec::from_iter(site.world.state.record("n0").identities.values()), ["mac-0"]);
    site.edit_config(with_entry(&entry("b")));
    site.run(30);
    site.world.switch(0, false);
    assert_eq!(site.until_released(), 20);
}

#[test]
fn a_plug_that_reads_off_once_releases_nothing_and_is_distrusted_when_the_node_runs_on() {
    for is_silent in [false, true] {
        let mut site = site();
        site.world.machines[0].cut_off = is_silent;
        site.run(30);
        site.world.plugs[0].lies_once = true;
        site.assert_nothing_is_done_in(60);
        site.world.machines[0].cut_off = false;
        site.assert_nothing_is_done_in(60);
        assert!(site.event_reasons().contains(&"WiringWrong"), "{:?}", site.event_reasons());
    }
}

#[test]
fn a_plug_that_is_switched_off_and_on_by_hand_stays_trusted() {
    let mut site = site();
    site.world.switch(0, false);
    site.run(15);
    site.world.switch(0, true);
    site.run(300);
    assert!(site.world.state.record("n0").distrusted.is_empty());
}

#[test]
fn a_meter_that_shows_nothing_beside_heartbeats_is_not_believed_again() {
    // A machine that was moved to another socket leaves its plug empty for good.
    for (seconds, is_moved, reason) in
        [(60, false, "MeterUnreliable"), (200, false, "MeterUnreliable"), (200, true, "WiringWrong")]
    {
        let mut site = site();
        if is_moved {
            site.world.machines[0].boot += 1;
        }
        site.world.plugs[0].meter_is_stuck = true;
        site.run(seconds);
        site.world.plugs[0].meter_is_stuck = false;
        site.run(100);
        assert_eq!(site.event_reasons()[0], reason);
        site.hang();
        site.world.plugs[0].meter_is_stuck = true;
        site.assert_nothing_is_done_in(299);
    }
}

#[test]
fn a_lost_off_a_lost_on_and_a_lost_reading_are_each_repeated_within_seconds() {
    let mut site = site_where(|site| site.world.plugs[0].is_smart = false);
    site.hang();
    site.run(280);
    site.world.plugs[0].readings_to_lose = 2;
    site.world.plugs[0].commands_to_lose = 1;
    assert!((25..=36).contains(&site.until_switched_off()));
    site.world.plugs[0].commands_to_lose = 1;
    site.until_released();
    assert!(site.run_until(|site| site.world.plugs[0].is_on) <= 16);
    assert_eq!(site.event_reasons(), ["SwitchingOff", "Released", "SwitchingOn"]);
}

#[test]
fn a_device_that_refuses_for_minutes_is_reported_once_and_tried_until_it_follows() {
    let mut site = site();
    site.hang();
    site.world.plugs[0].obeys = false;
    site.run(600);
    site.world.plugs[0].obeys = true;
    site.until_switched_off();
    site.world.plugs[0].obeys = false;
    site.run(300);
    site.world.plugs[0].obeys = true;
    site.run_until(|site| site.world.plugs[0].is_on);
    assert_eq!(
        site.event_reasons(),
        ["SwitchingOff", "SwitchOffFailed", "Released", "SwitchingOn", "SwitchOnFailed"]
    );
}

#[test]
fn a_machine_is_switched_on_again_when_the_api_server_goes_away_just_after_its_switch_off() {
    for seconds in [15, 29, 30, 31, 120] {
        for calls in 0..12 {
            let mut site = site();
            site.hang();
            site.run(299);
            // The API server goes after each call in turn.
            let mut made = 0;
            let stall = || {
                made += 1;
                if made > calls { 2 } else { 0 }
            };
            site.tick(stall).unwrap();
            site.world.api_is_down = true;
            site.run(seconds);
            site.world.api_is_down = false;
            site.run(800);
            let in_service =
                site.world.machines[0].stored().ready == ReadyCondition::True && !site.is_released();
            assert!(
                in_service && site.switched()[0] == [OFF, ON],
                "{seconds} s, {calls}: {:?}",
                site.event_reasons()
            );
            assert!(!site.event_reasons().contains(&"SwitchOffFailed"), "{seconds} s, {calls}");
        }
    }
}

#[test]
fn a_switch_off_that_cuts_another_machine_releases_nothing_is_undone_and_ends_the_trust_in_both() {
    let mut site = site_where(|site| {
        site.world.plugs[0].powers = 1;
        site.world.plugs[1].powers = 0;
    });
    site.referee.excuses_wrong_cables = true;
    site.hang();
    site.run(300 + 65);
    assert_eq!(site.switched(), [&[OFF, ON][..], &[]]);
    site.run(700);
    assert!(
        site.event_reasons().contains(&"WrongMachine") && !site.is_released(),
        "{:?}",
        site.event_reasons()
    );
    assert!(["n0", "n1"].iter().all(|name| !site.world.state.record(name).distrusted.is_empty()));
    assert_eq!(site.switched(), [&[OFF, ON][..], &[]]);
}

#[test]
fn a_switch_off_that_takes_the_api_server_down_is_undone_without_it_and_not_tried_again() {
    let mut site = site_where(|site| site.world.plugs[0].powers = 4);
    site.hang();
    site.referee.excuses_wrong_cables = true;
    site.until_switched_off();
    site.world.api_is_down = true;
    assert!(site.run_until(|site| site.world.plugs[0].is_on) <= 31);
    site.run(20);
    site.world.api_is_down = false;
    site.run(900);
    assert_eq!((site.wait_code(0), site.switched()[0]), ("distrusted", &[OFF, ON][..]));
}

#[test]
fn a_machine_that_cannot_be_released_after_its_switch_off_is_not_left_off() {
    let mut site = site();
    site.hang();
    site.until_switched_off();
    site.replicas.iter_mut().for_each(|replica| replica.taints_are_refused = true);
    assert!(site.run_until(|site| site.world.plugs[0].is_on) <= 140);
}

#[test]
fn a_fence_agents_off_is_proof_only_after_the_fencers_own_command_or_with_never_paused() {
    let agent = "verified: true, power: [command: {agent: fence_virsh}]";
    let mut site = site_where(|site| site.config = with_entry(agent));
    site.hang();
    site.until_released();

    let mut site = site_where(|site| site.config = with_entry(agent));
    site.world.switch(0, false);
    site.assert_nothing_is_done_in(700);
    assert_eq!(site.wait_code(0), "may-be-paused");
    site.edit_config(with_entry(&format!("neverPaused: true, {agent}")));
    site.until_released();
}

#[test]
fn distrust_outlasts_the_state_until_a_test_passes() {
    let mut site = site();
    site.world.plugs[0].powers = 4;
    site.world.switch(0, false);
    site.run(100);
    site.world.switch(0, true);
    site.world.plugs[0].powers = 0;
    site.world.state = FencerState::default();
    site.referee = Referee::default();
    site.edit_config(site.config.clone());
    site.world.switch(0, false);
    site.run(100);
    assert_eq!((site.wait_code(0), site.is_released()), ("distrusted", false));

    site.world.switch(0, true);
    site.run(30);
    assert_eq!(site.test(), "passed");
    assert_eq!(site.world.machines[0].distrusted, None);
    site.world.switch(0, false);
    site.until_released();
}

#[test]
fn a_wiring_on_which_two_running_replicas_differ_is_no_proof() {
    let mut site = site();
    for replica in &mut site.replicas {
        let until = replica.observations.clock(Duration::from_secs(site.world.now + 100));
        let by_node = BTreeMap::from([("n0".into(), "another".into())]);
        replica.observations.other_replicas = vec![ReportedWirings { until, by_node }];
    }
    site.world.switch(0, false);
    site.assert_nothing_is_done_in(100);
    assert_eq!(site.wait_code(0), "wirings-differ");
    assert_eq!(site.until_released(), 1);
}

#[test]
fn a_node_that_is_cut_off_is_switched_off_before_an_eviction_starts_a_second_writer() {
    for toleration in [0, 30, 60, 300] {
        let mut site =
            site_of(5, &[2, 3, 4], |site| site.world.machines[0].second_writer_after = Some(toleration));
        site.hang();
        let seconds = site.until_switched_off();
        assert!((toleration..50 + toleration).contains(&seconds), "{seconds} s with {toleration}");
    }
}

#[test]
fn a_lamp_that_had_the_plugs_address_for_a_while_leaves_no_distrust() {
    for lamp_is_on in [false, true] {
        let mut site = site_where(|site| drop(site.config.nodes.remove("n1")));
        site.world.plugs[1].is_on = lamp_is_on;
        site.world.plugs[1].meter_is_stuck = true;
        site.world.swap_addresses();
        site.run(300);
        site.world.swap_addresses();
        site.run(100);
        assert_eq!(site.event_reasons(), ["DeviceChanged"]);
        site.world.break_the_supply(0);
        assert_eq!(site.until_released(), 21);
    }
}

#[test]
fn a_machine_that_a_person_switches_off_and_on_just_before_the_power_off_may_boot() {
    for second in 270..280 {
        let mut site = site_where(|site| site.world.machines[0].boot_time = 100);
        site.hang();
        site.run(second);
        site.world.switch(0, false);
        site.run(1);
        site.world.switch(0, true);
        site.assert_nothing_is_done_in(200);
    }
}

#[test]
fn a_cordon_after_a_power_off_does_not_leave_the_machine_off() {
    let mut site = site();
    site.hang();
    site.until_released();
    site.world.edit_node(0, |node| node.cordoned = true);
    assert!(site.run_until(|site| site.world.plugs[0].is_on) <= 10);
}

#[test]
fn a_plug_that_falls_silent_after_its_command_calls_a_person() {
    let mut site = site();
    site.hang();
    site.world.plugs[0].obeys = false;
    site.run(300);
    site.world.plugs[0].answers = false;
    site.run(600);
    assert_eq!(site.event_reasons(), ["SwitchingOff", "NotFenced", "SwitchOnFailed"]);
}

#[test]
fn a_dead_machine_whose_taint_is_refused_is_not_switched_over_and_over() {
    let mut site = site();
    site.replicas.iter_mut().for_each(|replica| replica.taints_are_refused = true);
    site.world.break_the_supply(0);
    site.run(3000);
    assert_eq!(site.switched()[0], [OFF, ON, OFF, ON]);
}
