//! Finds what is worse in a forecast than in an earlier report.
//!
//! Pods move between nodes from day to day, so a workload is compared with its worst earlier row on any node.

use std::collections::{BTreeSet, HashMap};

use outlive_model::on_node_loss::OnNodeLoss;
use serde::Deserialize;

use crate::forecast::downtime::Downtime;
use crate::forecast::pod::Outcome;
use crate::forecast::{Forecast, WorkloadForecast};
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;

/// A recovery that is at most this much slower is no regression.
const TOLERATED_SECONDS: i64 = 10;

/// A baseline is the JSON that any version of `what-if` printed. A list that the version lacked is `None`.
#[derive(Deserialize)]
pub struct Baseline {
    workloads: Vec<RowJson>,
    dependents: Option<Vec<RowJson>>,
    platform: Option<Vec<RowJson>>,
    services: Option<Vec<RowJson>>,
    nodes: Vec<BaselineNodeJson>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RowJson {
    #[serde(default)]
    role: String,
    #[serde(default)]
    kind: String,
    namespace: String,
    name: String,
    outcome: Outcome,
    seconds: Option<i64>,
    #[serde(default)]
    serving: bool,
    standby_seconds: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BaselineNodeJson {
    name: String,
    takes_down: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RowResult {
    pub outcome: Outcome,
    pub seconds: Option<i64>,
    pub serving: bool,
}

pub struct Regression {
    pub title: String,
    pub node: String,
    pub now: RowResult,
    /// This is `None` if the baseline has no such row.
    pub before: Option<RowResult>,
}

/// A row is identified by its platform role, kind, namespace and name. A part that the row lacks is empty.
type RowKey<'a> = [&'a str; 4];

impl RowResult {
    /// Returns a sort key. A worse result has a greater key.
    fn severity(self) -> (u8, bool, Option<i64>) {
        let gravity = if self.outcome == Outcome::PerNode { u8::MAX } else { self.outcome.gravity() };
        (u8::MAX - gravity, !self.serving, self.seconds)
    }

    fn is_worse_than(self, before: Option<RowResult>) -> bool {
        let Some(before) = before else { return self.outcome.needs_a_person() };
        let with_slack = RowResult {
            seconds: before.seconds.map(|seconds| seconds.saturating_add(TOLERATED_SECONDS)),
            ..before
        };
        self.outcome != Outcome::PerNode && self.severity() > with_slack.severity()
    }

    fn of_row(row: &WorkloadForecast) -> RowResult {
        RowResult {
            outcome: row.worst_pod.outcome,
            seconds: row.worst_pod.seconds,
            serving: row.has_another_replica(),
        }
    }

    fn of_downtime(downtime: &Downtime) -> RowResult {
        RowResult { outcome: downtime.outcome, seconds: downtime.seconds, serving: false }
    }
}

impl Baseline {
    /// Removes from the forecast every row that is no worse than in the baseline, and describes the other rows.
    pub fn narrow(&self, forecast: &mut Forecast) -> Vec<Regression> {
        let worst = self.worst();
        let mut found = Vec::new();
        let mut is_worse = |key: RowKey, title: String, node: &str, now: RowResult| {
            let before = worst.get(&key).copied();
            let is_worse = now.is_worse_than(before);
            if is_worse {
                found.push(Regression { title, node: node.into(), now, before });
            }
            is_worse
        };
        let mut row_is_worse = |row: &WorkloadForecast| {
            !row.accepted
                && is_worse(
                    ["", &row.kind, &row.namespace, &row.name],
                    row.title(),
                    &row.node,
                    RowResult::of_row(row),
                )
        };
        forecast.workloads.retain(&mut row_is_worse);
        forecast.dependents.retain(|row| self.dependents.is_some() && row_is_worse(row));
        forecast.platform.retain(|row| {
            let key = [row.role.name(), &row.name.kind, &row.name.namespace, &row.name.name];
            let title = format!("the cluster's {}, {}", row.role.name(), row.name);
            self.platform.is_some()
                && !row.accepted
                && is_worse(key, title, &row.downtime.node, RowResult::of_downtime(&row.downtime))
        });
        forecast.services.retain(|row| {
            let title = format!("Service {}/{}", row.namespace, row.name);
            self.services.is_some()
                && !row.accepted
                && is_worse(
                    ["", "", &row.namespace, &row.name],
                    title,
                    &row.downtime.node,
                    RowResult::of_downtime(&row.downtime),
                )
        });
        for impact in &mut forecast.nodes {
            let Some(what) = impact.takes_down else { continue };
            let was_known =
                self.nodes.iter().any(|node| node.name == impact.name && node.takes_down.is_some());
            if was_known {
                impact.takes_down = None;
            } else {
                let now = RowResult { outcome: Outcome::Stranded, seconds: None, serving: false };
                found.push(Regression { title: what.into(), node: impact.name.clone(), now, before: None });
            }
        }
        if self.dependents.is_none() {
            forecast.warnings.push(
                "the baseline has no dependents, platform or services, so those are not compared".into(),
            );
        }
        // Neither list has an outcome of its own. A Service that loses its only address is in `services`.
        forecast.degraded.clear();
        forecast.addresses.clear();
        forecast.doubtful_volumes = 0;
        forecast.count_again();
        found
    }

    /// Returns the baseline's workloads whose Pods are all unschedulable. They are on no node, so no forecast has a row
    /// for them.
    pub fn unscheduled(&self, index: &ClusterIndex, namespace: &str) -> BTreeSet<WorkloadName> {
        let worst = self.worst();
        let is_placed = |&pod: &usize| !index.pod(pod).node().is_empty() && !index.pod(pod).is_terminating();
        let waiting = index.cluster.all_pods().enumerate().filter(|(_, pod)| pod.unschedulable);
        waiting
            .filter(|&(id, _)| !index.siblings(id).iter().any(is_placed))
            .filter(|(_, pod)| index.cluster.on_node_loss(pod) != Some(OnNodeLoss::Accept))
            .map(|(id, _)| index.name_of(id))
            .filter(|name| namespace.is_empty() || name.namespace == namespace)
            .filter(|name| worst.contains_key(&["", &name.kind, &name.namespace, &name.name]))
            .collect()
    }

    fn worst(&self) -> HashMap<RowKey<'_>, RowResult> {
        let lists = [&self.dependents, &self.platform, &self.services];
        let mut worst = HashMap::new();
        for entry in self.workloads.iter().chain(lists.into_iter().flatten().flatten()) {
            // A Lease moves between the replicas from day to day, and that is no regression.
            let serving = entry.serving || entry.standby_seconds.is_some();
            let result = RowResult { outcome: entry.outcome, seconds: entry.seconds, serving };
            let kept =
                worst.entry([&*entry.role, &entry.kind, &entry.namespace, &entry.name]).or_insert(result);
            if result.severity() > kept.severity() {
                *kept = result;
            }
        }
        worst
    }
}
