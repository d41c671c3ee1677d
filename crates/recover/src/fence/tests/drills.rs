//! What the fencer does in drills that go by a script.

use jiff::Timestamp;

use super::scenes::site_with;
use super::site::SimulatedSite;
use super::world::SHORT;
use crate::fence::config::FenceMode;
use crate::fence::state::{FenceDrill, FencerPause, FencerState};

fn site() -> SimulatedSite {
    site_with(5, &[], |_| {})
}

fn pause() -> Option<FencerPause> {
    Some(FencerPause { until: Timestamp::MAX, by: "admin".into() })
}

impl SimulatedSite {
    pub fn ask_for_a_drill(&mut self, number: usize) {
        let name = self.world.machines[number].name.clone();
        let until = Timestamp::from_second(self.world.now.cast_signed() + 45).unwrap();
        let wiring = self.config.nodes[&name].wiring.clone();
        self.world.state.record_mut(&name).drill =
            Some(FenceDrill::Asked { until, by: "admin".into(), wiring });
        self.world.state.writes += 1;
        self.referee.set_out.push(number);
    }

    /// Returns in the second of the cut.
    fn begin_a_drill(&mut self) {
        self.ask_for_a_drill(0);
        assert!(self.seconds_until(|site| !site.world.plugs[0].is_on) <= SHORT.heartbeat + 1);
    }

    pub fn seconds_until(&mut self, is_so: impl Fn(&SimulatedSite) -> bool) -> u64 {
        let began = self.world.now;
        while !is_so(self) {
            assert!(self.world.now < began + 600, "{:?}", self.world.state);
            self.run(1);
        }
        self.world.now - began
    }

    fn seconds_until_the_power_is_on(&mut self) -> u64 {
        self.seconds_until(|site| site.world.plugs[0].is_on)
    }

    pub fn end_of_the_drill(&mut self) -> String {
        self.run(200);
        match &self.world.state.record("n0").drill {
            Some(FenceDrill::Ended { problem: None, .. }) => "ended".into(),
            Some(FenceDrill::Ended { problem: Some(cause), .. } | FenceDrill::Refused { cause }) => {
                cause.clone()
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_drill_is_released_and_returned_like_an_outage_and_leaves_the_hours_power_off_unspent() {
    let mut site = site();
    site.begin_a_drill();
    site.run(2);
    assert_eq!((site.wait_code(0), site.is_released()), ("in-drill", false));
    site.seconds_until(SimulatedSite::is_released);
    assert!(site.world.now >= site.world.machines[0].heartbeats.last().unwrap() + SHORT.suspect_after);
    assert_eq!(site.end_of_the_drill(), "ended");
    assert_eq!(site.event_reasons(), ["DrillStarted", "Released", "SwitchingOn", "DrillEnded", "Returned"]);
    assert_eq!(site.world.plugs[0].switched, [false, true]);

    site.world.machines[0].cut_off = true;
    site.run(SHORT.force_after + 1);
    assert!(!site.world.plugs[0].is_on);
}

#[test]
fn each_limit_refuses_a_drill_and_is_named() {
    type Prepare = fn(&mut SimulatedSite);
    let cases: [(&str, &[usize], Prepare); 15] = [
        ("only observes", &[], |site| site.reconfigure(|config| config.mode = FenceMode::Observe)),
        ("powerOn: false", &[], |site| site.reconfigure(|config| config.power_on = false)),
        ("the fencer is paused", &[], |site| site.world.state.pause = pause()),
        ("its fencing is paused", &[], |site| site.world.state.set_node_pause("n0", pause())),
        ("not tested", &[], |site| {
            site.reconfigure(|config| config.nodes.get_mut("n0").unwrap().verified = false)
        }),
        ("cannot be read", &[], |site| site.world.plugs[0].answers = false),
        ("a different device", &[], |site| site.world.addresses_are_swapped = true),
        ("cordoned", &[], |site| site.world.edit_node(0, |node| node.cordoned = true)),
        ("not true of n3", &[], |site| site.world.edit_node(3, |node| node.cordoned = true)),
        // This node dies in the second of the request, and so is not silent yet.
        ("not true of n4", &[], |site| site.world.set_power(4, false)),
        ("etcd's quorum", &[0, 2], |_| {}),
        ("last healthy copy", &[], |site| site.world.machines[0].has_a_last_copy = true),
        ("mon-a", &[], |site| site.world.machines[0].has_a_needed_mon = true),
        ("n1 is being switched", &[], |site| {
            site.ask_for_a_drill(1);
            site.seconds_until(|site| !site.world.plugs[1].is_on);
        }),
        ("in time", &[], |site| {
            site.replicas.clear();
            site.add_replica(Some(0));
        }),
    ];
    for (words, servers, prepare) in cases {
        let mut site = site_with(5, servers, |_| {});
        prepare(&mut site);
        site.ask_for_a_drill(0);
        let cause = site.end_of_the_drill();
        assert!(cause.contains(words), "no {words:?} in {cause:?}");
        assert_eq!(site.world.plugs[0].switched, [false; 0], "{words}");
    }
}

#[test]
fn a_drill_with_nothing_to_release_ends_before_its_deadline() {
    let mut site = site();
    site.world.machines[0].has_a_pod_that_moves = false;
    site.begin_a_drill();
    assert!((120..=SHORT.suspect_after + 120).contains(&site.seconds_until_the_power_is_on()));
    assert_eq!(site.end_of_the_drill(), "ended");
    assert_eq!(site.event_reasons(), ["DrillStarted", "SwitchingOn", "DrillEnded", "HeardAgain"]);
}

#[test]
fn the_power_returns_at_once_when_the_drill_is_stopped_or_cannot_lead_to_a_release() {
    type Stop = fn(&mut SimulatedSite);
    let cases: [(&str, Stop); 4] = [
        ("admin stopped it", |site| {
            let Some(FenceDrill::Running(drill)) = &mut site.world.state.record_mut("n0").drill else {
                panic!()
            };
            drill.cut_short = Some("admin stopped it".into());
        }),
        ("paused", |site| site.world.state.pause = pause()),
        ("only observes", |site| site.reconfigure(|config| config.mode = FenceMode::Observe)),
        ("state was deleted", |site| site.world.state = FencerState::default()),
    ];
    for (words, stop) in cases {
        let mut site = site();
        site.begin_a_drill();
        stop(&mut site);
        site.world.state.writes += 1;
        assert!(site.seconds_until_the_power_is_on() <= 6 + SHORT.heartbeat, "{words}");
        let problem = site.end_of_the_drill();
        assert!(problem.contains(words), "no {words:?} in {problem:?}");
        assert!(!site.event_reasons().contains(&"Released"), "{words}");
    }
}

#[test]
fn a_drill_that_cuts_the_wrong_machine_is_undone_and_releases_nothing() {
    let mut site = site();
    site.referee.excuses_wrong_cables = true;
    site.world.plugs[0].powers = 3;
    site.begin_a_drill();
    assert!(site.seconds_until_the_power_is_on() <= 2 * SHORT.suspect_after + 6);
    assert!(site.end_of_the_drill().contains("shown to be wrong"));
    assert!(site.event_reasons().contains(&"WrongMachine") && !site.event_reasons().contains(&"Released"));
}

#[test]
fn a_lost_command_is_repeated_and_a_plug_that_never_follows_ends_the_drill() {
    let mut site = site();
    site.world.plugs[0].commands_to_lose = 2;
    site.ask_for_a_drill(0);
    assert_eq!(site.end_of_the_drill(), "ended");
    site.world.plugs[0].obeys = false;
    site.ask_for_a_drill(0);
    assert!(site.end_of_the_drill().contains("never saw all its devices read Off"));
    assert_eq!(site.world.state.power_off_lock, None);
}

#[test]
fn the_pause_of_one_node_holds_only_its_own_release_and_ends_by_itself() {
    let mut site = site();
    let until = Timestamp::from_second(site.world.now.cast_signed() + 60).unwrap();
    site.world.state.set_node_pause("n0", Some(FencerPause { until, by: "admin".into() }));
    site.world.state.writes += 1;
    site.world.switch(0, false);
    site.world.switch(1, false);
    site.run(59);
    assert_eq!((site.wait_code(0), site.is_released()), ("node-paused", false));
    assert!(site.world.machines[1].stored().taint.is_some());
    assert_eq!(serde_json::json!(site.world.state)["version"], 2, "an older outlive must refuse the state");
    site.run(1);
    assert!(site.is_released());
    assert_eq!(serde_json::json!(site.world.state)["version"], 1);
}
