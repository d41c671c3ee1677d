//! What one replica does for a node with a watchdog. The test plays its agent.

use std::time::Duration;

use outlive_model::object::node::Lease;
use serde_json::json;

use super::world::{ReadyCondition, SimulatedMachine, SimulatedTaint, World};
use crate::fence::config::FenceConfig;
use crate::fence::config::device::Power;
use crate::fence::decide::step::{FenceStep, LeaseEdit, NodeChange};
use crate::fence::observe::heartbeats::LeaseSource;
use crate::fence::observe::node::{NodeObservations, WorkloadReading};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::site::SiteObservations;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::{FenceTest, FencerPause, FencerState, PassedTest, WatchdogTest};
use crate::fence::status::report::NodeReport;
use crate::fence::{decide, next_step};
use crate::watchdog::lease::{
    AgentState, AgentStatus, DESIRED_STATE_ANNOTATION, DesiredState, REVOKED_ANNOTATION, STATUS_ANNOTATION,
    annotation,
};

const ACCEPTED: &str = "mode: enforce\nacceptResetOnApiOutage: true";
const TRUSTED: &str = "watchdog: true, verified: true";
const WITH_A_PLUG: &str = "watchdog: true, verified: true, power: [tasmota: {url: 'http://plug'}]";

struct WatchdogScene {
    world: World,
    observations: SiteObservations,
    observed: NodeObservations,
    status: AgentStatus,
    agent_runs: bool,
    desired: Option<DesiredState>,
    revoked: Option<String>,
    wait_code: &'static str,
    last_copies: Vec<String>,
    needed_daemons: Vec<String>,
}

impl WatchdogScene {
    /// It has run for 20 s, and n0 has just sent a heartbeat.
    fn new(settings: &str, entry: &str, prepare: impl FnOnce(&mut WatchdogScene)) -> WatchdogScene {
        let config =
            FenceConfig::parse(&format!("version: 1\n{settings}\nnodes: {{n0: {{{entry}}}}}")).unwrap();
        let status = json!({
            "boot": "0", "follows": "", "duty": "idle", "wait": 60, "device": "d", "isVirtual": false, "rests": false,
        });
        let mut scene = WatchdogScene {
            world: World { machines: vec![SimulatedMachine::new(0, false)], ..World::default() },
            observations: SiteObservations::new(config, None),
            observed: NodeObservations::default(),
            status: serde_json::from_value(status).unwrap(),
            agent_runs: true,
            desired: None,
            revoked: None,
            wait_code: "",
            last_copies: Vec::new(),
            needed_daemons: Vec::new(),
        };
        scene.observations.heartbeats.watchdog_namespace = "agents".into();
        prepare(&mut scene);
        scene.run(20);
        scene
    }

    fn armed() -> WatchdogScene {
        let scene = WatchdogScene::new(ACCEPTED, TRUSTED, |scene| scene.status.state = AgentState::Armed);
        assert_eq!(scene.desired, Some(DesiredState::Arm));
        scene
    }

    /// The other two servers are heard once, at the start.
    fn armed_server() -> WatchdogScene {
        let scene = WatchdogScene::new(ACCEPTED, TRUSTED, |scene| {
            scene.status.state = AgentState::Armed;
            scene.world.machines[0] = SimulatedMachine::new(0, true);
            for number in 1..3 {
                scene
                    .observations
                    .heartbeats
                    .see_node(SimulatedMachine::new(number, true).node, Duration::ZERO);
            }
        });
        assert_eq!(scene.desired, Some(DesiredState::Arm));
        scene
    }

    fn stop_the_api_server(&mut self, seconds: u64) {
        self.world.api_is_down = true;
        self.run(seconds);
        self.world.api_is_down = false;
    }

    fn cut_off(&mut self) {
        self.world.machines[0].cut_off = true;
        self.agent_runs = false;
    }

    fn now(&self) -> Duration {
        Duration::from_secs(self.world.now)
    }

    fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.world.tick();
            let now = self.now();
            if self.world.api_is_down {
                self.observations.heartbeats.last_outage = now;
                continue;
            }
            if self.agent_runs {
                self.status.written_on_version = self.world.now.to_string();
            }
            self.observations.heartbeats.contact(now, now, self.observations.config.suspect_after);
            if self.world.machines[0].heartbeats.last() == Some(&self.world.now) {
                self.observations.heartbeats.see_lease(
                    self.world.machines[0].lease.clone(),
                    LeaseSource::Watch,
                    now,
                );
            }
            assert!((0..20).any(|_| self.take_a_step()), "it never comes to rest");
        }
    }

    fn lease(&self) -> Lease {
        let mut annotations = json!({STATUS_ANNOTATION: annotation(&self.status)});
        json_patch::merge(
            &mut annotations,
            &json!({DESIRED_STATE_ANNOTATION: self.desired.as_ref().map(annotation), REVOKED_ANNOTATION: self.revoked}),
        );
        let lease = json!({"metadata": {"namespace": "agents", "name": "n0", "annotations": annotations}});
        serde_json::from_value(lease).unwrap()
    }

    /// Returns whether it waits.
    fn take_a_step(&mut self) -> bool {
        let (now, machine) = (self.now(), &self.world.machines[0]);
        self.observations.heartbeats.see_node(machine.node.clone(), now);
        self.observations.heartbeats.see_lease(self.lease(), LeaseSource::Watch, now);
        let waiting = Vec::from_iter(machine.holds_a_volume.then(|| "Pod shop/db-0".into()));
        let last_copies = self.last_copies.clone();
        let workloads = NodeWorkloads {
            waiting,
            last_copies,
            needed_daemons: self.needed_daemons.clone(),
            would_move: true,
            of_a_released_node: self.is_released(),
            ..NodeWorkloads::default()
        };
        self.observed.update_impact(&workloads, now);
        match next_step(&self.observations, "n0", &self.observed, now) {
            FenceStep::Wait(wait_code) => {
                self.wait_code = wait_code.code().name();
                return true;
            }
            FenceStep::ReadPower => {
                let plugs = self.observations.config.nodes["n0"].power.iter();
                let result = if machine.cut_off { Err("no answer".into()) } else { Ok(Power::On.into()) };
                let results = plugs.map(|_| result.clone()).collect();
                let lease = Some(machine.lease.clone());
                self.observed.see_power(PowerReading {
                    asked: now,
                    began: now,
                    ended: now,
                    node: machine.node.clone(),
                    lease,
                    devices: results,
                });
            }
            FenceStep::ReadWorkloads => {
                self.observed.workloads =
                    Some(WorkloadReading { began: now, ended: now, workloads: Ok(workloads) })
            }
            FenceStep::Write(write) => self.observations.see_state(write.state, now),
            FenceStep::EditLease(LeaseEdit::SetDesiredState { desired, .. }) => self.desired = desired,
            FenceStep::EditLease(LeaseEdit::Revoke { boot, .. }) => self.revoked = Some(boot),
            FenceStep::Change { what, .. } => {
                self.observed.invalidate_power_reading();
                let taint =
                    SimulatedTaint { at: self.world.now, boot: machine.stored().boot, by_the_fencer: true };
                self.world.edit_node(0, |node| match what {
                    NodeChange::Taint | NodeChange::TaintAroundKeptPods => node.taint = Some(taint),
                    NodeChange::MarkSilent => node.ready = ReadyCondition::Unknown,
                    NodeChange::RemoveTaint => node.taint = None,
                });
            }
            FenceStep::AnnotateDistrust(value) => {
                self.observed.invalidate_power_reading();
                self.world.annotate(0, value);
            }
            step => unreachable!("{step:?}"),
        }
        false
    }

    fn is_released(&self) -> bool {
        self.world.machines[0].stored().taint.is_some()
    }

    fn node_report(&self) -> NodeReport {
        NodeReport::of(&self.observations, "n0", &self.observed, None, self.now())
    }

    fn event_reasons(&self) -> Vec<&str> {
        self.observations.state().history.iter().map(|entry| entry.reason.as_str()).collect()
    }
}

#[test]
fn each_reason_not_to_arm_is_named_and_leaves_the_node_uncovered_unless_it_holds_nothing() {
    type Prepare = fn(&mut WatchdogScene);
    let cases: [(&str, &str, &str, Prepare, Option<DesiredState>); 10] = [
        ("watchdog-not-accepted", "mode: enforce", TRUSTED, |_| {}, Some(DesiredState::Watch)),
        ("watchdog-untested", ACCEPTED, "watchdog: true", |_| {}, Some(DesiredState::Watch)),
        (
            "watchdog-virtual",
            ACCEPTED,
            TRUSTED,
            |scene| scene.status.is_virtual = true,
            Some(DesiredState::Watch),
        ),
        (
            "watchdog-may-suspend",
            ACCEPTED,
            TRUSTED,
            |scene| scene.status.may_suspend = true,
            Some(DesiredState::Watch),
        ),
        ("last-copy", ACCEPTED, TRUSTED, |scene| scene.last_copies = vec!["shop/db".into()], None),
        ("storage-quorum", ACCEPTED, TRUSTED, |scene| scene.needed_daemons = vec!["mon-a".into()], None),
        (
            "needed-for-quorum",
            ACCEPTED,
            TRUSTED,
            |scene| scene.world.machines[0] = SimulatedMachine::new(0, true),
            None,
        ),
        ("nothing-to-free", ACCEPTED, TRUSTED, |scene| scene.world.machines[0].holds_a_volume = false, None),
        // The agent itself keeps to these two.
        (
            "watchdog-rests",
            ACCEPTED,
            TRUSTED,
            |scene| scene.status.is_resting = true,
            Some(DesiredState::Arm),
        ),
        ("watchdog-not-armed-yet", ACCEPTED, TRUSTED, |_| {}, Some(DesiredState::Arm)),
    ];
    for (code, settings, entry, prepare, desired) in cases {
        let scene = WatchdogScene::new(settings, entry, prepare);
        assert_eq!(scene.node_report().is_covered(), code == "nothing-to-free", "{code}");
        assert_eq!((scene.node_report().no_release.unwrap().code.as_str(), scene.desired), (code, desired));
    }
}

#[test]
fn an_armed_node_is_released_after_the_wait_also_where_its_plug_has_died_with_it() {
    for entry in [TRUSTED, WITH_A_PLUG] {
        let mut scene = WatchdogScene::new(ACCEPTED, entry, |scene| {
            scene.status.state = AgentState::Armed;
            let mut state = FencerState::default();
            state.record_mut("n0").watchdog_tested = Some(PassedTest::of("d", &scene.world.machines[0].node));
            scene.observations.see_state(state, Duration::ZERO);
        });
        assert!(scene.node_report().is_well());
        scene.cut_off();
        scene.run(59);
        assert_eq!((scene.wait_code, &scene.revoked), ("watchdog-runs-out", &None));
        scene.run(1);
        assert!(scene.is_released() && scene.revoked.is_some());
    }
}

#[test]
fn no_other_agent_state_and_no_other_boot_is_proof() {
    let duties = [AgentState::Idle, AgentState::Watching, AgentState::Changing, AgentState::Testing]
        .map(|duty| (duty, "0"));
    for (duty, boot) in duties.into_iter().chain([(AgentState::Armed, "earlier")]) {
        let mut scene = WatchdogScene::armed();
        (scene.status.state, scene.status.boot) = (duty, boot.into());
        scene.cut_off();
        scene.run(200);
        assert_eq!((scene.wait_code, scene.is_released()), ("watchdog-was-not-armed", false));
    }
}

#[test]
fn under_observe_the_agent_only_watches_and_the_release_is_only_recorded() {
    let mut scene = WatchdogScene::new("acceptResetOnApiOutage: true", TRUSTED, |scene| {
        scene.status.state = AgentState::Watching
    });
    scene.cut_off();
    scene.run(100);
    assert_eq!((scene.event_reasons(), scene.is_released()), (vec!["WouldRelease"], false));
    assert_eq!((scene.desired, scene.revoked), (Some(DesiredState::Watch), None));
}

#[test]
fn a_promise_counts_only_if_it_was_renewed_since_the_api_server_came_back() {
    for outage in [2, 120] {
        for is_renewed in [false, true] {
            let mut scene = WatchdogScene::armed();
            scene.agent_runs = is_renewed;
            scene.stop_the_api_server(outage);
            if is_renewed {
                scene.run(4);
            }
            scene.cut_off();
            scene.run(200);
            assert_eq!(scene.is_released(), is_renewed, "after {outage} s");
            assert_eq!(scene.wait_code == "watchdog-stale-promise", !is_renewed, "after {outage} s");
        }
    }
}

#[test]
fn a_server_whose_death_stalls_the_other_servers_for_a_moment_is_still_released() {
    for (outage, is_released) in [(12, true), (25, false)] {
        let mut scene = WatchdogScene::armed_server();
        scene.cut_off();
        scene.stop_the_api_server(outage);
        scene.run(200);
        assert_eq!(scene.is_released(), is_released, "after {outage} s");
    }
}

#[test]
fn an_old_promise_that_a_list_finds_is_no_renewal_though_no_outage_was_noticed() {
    let mut scene = WatchdogScene::armed();
    let in_the_snapshot = scene.status.clone();
    scene.status.state = AgentState::Idle;
    scene.run(10);
    scene.cut_off();
    scene.status = in_the_snapshot;
    scene.observations.heartbeats.see_lease(scene.lease(), LeaseSource::Read, scene.now());
    scene.run(200);
    assert_eq!((scene.wait_code, scene.revoked), ("watchdog-stale-promise", None));
}

#[test]
fn a_replica_that_has_just_started_believes_a_revocation_but_no_promise() {
    for revoked in [None, Some("0".to_owned())] {
        let mut scene = WatchdogScene::new(ACCEPTED, TRUSTED, |scene| {
            scene.status.state = AgentState::Armed;
            scene.revoked = revoked.clone();
            scene.cut_off();
        });
        scene.run(200);
        assert_eq!(scene.is_released(), revoked.is_some());
    }
}

#[test]
fn a_restart_of_k3s_under_an_agent_that_goes_on_changes_nothing() {
    let mut scene = WatchdogScene::armed();
    scene.world.machines[0].kubelet_is_down = true;
    scene.run(75);
    assert_eq!(scene.wait_code, "watchdog-is-fed");
    scene.world.machines[0].kubelet_is_down = false;
    scene.run(100);
    assert_eq!((scene.is_released(), scene.revoked, scene.desired), (false, None, Some(DesiredState::Arm)));
}

#[test]
fn a_node_is_disarmed_while_it_has_the_last_copy_of_a_volume() {
    let mut scene = WatchdogScene::armed();
    scene.last_copies = vec!["shop/db".into()];
    scene.run(1);
    assert_eq!(scene.desired, None);
    scene.last_copies.clear();
    scene.run(6);
    assert_eq!(scene.desired, Some(DesiredState::Arm));
}

#[test]
fn the_reset_test_spares_a_last_copy_or_a_needed_mon_also_one_that_appears_while_the_device_is_still_fed() {
    for (is_ordered_first, is_a_mon) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut scene = WatchdogScene::new("", "watchdog: true", |scene| {
            scene.world.machines[0].holds_a_volume = false;
            scene.world.edit_node(0, |node| node.cordoned = true);
        });
        let mut state = FencerState::default();
        state.writes = 1;
        state.record_mut("n0").test = Some(FenceTest::Resetting(WatchdogTest { generation: 1, boot: None }));
        scene.observations.see_state(state, scene.now());
        if is_ordered_first {
            scene.run(2);
            assert!(matches!(scene.desired, Some(DesiredState::Test { .. })));
        }
        let words = if is_a_mon {
            scene.needed_daemons = vec!["mon-a".into()];
            "may stop without mon-a"
        } else {
            scene.last_copies = vec!["shop/db".into()];
            "last healthy copy of shop/db"
        };
        scene.run(6);
        let Some(FenceTest::Failed { cause }) = &scene.observations.state().record("n0").test else {
            panic!()
        };
        assert!(cause.contains(words), "{cause}");
        assert_eq!(
            (scene.event_reasons().contains(&"TestStarted"), &scene.desired),
            (is_ordered_first, &None)
        );
    }
}

#[test]
fn a_kubelet_that_outlives_its_agent_voids_the_promise_and_in_the_end_the_trust() {
    for (seconds, wait_code) in [(16, "watchdog-outlived"), (100, "watchdog-distrusted")] {
        let mut scene = WatchdogScene::armed();
        scene.agent_runs = false;
        scene.run(seconds);
        scene.cut_off();
        scene.run(200);
        assert_eq!((scene.wait_code, scene.is_released()), (wait_code, false));
    }
}

#[test]
fn a_node_that_leaves_the_configuration_is_disarmed() {
    let mut scene = WatchdogScene::armed();
    assert_eq!(decide::disarm_nodes_without_a_worker(&scene.observations, scene.now()), []);
    scene.observations.config.nodes.clear();
    let disarm = LeaseEdit::SetDesiredState { version: String::new(), desired: None };
    assert_eq!(
        decide::disarm_nodes_without_a_worker(&scene.observations, scene.now()),
        [("n0".into(), disarm)]
    );
}

#[test]
fn a_verified_plug_does_not_verify_the_watchdog() {
    let scene = WatchdogScene::new(ACCEPTED, WITH_A_PLUG, |_| {});
    assert_eq!(scene.node_report().watchdog.unwrap().not_armed.unwrap().code.as_str(), "watchdog-untested");
    assert_eq!(scene.desired, Some(DesiredState::Watch));
}

#[test]
fn a_replica_never_takes_its_own_node_for_reset() {
    let mut scene = WatchdogScene::armed();
    scene.observations.own_node = Some("n0".into());
    scene.cut_off();
    scene.run(200);
    assert_eq!((scene.wait_code, scene.revoked), ("own-node", None));
}

#[test]
fn a_server_is_disarmed_once_the_others_that_make_a_quorum_are_silent() {
    let mut scene = WatchdogScene::armed_server();
    scene.run(30);
    assert_eq!(
        (scene.node_report().no_release.unwrap().code.as_str(), scene.desired),
        ("needed-for-quorum", None)
    );
}

#[test]
fn a_node_whose_pods_cannot_be_read_is_not_said_to_hold_nothing() {
    let mut scene =
        WatchdogScene::new(ACCEPTED, TRUSTED, |scene| scene.world.machines[0].holds_a_volume = false);
    scene.observed.impact_problem = Some("forbidden".into());
    assert!(!scene.node_report().is_covered());
}

#[test]
fn an_armed_watchdog_covers_a_node_whose_bare_relay_does_not() {
    for (duty, seconds) in [(AgentState::Armed, Some(60)), (AgentState::Idle, None)] {
        let scene = WatchdogScene::new(ACCEPTED, WITH_A_PLUG, |scene| {
            scene.status.state = duty;
            let mut state = FencerState::default();
            state.record_mut("n0").watchdog_tested = Some(PassedTest::of("d", &scene.world.machines[0].node));
            scene.observations.see_state(state, Duration::ZERO);
        });
        let NodeReport { after_power_loss, after_hang, no_release, .. } = scene.node_report();
        assert_eq!([after_power_loss, after_hang].map(|each| Some(each?.seconds)), [seconds; 2]);
        assert_eq!(
            no_release.map(|reason| String::from(reason.code)).as_deref(),
            seconds.is_none().then_some("too-few-nodes")
        );
    }
}

#[test]
fn the_pause_of_one_node_disarms_that_node_alone() {
    for (paused, desired, is_covered) in [("n0", None, false), ("n1", Some(DesiredState::Arm), true)] {
        let mut scene = WatchdogScene::armed();
        let mut state = FencerState::default();
        state.set_node_pause(paused, Some(FencerPause { until: jiff::Timestamp::MAX, by: "admin".into() }));
        scene.observations.see_state(state, Duration::ZERO);
        scene.run(20);
        assert_eq!((scene.node_report().is_covered(), &scene.desired), (is_covered, &desired));
    }
}
