//! What the fencer does with a plug that it reaches through Home Assistant, at the default timers.

use std::time::Duration;

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use serde_json::json;

use super::site::SimulatedSite;
use super::world::{DEFAULTS, RunState};
use crate::fence::config::FenceConfig;
use crate::fence::config::device::Power;
use crate::fence::observe::entity_history::{SensorState, SwitchState};
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::status::home_assistant::warnings;
use crate::fence::status::report::NodeReport;

/// Home Assistant's copy of a plug's state. The switch is optimistic without saying so, which is the worst case.
pub struct SimulatedEntities {
    pub switch: SwitchState,
    pub sensor: SensorState,
    /// The sensor is polled this often, and its state changes only with its value.
    period: u64,
    /// Nothing that the plug does reaches Home Assistant.
    is_stale: bool,
}

/// Home Assistant's clock is years away from the cluster's.
fn clock(now: u64) -> Timestamp {
    Timestamp::from_second(900_000_000 + now.cast_signed()).unwrap()
}

impl SimulatedEntities {
    pub fn follow(&mut self, is_on: bool, draws: bool, now: u64) {
        if self.is_stale {
            return;
        }
        self.set_switch(if is_on { Power::On } else { Power::Off }, false, now);
        let watts = if draws { 12.0 } else { 0.0 };
        if now.is_multiple_of(self.period) && watts != self.sensor.watts {
            self.sensor = SensorState { watts, last_changed: clock(now) };
        }
    }

    pub fn take_command(&mut self, to: Power, now: u64) {
        self.set_switch(to, true, now);
    }

    fn set_switch(&mut self, power: Power, is_commanded: bool, now: u64) {
        if self.switch.power != Some(power) {
            self.switch = SwitchState { power: Some(power), last_changed: clock(now), is_commanded };
        }
    }

    fn restore(&mut self, power: Power, watts: f64, now: u64) {
        self.switch = SwitchState { power: Some(power), last_changed: clock(now), is_commanded: false };
        self.sensor = SensorState { watts, last_changed: clock(now) };
    }
}

fn config(host: &str) -> FenceConfig {
    let node = |number| {
        format!(
            "n{number}: {{verified: true, power: [homeassistant: {{url: 'http://{host}:8123', credentials: token, \
             switch: switch.n{number}, powerSensor: sensor.n{number}}}]}}"
        )
    };
    FenceConfig::parse(&format!("{{version: 1, mode: enforce, nodes: {{{}, {}}}}}", node(0), node(1)))
        .unwrap()
}

/// The site has run for long enough to know its meters, and n0 has just sent a heartbeat.
fn site(period: u64) -> SimulatedSite {
    let mut site = SimulatedSite::new(DEFAULTS, config("ha"), 5, &[], None);
    for plug in &mut site.world.plugs {
        plug.entities = Some(SimulatedEntities {
            switch: SwitchState { power: Some(Power::On), last_changed: clock(0), is_commanded: false },
            sensor: SensorState { watts: 12.0, last_changed: clock(0) },
            period,
            is_stale: false,
        });
    }
    site.add_replica(None);
    site.add_replica(None);
    site.run(150);
    site
}

impl SimulatedSite {
    fn entities(&mut self) -> &mut SimulatedEntities {
        self.world.plugs[0].entities.as_mut().unwrap()
    }

    /// The plug leaves its network, and Home Assistant does not notice.
    fn lose_the_plug(&mut self) {
        self.entities().is_stale = true;
        self.world.plugs[0].obeys = false;
    }

    fn report_of_n0(&self) -> NodeReport {
        let replica = &self.replicas[0];
        let now = Duration::from_secs(self.world.now);
        NodeReport::of(&replica.observations, "n0", &replica.workers[0].observed, None, now)
    }

    fn why_n0_is_not_covered(&self) -> String {
        self.report_of_n0().no_release.expect("it is not covered").text
    }
}

#[test]
fn a_power_loss_and_a_hang_are_released_within_the_reported_time_and_switched_on_again() {
    for period in [1, 7, 30] {
        let mut dead = site(period);
        let promised = dead.report_of_n0().after_power_loss.unwrap().seconds;
        dead.world.break_the_supply(0);
        let took = dead.seconds_until(SimulatedSite::is_released);
        assert!(took <= promised && promised < 75, "{period}: {took} s, not {promised} s");

        let mut hung = site(period);
        let promised = hung.report_of_n0().after_hang.unwrap().seconds;
        hung.world.machines[0].cut_off = true;
        let took = hung.seconds_until(SimulatedSite::is_released);
        assert!((300..=promised).contains(&took), "{period}: {took} s, not {promised} s");

        for mut site in [dead, hung] {
            site.run(30);
            assert_eq!(site.world.plugs[0].switched, [false, true]);
        }
    }
}

#[test]
fn a_test_and_a_drill_pass_with_a_late_sensor() {
    for period in [1, 7, 30] {
        assert_eq!(site(period).test(), "passed");
        let mut site = site(period);
        site.ask_for_a_drill(0);
        site.seconds_until(SimulatedSite::is_released);
        assert_eq!(site.end_of_the_drill(), "ended");
        assert_eq!(site.world.plugs[0].switched, [false, true]);
        assert!(!site.is_released() && site.report_of_n0().is_covered());
    }
}

#[test]
fn a_sensor_that_has_failed_gives_no_proof_until_a_new_test() {
    let mut site = site(1);
    site.entities().is_stale = true;
    site.entities().sensor = SensorState { watts: 0.0, last_changed: clock(150) };
    site.seconds_until(|site| site.event_reasons().contains(&"MeterUnreliable"));
    site.entities().is_stale = false;
    site.run(10);
    assert!(site.why_n0_is_not_covered().contains("once showed no power"));
    site.world.machines[0].cut_off = true;
    site.run(700);
    assert_eq!((site.wait_code(0), site.is_released()), ("off-unproven", false));
    assert!(site.world.plugs[0].switched.is_empty());

    site.world.machines[0].cut_off = false;
    site.run(30);
    assert_eq!(site.test(), "passed");
    assert!(site.report_of_n0().is_covered());
}

#[test]
fn the_fall_is_seen_at_whatever_second_the_power_is_lost() {
    for offset in (0..60).step_by(7) {
        let mut site = site(1);
        site.run(offset);
        site.world.break_the_supply(0);
        assert!(site.seconds_until(SimulatedSite::is_released) < 60, "{offset}");
    }
}

#[test]
fn a_zero_that_is_sampled_in_a_reboot_does_not_switch_the_machine_off() {
    let mut site = site(30);
    site.run(28);
    site.world.machines[0].boot_time = 100;
    site.world.set_power(0, false);
    site.run(3);
    assert_eq!(site.entities().sensor.watts, 0.0);
    site.world.reboot(0);
    site.run(200);
    assert!(site.world.plugs[0].switched.is_empty(), "{:?}", site.event_reasons());
    assert!(site.report_of_n0().is_covered());
}

#[test]
fn an_optimistic_off_releases_nothing_even_if_a_restart_then_restores_a_zero() {
    for restarts in [false, true] {
        let mut site = site(7);
        site.lose_the_plug();
        site.world.machines[0].cut_off = true;
        site.seconds_until(|site| site.event_reasons().contains(&"SwitchingOff"));
        site.run(2);
        assert_eq!(site.entities().switch.power, Some(Power::Off));
        if restarts {
            let now = site.world.now;
            site.entities().restore(Power::Off, 0.0, now);
        }
        site.run(900);
        assert!(!site.is_released() && site.event_reasons().contains(&"SwitchOffFailed"));
        assert_eq!(site.entities().switch.power, Some(Power::On));
    }
}

#[test]
fn a_power_off_that_gives_no_proof_is_taken_back_and_not_repeated() {
    let mut site = site(7);
    site.entities().is_stale = true;
    site.world.machines[0].cut_off = true;
    site.world.machines[0].boot_time = 5000;
    site.run(1500);
    assert!(!site.is_released());
    assert_eq!(site.world.plugs[0].switched, [false, true]);
}

#[test]
fn replicas_that_restart_after_the_command_switch_the_machine_on_again() {
    let mut site = site(1);
    site.world.machines[0].cut_off = true;
    site.seconds_until(|site| !site.world.plugs[0].is_on);
    site.run(2);
    site.restart(0);
    site.restart(1);
    site.run(200);
    assert!(!site.event_reasons().contains(&"Released"));
    assert_eq!(site.world.plugs[0].switched, [false, true]);
}

#[test]
fn the_replica_that_did_not_send_the_command_releases_the_node() {
    let mut site = site(7);
    site.world.machines[0].cut_off = true;
    site.seconds_until(|site| !site.world.plugs[0].is_on);
    site.replicas.remove(0);
    assert!(site.seconds_until(SimulatedSite::is_released) < 30);
}

#[test]
fn a_restored_state_is_reported_and_leads_to_no_command() {
    for (power, cause) in [(Power::Off, "may be a restored state"), (Power::On, "did not see it fall")] {
        let mut site = site(7);
        site.entities().is_stale = true;
        site.entities().restore(power, 0.0, 150);
        site.run(70);
        assert!(site.why_n0_is_not_covered().contains(cause));
        site.world.machines[0].cut_off = true;
        site.run(700);
        assert_eq!((site.wait_code(0), site.is_released()), ("off-unproven", false));
        assert!(site.world.plugs[0].switched.is_empty());
    }
}

#[test]
fn a_zero_from_an_earlier_boot_is_no_proof() {
    let mut site = site(1);
    site.world.set_power(0, false);
    site.run(2);
    site.lose_the_plug();
    site.world.reboot(0);
    site.seconds_until(|site| site.world.machines[0].stored().boot == 1);
    site.world.machines[0].cut_off = true;
    site.run(900);
    assert_eq!((site.wait_code(0), site.is_released()), ("off-unproven", false));
}

#[test]
fn an_off_by_a_person_is_no_proof_and_the_machine_stays_off() {
    let mut site = site(7);
    site.entities().take_command(Power::Off, 150);
    site.world.switch(0, false);
    site.run(700);
    assert_eq!((site.wait_code(0), site.is_released()), ("off-unproven", false));
    assert!(site.why_n0_is_not_covered().contains("the fencer did not switch it off"));
    assert_eq!(site.world.machines[0].run, RunState::Off);
}

#[test]
fn a_test_and_a_drill_with_a_stale_sensor_fail_and_leave_the_power_on() {
    let mut tested = site(7);
    tested.entities().is_stale = true;
    let verdict = tested.test();
    assert!(verdict.contains("its sensor shows 12.0 W"), "{verdict}");

    let mut drilled = site(7);
    drilled.entities().is_stale = true;
    drilled.ask_for_a_drill(0);
    assert_eq!(drilled.end_of_the_drill(), "the fencer never saw all its devices read Off");

    for site in [tested, drilled] {
        assert_eq!(site.world.plugs[0].switched, [false, true]);
    }
}

#[test]
fn a_node_that_has_the_address_of_home_assistant_is_not_covered_and_not_tested() {
    let mut site = site(7);
    site.world.machines[0].address = "ha";
    site.world.edit_node(0, |node| node.posted += 1);
    site.run(2);
    assert!(site.why_n0_is_not_covered().contains("Home Assistant runs on this node (the address ha)"));
    assert!(site.test().contains("Home Assistant runs on this node"));
    assert!(site.world.plugs[0].switched.is_empty());
}

/// A Service and an Ingress lead to a Pod on n0.
fn cluster_with(image: &str) -> Cluster {
    let meta = json!({"name": "hass", "namespace": "home", "labels": {"app": "hass"}});
    let node =
        |name, address| json!({"metadata": {"name": name}, "status": {"addresses": [{"address": address}]}});
    let rule = json!({"host": "ha.example", "http": {"paths": [{"backend": {"service": {"name": "hass"}}}]}});
    let mut cluster = Cluster::default();
    for (kind, object) in [
        (ObjectKind::Node, node("n0", "192.0.2.10")),
        (ObjectKind::Node, node("n1", "192.0.2.11")),
        (
            ObjectKind::Pod,
            json!({"metadata": meta, "spec": {"nodeName": "n0", "containers": [{"image": image}]}}),
        ),
        (
            ObjectKind::Service,
            json!({"metadata": meta, "spec": {"selector": {"app": "hass"}, "clusterIP": "192.0.2.99"}}),
        ),
        (ObjectKind::Ingress, json!({"metadata": meta, "spec": {"rules": [rule]}})),
    ] {
        cluster.add(kind, &object.to_string()).unwrap();
    }
    cluster
}

#[test]
fn the_status_finds_home_assistant_behind_its_url() {
    let cluster = cluster_with("registry.example/own-build:1");
    for (host, expected) in [
        ("hass.home", vec!["n0"]),
        ("hass.home.svc", vec!["n0"]),
        ("hass.home.svc.cluster.local", vec!["n0"]),
        ("192.0.2.99", vec!["n0"]),
        ("ha.example", vec!["n0"]),
        ("192.0.2.11", vec!["n1"]),
        ("hass", vec![]),
        ("hass.home.example", vec![]),
    ] {
        let found = warnings(&config(host), &cluster, "outlive-system");
        assert_eq!(Vec::from_iter(found.iter().map(|warning| &warning[..2])), expected, "{host}");
    }
}

#[test]
fn the_fencer_knows_home_assistant_by_its_image() {
    for (image, expected) in [
        ("ghcr.io/home-assistant/home-assistant:2026.12.4", Some("Pod home/hass")),
        ("lscr.io/linuxserver/homeassistant@sha256:00", Some("Pod home/hass")),
        ("ghcr.io/home-assistant-libs/python-matter-server:8", None),
        ("ghcr.io/home-assistant/aarch64-addon-mosquitto", None),
    ] {
        let workloads = NodeWorkloads::of(&cluster_with(image), "n0", &[], |_| true);
        assert_eq!(workloads.home_assistant.as_deref(), expected, "{image}");
    }
}

#[test]
fn a_terminating_home_assistant_still_counts() {
    let pod = json!({
        "metadata": {"name": "hass", "namespace": "home", "deletionTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"nodeName": "n0", "containers": [{"image": "homeassistant/home-assistant"}]},
    });
    let mut cluster = Cluster::default();
    cluster.add(ObjectKind::Pod, &pod.to_string()).unwrap();
    assert_eq!(
        NodeWorkloads::of(&cluster, "n0", &[], |_| true).home_assistant.as_deref(),
        Some("Pod home/hass")
    );
}

#[test]
fn an_entry_needs_a_switch_and_a_sensor_of_its_own() {
    let problem = |second: &str| {
        let entry = |entities| {
            format!("{{power: [homeassistant: {{url: 'http://ha', credentials: t, {entities}}}]}}")
        };
        let first = entry("switch: switch.a, powerSensor: sensor.a");
        let text = format!("{{version: 1, nodes: {{a: {first}, b: {}}}}}", entry(second));
        FenceConfig::parse(&text).unwrap_err().cause
    };
    for (second, expected) in [
        ("switch: switch.b", "powerSensor"),
        ("switch: light.b, powerSensor: sensor.b", "the entity ID of a switch"),
        ("switch: switch.b, powerSensor: sensor.b/c", "the entity ID of a sensor"),
        ("switch: switch.a, powerSensor: sensor.b", "only one node"),
        ("switch: switch.b, powerSensor: sensor.a", "only one node"),
    ] {
        assert!(problem(second).contains(expected), "{}", problem(second));
    }
}
