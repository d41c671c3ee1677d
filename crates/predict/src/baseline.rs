//! What a forecast has that is worse than in an earlier report.
//!
//! Pods move between nodes from one day to the next, so a workload is held against its worst row on any node.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;

use crate::forecast::downtime::Downtime;
use crate::forecast::pod::Outcome;
use crate::forecast::{Forecast, WorkloadForecast};
use crate::index::ClusterIndex;
use crate::index::workload_name::WorkloadName;

/// So many seconds later is noise.
const SLACK: i64 = 10;

/// The JSON of `what-if`, from any release. A list that it lacks is `None`.
#[derive(Deserialize)]
pub struct Baseline {
    workloads: Vec<Entry>,
    dependents: Option<Vec<Entry>>,
    platform: Option<Vec<Entry>>,
    services: Option<Vec<Entry>>,
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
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
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    name: String,
    takes_down: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Standing {
    pub outcome: Outcome,
    pub seconds: Option<i64>,
    pub serving: bool,
}

pub struct Regression {
    pub title: String,
    pub node: String,
    pub now: Standing,
    /// `None` where the earlier report has no row for it.
    pub before: Option<Standing>,
}

type Key<'a> = [&'a str; 4];

impl Standing {
    /// The worst is the greatest.
    fn badness(self) -> (u8, bool, Option<i64>) {
        let gravity = if self.outcome == Outcome::PerNode { u8::MAX } else { self.outcome.gravity() };
        (u8::MAX - gravity, !self.serving, self.seconds)
    }

    fn is_worse_than(self, before: Option<Standing>) -> bool {
        let Some(before) = before else { return self.outcome.needs_a_person() };
        let with_slack =
            Standing { seconds: before.seconds.map(|seconds| seconds.saturating_add(SLACK)), ..before };
        self.outcome != Outcome::PerNode && self.badness() > with_slack.badness()
    }

    fn of_row(row: &WorkloadForecast) -> Standing {
        Standing { outcome: row.worst_pod.outcome, seconds: row.worst_pod.seconds, serving: row.serving }
    }

    fn of_gap(gap: &Downtime) -> Standing {
        Standing { outcome: gap.outcome, seconds: gap.seconds, serving: false }
    }
}

impl Baseline {
    /// Leaves in the forecast only what is worse, and returns that.
    pub fn narrow(&self, forecast: &mut Forecast) -> Vec<Regression> {
        let worst = self.worst();
        let mut found = Vec::new();
        let mut is_worse = |key: Key, title: String, node: &str, now: Standing| {
            let before = worst.get(&key).copied();
            let is_worse = now.is_worse_than(before);
            found.extend(is_worse.then(|| Regression { title, node: node.into(), now, before }));
            is_worse
        };
        let mut row_is_worse = |row: &WorkloadForecast| {
            is_worse(
                ["", &row.kind, &row.namespace, &row.name],
                row.title(),
                &row.node,
                Standing::of_row(row),
            )
        };
        forecast.workloads.retain(&mut row_is_worse);
        forecast.dependents.retain(|row| self.dependents.is_some() && row_is_worse(row));
        forecast.platform.retain(|row| {
            let key = [row.role.name(), &row.name.kind, &row.name.namespace, &row.name.name];
            let title = format!("the cluster's {}, {}", row.role.name(), row.name);
            self.platform.is_some() && is_worse(key, title, &row.gap.node, Standing::of_gap(&row.gap))
        });
        forecast.services.retain(|row| {
            let title = format!("Service {}/{}", row.namespace, row.name);
            self.services.is_some()
                && is_worse(
                    ["", "", &row.namespace, &row.name],
                    title,
                    &row.gap.node,
                    Standing::of_gap(&row.gap),
                )
        });
        for cost in &mut forecast.nodes {
            let is_old = self.nodes.iter().any(|node| node.name == cost.name && node.takes_down.is_some());
            cost.takes_down = cost.takes_down.filter(|_| !is_old);
            let now = Standing { outcome: Outcome::Stranded, seconds: None, serving: false };
            found.extend(cost.takes_down.map(|what| Regression {
                title: what.into(),
                node: cost.name.clone(),
                now,
                before: None,
            }));
        }
        if self.dependents.is_none() {
            forecast.warnings.push(
                "the baseline has no dependents, platform or services, so those are not compared".into(),
            );
        }
        forecast.doubtful_volumes = 0;
        forecast.count_again();
        found
    }

    /// Workloads that it has a row for, whose Pods all wait for a node now. No node's loss gives those a row.
    pub fn unscheduled(&self, index: &ClusterIndex, namespace: &str) -> BTreeSet<WorkloadName> {
        let worst = self.worst();
        let is_placed = |&pod: &usize| !index.pod(pod).node().is_empty() && !index.pod(pod).is_terminating();
        let waiting = index.cluster.all_pods().enumerate().filter(|(_, pod)| pod.unschedulable);
        waiting
            .filter(|&(id, _)| !index.siblings(id).iter().any(is_placed))
            .map(|(id, _)| index.name_of(id))
            .filter(|name| namespace.is_empty() || name.namespace == namespace)
            .filter(|name| worst.contains_key(&["", &name.kind, &name.namespace, &name.name]))
            .collect()
    }

    fn worst(&self) -> HashMap<Key<'_>, Standing> {
        let lists = [&self.dependents, &self.platform, &self.services];
        let mut worst = HashMap::new();
        for entry in self.workloads.iter().chain(lists.into_iter().flatten().flatten()) {
            let standing =
                Standing { outcome: entry.outcome, seconds: entry.seconds, serving: entry.serving };
            let kept =
                worst.entry([&*entry.role, &entry.kind, &entry.namespace, &entry.name]).or_insert(standing);
            if standing.badness() > kept.badness() {
                *kept = standing;
            }
        }
        worst
    }
}
