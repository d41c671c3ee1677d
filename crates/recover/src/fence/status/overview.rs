//! What the fencer as a whole can do, put together from its replicas' reports.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use outlive_model::text::few;
use outlive_model::versioned;
use outlive_predict::{Fencer, Releases};
use serde::Deserialize;

use super::report::{self, Phase, Report, Standing, Why};
use crate::fence::config::{Mode, OnLoss};
use crate::fence::decide::wait_reason::Hold;
use crate::fence::state::{Pause, State};

/// A replica reports at least every 10 s.
pub const REPORT_LASTS: SignedDuration = SignedDuration::from_secs(25);

pub struct Overview {
    /// By the API server's clock.
    pub clock: Timestamp,
    pub state: State,
    /// Those that have reported lately, the latest first.
    pub replicas: Vec<Report>,
    pub problems: Vec<String>,
}

impl Overview {
    /// `reports` are as they are stored.
    pub fn new<'a>(
        state: Result<State, String>,
        reports: impl Iterator<Item = &'a String>,
        clock: Timestamp,
    ) -> Self {
        let mut problems = BTreeSet::new();
        let state = state.unwrap_or_else(|cause| {
            problems.insert(Hold::StateUnread(cause).to_string());
            State::default()
        });
        let mut replicas: Vec<Report> = Vec::new();
        for json in reports {
            if is_stale(json, clock) {
                continue;
            }
            match versioned::read(json, report::VERSION) {
                Ok(report) => replicas.push(report),
                Err(_) => {
                    problems.insert("a replica's report cannot be read; use its version of outlive".into());
                }
            }
        }
        replicas.sort_by_key(|report| std::cmp::Reverse(report.at));
        replicas.iter_mut().for_each(Report::fill_in_the_times);
        problems.extend(rule_out_different_wirings(&mut replicas));
        problems.extend(replicas.iter().flat_map(|report| report.problems.iter().cloned()));
        if replicas.is_empty() {
            problems.insert("no replica of the fencer runs, so no node is fenced; see: kubectl get pods -A -l app.kubernetes.io/component=fence".into());
        } else if replicas.iter().any(|report| report.mode != replicas[0].mode) {
            problems.insert(
                "the replicas differ in their mode; a new configuration takes a minute to reach each".into(),
            );
        }
        Overview { clock, state, replicas, problems: problems.into_iter().collect() }
    }

    pub fn pause(&self) -> Option<&Pause> {
        self.state.pause_at(self.clock)
    }

    pub fn mode(&self) -> Option<Mode> {
        let modes = || self.replicas.iter().map(|report| report.mode);
        modes().find(|&mode| mode == Mode::Enforce).or(modes().next())
    }

    /// Each node, as the replica sees it that could do the most for it.
    pub fn nodes(&self) -> BTreeMap<&str, Standing> {
        let rank = |node: &Standing| {
            let is_its_own = node.no_release.as_ref().is_some_and(|why| why.code == report::NO_OTHER_REPLICA);
            let seconds = node.after_power_loss.map(|recovery| recovery.seconds);
            (is_its_own, node.no_release.is_some(), seconds, node.no_force.is_some())
        };
        let mut nodes = BTreeMap::new();
        for (name, standing) in self.replicas.iter().flat_map(|report| &report.nodes) {
            if nodes.get(name.as_str()).is_none_or(|best| rank(standing) < rank(best)) {
                nodes.insert(name.as_str(), standing.clone());
            }
        }
        // The replicas take turns at being the latest, and the time of a silence must not change with that.
        for (name, node) in nodes.iter_mut().filter(|(_, node)| node.silent_since.is_some()) {
            node.silent_since =
                self.replicas.iter().filter_map(|report| report.nodes.get(*name)?.silent_since).min();
        }
        nodes
    }

    /// Whether it works, and can fence every node that it has a device for.
    pub fn is_well(&self) -> bool {
        let mut with_a_device = self.nodes().into_values().filter(has_a_device).peekable();
        self.problems.is_empty()
            && self.pause().is_none()
            && with_a_device.peek().is_some()
            && with_a_device.all(|node| node.is_well())
    }

    /// Whether it would release any node that lost power now.
    pub fn covers_every_node(&self) -> bool {
        let nodes = self.nodes();
        self.acting().next().is_some()
            && !nodes.is_empty()
            && nodes.values().all(|node| node.is_covered() || node.phase == Phase::Missing)
    }

    /// What a forecast can count on.
    pub fn releases(&self) -> Releases {
        let fencers = self.acting().map(|report| Fencer {
            runs_on: report.node.clone(),
            waits_on_loss: report.on_loss == OnLoss::Wait,
            may_change_pods: report.may_change_pods,
            covers: report
                .nodes
                .iter()
                .filter_map(|(name, node)| Some((name.clone(), node.recovery()?.seconds as i64)))
                .collect(),
        });
        Releases::ByFencers(fencers.collect())
    }

    fn acting(&self) -> impl Iterator<Item = &Report> {
        self.replicas
            .iter()
            .filter(|report| report.mode == Mode::Enforce && !report.paused && self.pause().is_none())
    }
}

/// Of two replicas that have different devices for a node, one is wrong, and nobody knows which. Returns the problem.
fn rule_out_different_wirings(replicas: &mut [Report]) -> Option<String> {
    let mut wirings: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (name, node) in replicas.iter().flat_map(|report| &report.nodes) {
        wirings.entry(name.clone()).or_default().extend(node.wiring.clone());
    }
    wirings.retain(|_, wirings| wirings.len() > 1);
    for (name, node) in replicas.iter_mut().flat_map(|report| &mut report.nodes) {
        if wirings.contains_key(name) {
            node.rule_out(Why::new(Hold::WiringsDiffer.code(), &Hold::WiringsDiffer.to_string()));
        }
    }
    if wirings.is_empty() {
        return None;
    }
    Some(format!(
        "the replicas have different devices for {}; if that lasts for over two minutes, compare their configurations",
        few(&Vec::from_iter(wirings.into_keys()))
    ))
}

pub fn has_a_device(node: &Standing) -> bool {
    node.no_release.as_ref().is_none_or(|why| why.code != Hold::NoDevice.code())
}

/// Reads only the report's time, so that an old report of any version is passed over.
pub fn is_stale(report: &str, clock: Timestamp) -> bool {
    #[derive(Deserialize)]
    struct ReportTimeJson {
        at: Timestamp,
    }
    serde_json::from_str(report)
        .is_ok_and(|ReportTimeJson { at }| clock.duration_since(at).abs() > REPORT_LASTS)
}
