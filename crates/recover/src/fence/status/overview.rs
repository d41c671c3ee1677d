//! What the fencer as a whole can do, put together from its replicas' reports.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use outlive_model::text::few;
use outlive_model::versioned;
use outlive_predict::{EnforcingFencer, ReleaseSchedule};
use serde::Deserialize;

use super::report::{self, FencerReport, NodeReport, NodeState, ReportedReason};
use crate::fence::config::{FenceMode, OnLoss};
use crate::fence::decide::wait_reason::{WaitCode, WaitReason};
use crate::fence::state::{FencerPause, FencerState};

/// A report counts for this long. A running replica writes one at least every 10 s.
pub const REPORT_LASTS: SignedDuration = SignedDuration::from_secs(25);

pub struct FencerOverview {
    /// The time of the overview, by the API server's clock.
    pub clock: Timestamp,
    pub state: FencerState,
    /// The reports that are not stale, with the newest first.
    pub replicas: Vec<FencerReport>,
    pub problems: Vec<String>,
    /// A warning does not count as a fault.
    pub warnings: BTreeSet<String>,
}

impl FencerOverview {
    /// `reports` are the stored JSON texts.
    pub fn new<'a>(
        state: Result<FencerState, String>,
        reports: impl Iterator<Item = &'a String>,
        clock: Timestamp,
    ) -> Self {
        let mut problems = BTreeSet::new();
        let state = state.unwrap_or_else(|cause| {
            problems.insert(WaitReason::StateUnreadable(cause).to_string());
            FencerState::default()
        });
        let mut replicas: Vec<FencerReport> = Vec::new();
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
        replicas.iter_mut().for_each(FencerReport::fill_in_missing_times);
        problems.extend(rule_out_different_wirings(&mut replicas));
        problems.extend(replicas.iter().flat_map(|report| report.problems.iter().cloned()));
        if replicas.is_empty() {
            problems.insert("no replica of the fencer runs, so no node is fenced; see: kubectl get pods -A -l app.kubernetes.io/component=fence".into());
        } else if replicas.iter().any(|report| report.mode != replicas[0].mode) {
            problems.insert(
                "the replicas differ in their mode; a new configuration takes a minute to reach each".into(),
            );
        }
        let warnings = replicas.iter().flat_map(|report| report.warnings.iter().cloned()).collect();
        FencerOverview { clock, state, replicas, problems: problems.into_iter().collect(), warnings }
    }

    pub fn pause(&self) -> Option<&FencerPause> {
        self.state.pause_at(self.clock)
    }

    /// One replica that enforces is enough to release nodes, so its mode counts.
    pub fn mode(&self) -> Option<FenceMode> {
        let modes = || self.replicas.iter().map(|report| report.mode);
        modes().find(|&mode| mode == FenceMode::Enforce).or(modes().next())
    }

    /// Each node's report, from the replica that could do the most for that node.
    pub fn nodes(&self) -> BTreeMap<&str, NodeReport> {
        // The lowest rank wins: a replica on another node, then one that would release it, then the fastest one.
        let rank = |node: &NodeReport| {
            let dies_with_the_node = node.is_ruled_out_by(WaitCode::NoOtherReplica);
            let seconds = node.after_power_loss.map(|release| release.seconds);
            (dies_with_the_node, node.no_release.is_some(), seconds, node.no_power_off.is_some())
        };
        let mut nodes = BTreeMap::new();
        for (name, node_report) in self.replicas.iter().flat_map(|report| &report.nodes) {
            if nodes.get(name.as_str()).is_none_or(|best| rank(node_report) < rank(best)) {
                nodes.insert(name.as_str(), node_report.clone());
            }
        }
        // The newest report comes from each replica in turn, and the start of a silence must not change with that.
        for (name, node) in nodes.iter_mut().filter(|(_, node)| node.silent_since.is_some()) {
            node.silent_since =
                self.replicas.iter().filter_map(|report| report.nodes.get(*name)?.silent_since).min();
        }
        nodes
    }

    /// Whether the fencer works, and can fence every node that it has a device for.
    pub fn is_well(&self) -> bool {
        let mut with_a_device = self.nodes().into_values().filter(NodeReport::has_a_device).peekable();
        self.problems.is_empty()
            && self.pause().is_none()
            && with_a_device.peek().is_some()
            && with_a_device.all(|node| node.is_well())
    }

    /// Whether the fencer would release whichever node lost power now.
    pub fn covers_every_node(&self) -> bool {
        let nodes = self.nodes();
        self.acting().next().is_some()
            && !nodes.is_empty()
            && nodes.values().all(|node| node.is_covered() || node.phase == NodeState::Missing)
    }

    /// The releases that a forecast can count on.
    pub fn releases(&self) -> ReleaseSchedule {
        let fencers = self.acting().map(|report| EnforcingFencer {
            runs_on: report.node.clone(),
            waits_on_loss: report.on_loss == OnLoss::Wait,
            may_change_pods: report.may_change_pods,
            covers: report
                .nodes
                .iter()
                .filter_map(|(name, node)| Some((name.clone(), node.expected_recovery()?.seconds as i64)))
                .collect(),
        });
        ReleaseSchedule::ByFencers(fencers.collect())
    }

    fn acting(&self) -> impl Iterator<Item = &FencerReport> {
        self.replicas
            .iter()
            .filter(|report| report.mode == FenceMode::Enforce && !report.paused && self.pause().is_none())
    }
}

/// If two replicas have different devices for a node, one of them is wrong, and nobody knows which. So neither covers
/// that node. Returns the problem to report.
fn rule_out_different_wirings(replicas: &mut [FencerReport]) -> Option<String> {
    let mut wirings: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (name, node) in replicas.iter().flat_map(|report| &report.nodes) {
        wirings.entry(name.clone()).or_default().extend(node.wiring.clone());
    }
    wirings.retain(|_, wirings| wirings.len() > 1);
    for (name, node) in replicas.iter_mut().flat_map(|report| &mut report.nodes) {
        if wirings.contains_key(name) {
            node.rule_out(ReportedReason::without_due_time(&WaitReason::WiringsDiffer));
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

/// Reads only the report's time, so that an old report of any version is passed over.
pub fn is_stale(report: &str, clock: Timestamp) -> bool {
    #[derive(Deserialize)]
    struct ReportTimeJson {
        at: Timestamp,
    }
    serde_json::from_str(report)
        .is_ok_and(|ReportTimeJson { at }| clock.duration_since(at).abs() > REPORT_LASTS)
}
