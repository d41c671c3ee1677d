//! What the reports say would happen to a node, and when.

use std::time::Duration;

use jiff::Timestamp;
use outlive_predict::ReleaseSchedule;

use super::world::SimulatedMachine;
use crate::fence::config::FenceConfig;
use crate::fence::config::device::{Measurement, Power};
use crate::fence::observe::heartbeats::LeaseSource;
use crate::fence::observe::node::NodeObservations;
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::site::SiteObservations;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::{FencerState, MeterRecord};
use crate::fence::status::coverage::Evidence::{self, NoDraw, ReadsOff, SwitchOff};
use crate::fence::status::overview::FencerOverview;
use crate::fence::status::report::{FencerReport, NodeReport};

const PLUG: &str = "power: [tasmota: {url: 'http://plug-#'}]";
const BMC: &str = "power: [redfish: {url: 'https://bmc-#', caFile: ca, credentials: bmc}]";
const AGENT: &str = "power: [command: {agent: fence_ipmilan, options: {ip: 'bmc-#'}}]";
const NOW: Duration = Duration::from_secs(1000);

#[derive(Clone)]
struct CoverageScene {
    nodes: usize,
    /// The first so many nodes are servers.
    servers: usize,
    settings: &'static str,
    /// Each node's entry, with its number in place of `#`.
    entry: &'static str,
    is_metered: bool,
    is_cordoned: bool,
    was_switched_off: bool,
    /// The node that sent its last heartbeat 100 s ago.
    silent: Option<usize>,
    workloads: NodeWorkloads,
}

impl CoverageScene {
    /// Three servers with metered plugs, each with a Pod that waits for a release.
    fn with(edit: impl FnOnce(&mut CoverageScene)) -> CoverageScene {
        let mut site = CoverageScene {
            nodes: 3,
            servers: 3,
            settings: "",
            entry: PLUG,
            is_metered: true,
            is_cordoned: false,
            was_switched_off: false,
            silent: None,
            workloads: NodeWorkloads {
                waiting: vec!["Pod shop/db-0".into()],
                would_move: true,
                ..NodeWorkloads::default()
            },
        };
        edit(&mut site);
        site
    }

    fn with_bare_relays(edit: impl FnOnce(&mut CoverageScene)) -> CoverageScene {
        CoverageScene { is_metered: false, ..CoverageScene::with(edit) }
    }

    /// The report of a replica that has run on `own_node` for `uptime` seconds.
    fn report(&self, own_node: usize, uptime: u64) -> String {
        let mut text = format!("version: 1\nmode: enforce\n{}\nnodes:\n", self.settings);
        for number in 0..self.nodes {
            text += &format!(
                "  n{number}: {{verified: true, {}}}\n",
                self.entry.replace('#', &number.to_string())
            );
        }
        let mut observations =
            SiteObservations::new(FenceConfig::parse(&text).unwrap(), Some(format!("n{own_node}")));
        let started = NOW - Duration::from_secs(uptime);
        observations.heartbeats.contact(NOW, NOW, observations.config.suspect_after);
        let mut state = FencerState::default();
        let mut observations_by_node = Vec::new();
        for number in 0..self.nodes {
            let SimulatedMachine { name, mut node, mut lease, .. } =
                SimulatedMachine::new(number, number < self.servers);
            node.spec.unschedulable = self.is_cordoned && number == 0;
            let last_heartbeat =
                if self.silent == Some(number) { NOW - Duration::from_secs(100) } else { NOW };
            lease.spec.renew_time = Some(observations.clock(last_heartbeat));
            observations.heartbeats.see_node(node.clone(), started);
            let source = if last_heartbeat < started { LeaseSource::Read } else { LeaseSource::Watch };
            observations.heartbeats.see_lease(lease, source, last_heartbeat.max(started));

            let record = state.record_mut(&name);
            record.last_power_off = (self.was_switched_off && number == 0).then_some(1);
            let wiring = observations.config.nodes[&name].wiring.clone();
            let meter = MeterRecord { wiring, drew_in_boot: node.boot_id().into(), is_unreliable: false };
            record.meter = self.is_metered.then_some(meter);
            let mut observed = NodeObservations::default();
            let results =
                vec![Ok(Measurement { watts: self.is_metered.then_some(12.0), ..Power::On.into() })];
            observed.see_power(PowerReading {
                asked: NOW,
                began: NOW,
                ended: NOW,
                node,
                lease: None,
                devices: results,
            });
            observed.update_impact(&self.workloads, NOW);
            observations_by_node.push((name, observed));
        }
        observations.see_state(state, NOW);
        let node_reports = observations_by_node
            .iter()
            .map(|(name, observed)| (name.clone(), NodeReport::of(&observations, name, observed, None, NOW)));
        serde_json::to_string(&FencerReport::of(
            &observations,
            &node_reports.collect(),
            Vec::new(),
            &[],
            true,
            NOW,
        ))
        .unwrap()
    }

    fn overview(&self) -> FencerOverview {
        overview(&[self.report(0, 900), self.report(1, 900)])
    }
}

fn overview(reports: &[String]) -> FencerOverview {
    FencerOverview::new(Ok(FencerState::default()), reports.iter(), Timestamp::UNIX_EPOCH + NOW)
}

/// The seconds that a forecast counts on for n0.
fn forecast(overview: &FencerOverview) -> Option<i64> {
    let ReleaseSchedule::ByFencers(fencers) = overview.releases() else { panic!() };
    fencers.iter().filter_map(|fencer| fencer.covers.get("n0").copied()).min()
}

#[test]
fn a_node_is_covered_for_the_time_that_would_really_pass() {
    let two_nodes = |site: &mut CoverageScene| (site.nodes, site.servers) = (2, 0);
    let last_copy = |site: &mut CoverageScene| site.workloads.last_copies = vec!["shop/db".into()];
    let in_a_hurry = |site: &mut CoverageScene| (site.settings, site.servers) = ("forceAfter: 45", 0);
    let cases: [(&str, CoverageScene, Evidence, u64, Option<u64>); 9] = [
        ("metered plugs", CoverageScene::with(|_| {}), NoDraw, 20, Some(312)),
        ("metered plugs on two nodes", CoverageScene::with(two_nodes), NoDraw, 20, None),
        ("a metered plug and a last copy", CoverageScene::with(last_copy), NoDraw, 20, None),
        (
            "a metered plug and a cordon",
            CoverageScene::with(|site| site.is_cordoned = true),
            NoDraw,
            20,
            None,
        ),
        ("BMCs", CoverageScene::with_bare_relays(|site| site.entry = BMC), ReadsOff, 20, Some(312)),
        ("bare relays", CoverageScene::with_bare_relays(|_| {}), SwitchOff, 312, Some(312)),
        ("a short forceAfter", CoverageScene::with_bare_relays(in_a_hurry), SwitchOff, 57, Some(57)),
        (
            "the same on servers",
            CoverageScene::with_bare_relays(|site| site.settings = "forceAfter: 45"),
            SwitchOff,
            102,
            Some(102),
        ),
        (
            "the same with a Pod that a power cut would end",
            CoverageScene::with_bare_relays(|site| {
                in_a_hurry(site);
                site.workloads.ended_by_a_power_cut = vec!["Pod shop/once".into()];
            }),
            SwitchOff,
            312,
            Some(312),
        ),
    ];
    for (name, site, evidence, seconds, after_a_hang) in cases {
        let overview = site.overview();
        let node = &overview.nodes()["n0"];
        assert_eq!(
            node.after_power_loss.map(|each| (each.by, each.seconds)),
            Some((evidence, seconds)),
            "{name}"
        );
        assert_eq!(node.after_hang.map(|each| each.seconds), after_a_hang, "{name}");
        assert_eq!(forecast(&overview), Some(seconds as i64), "{name}");
        assert!(overview.is_well() && overview.covers_every_node(), "{name}");
    }
}

#[test]
fn a_node_that_would_not_be_released_is_not_covered_anywhere() {
    let cases = [
        (
            "storage-quorum",
            CoverageScene::with_bare_relays(|site| site.workloads.needed_daemons = vec!["mon-a".into()]),
        ),
        ("too-few-nodes", CoverageScene::with_bare_relays(|site| (site.nodes, site.servers) = (2, 0))),
        (
            "too-few-nodes",
            CoverageScene::with_bare_relays(|site| {
                (site.nodes, site.servers, site.workloads) = (2, 0, NodeWorkloads::default())
            }),
        ),
        (
            "last-copy",
            CoverageScene::with_bare_relays(|site| site.workloads.last_copies = vec!["shop/db".into()]),
        ),
        ("cordoned", CoverageScene::with_bare_relays(|site| site.is_cordoned = true)),
        ("forced-within-the-hour", CoverageScene::with_bare_relays(|site| site.was_switched_off = true)),
        ("may-be-paused", CoverageScene::with_bare_relays(|site| site.entry = AGENT)),
        ("needed-for-quorum", CoverageScene::with(|site| site.servers = 1)),
        ("needed-for-quorum", CoverageScene::with(|site| site.servers = 2)),
        (
            "needed-for-quorum",
            CoverageScene::with_bare_relays(|site| (site.entry, site.silent) = (BMC, Some(2))),
        ),
    ];
    for (code, site) in cases {
        let overview = site.overview();
        assert_eq!(overview.nodes()["n0"].no_release.as_ref().map(|reason| reason.code.as_str()), Some(code));
        assert_eq!(forecast(&overview), None, "{code}");
        assert!(!overview.is_well() && !overview.covers_every_node(), "{code}");
    }
}

#[test]
fn a_drained_node_behind_a_bare_relay_needs_no_release_and_is_no_fault() {
    let site = CoverageScene::with_bare_relays(|site| {
        (site.is_cordoned, site.workloads) = (true, NodeWorkloads::default())
    });
    let overview = site.overview();
    assert_eq!((overview.is_well(), forecast(&overview)), (true, None));
}

#[test]
fn the_forecast_for_a_node_that_has_hung_does_not_count_on_its_meter() {
    assert_eq!(forecast(&CoverageScene::with(|site| site.silent = Some(0)).overview()), Some(312));
}

#[test]
fn replicas_with_different_wirings_are_a_problem_and_cover_nothing_there() {
    let other = CoverageScene::with(|site| site.entry = "power: [tasmota: {url: 'http://other-#'}]");
    let overview = overview(&[CoverageScene::with(|_| {}).report(1, 900), other.report(2, 900)]);
    assert!(matches!(&overview.problems[..], [problem] if problem.contains("different devices for n0")));
    assert_eq!(overview.nodes()["n0"].no_release.as_ref().unwrap().code.as_str(), "wirings-differ");
    assert_eq!((forecast(&overview), overview.covers_every_node()), (None, false));
}

#[test]
fn the_time_of_a_silence_outlasts_a_restart_of_the_replicas() {
    let site = CoverageScene::with(|site| site.silent = Some(0));
    let began = Some(Timestamp::from_second(900).unwrap());
    for uptime in [900, 30, 2] {
        assert_eq!(overview(&[site.report(1, uptime)]).nodes()["n0"].silent_since, began, "{uptime}");
    }
    let late = site.report(1, 900).replace("00:15:00", "00:15:09");
    assert_ne!(late, site.report(1, 900));
    for reports in [[late.clone(), site.report(2, 900)], [site.report(2, 900), late]] {
        assert_eq!(overview(&reports).nodes()["n0"].silent_since, began);
    }
}
