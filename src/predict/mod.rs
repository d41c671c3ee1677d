//! The fate of each Pod when nodes die, from the predicates that the rules use.
//!
//! ```text
//! snapshot ─ index ─ outage (when each node is tainted) ─ verdict (each Pod alone) ─ placement ─ rows
//! ```

mod affinity;
mod aftermath;
mod index;
pub mod ongoing;
mod outage;
mod quota;
mod scenario;
mod scheduler;
#[cfg(test)]
mod tests;
mod verdict;

use std::cmp::Reverse;

pub use index::Index;
pub use outage::Timers;
pub use scenario::{Forecast, rank, what_if};
use serde::Serialize;

use crate::prevent::finding::Level;

/// The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Lost,
    Stranded,
    Stuck,
    Unknown,
    Recovers,
    PerNode,
}

impl Outcome {
    pub const ALL: [Outcome; 6] = [
        Outcome::Lost,
        Outcome::Stranded,
        Outcome::Stuck,
        Outcome::Unknown,
        Outcome::Recovers,
        Outcome::PerNode,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Outcome::Lost => "lost",
            Outcome::Stranded => "stranded",
            Outcome::Stuck => "stuck",
            Outcome::Unknown => "unknown",
            Outcome::Recovers => "recovers",
            Outcome::PerNode => "per-node",
        }
    }

    /// What it counts as for `--fail-on`.
    pub fn level(self) -> Level {
        match self {
            Outcome::Lost => Level::Deny,
            Outcome::Stranded | Outcome::Stuck | Outcome::Unknown => Level::Warn,
            Outcome::Recovers | Outcome::PerNode => Level::Note,
        }
    }
}

/// What becomes of one Pod. Times are seconds after its node went silent.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fate {
    pub outcome: Outcome,
    /// When the replacement is scheduled and has its volumes, give or take the margin.
    pub seconds: Option<i64>,
    pub margin_seconds: i64,
    pub tainted_at: Option<i64>,
    pub evicted_at: Option<i64>,
    pub causes: Vec<String>,
    pub remedy: Option<String>,
}

impl Fate {
    /// One that has no times to it.
    fn untimed(outcome: Outcome, cause: impl Into<String>, remedy: Option<String>) -> Fate {
        let causes = vec![cause.into()];
        Fate { outcome, seconds: None, margin_seconds: 0, tainted_at: None, evicted_at: None, causes, remedy }
    }

    fn because(&mut self, cause: impl Into<String>) {
        self.causes.push(cause.into());
    }

    fn ending(mut self, outcome: Outcome, cause: impl Into<String>, remedy: impl Into<String>) -> Fate {
        self.because(cause);
        let remedy = Some(remedy.into()).filter(|remedy| !remedy.is_empty());
        Fate { outcome, seconds: None, margin_seconds: 0, remedy, ..self }
    }

    fn rank(&self) -> (Outcome, Reverse<Option<i64>>) {
        (self.outcome, Reverse(self.seconds))
    }
}

/// A workload's Pods on one node, with the worst of their fates.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub node: String,
    /// Other ready replicas remain meanwhile.
    pub serving: bool,
    #[serde(flatten)]
    pub fate: Fate,
    /// During an outage, how long until it recovers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remaining_seconds: Option<i64>,
    pub pods: Vec<String>,
}

fn sort(rows: &mut [Row]) {
    let key = |row: &Row| (row.fate.outcome, row.serving, row.fate.rank());
    rows.sort_by(|a, b| {
        (key(a), &a.namespace, &a.name, &a.node).cmp(&(key(b), &b.namespace, &b.name, &b.node))
    });
}

fn release_command(node: &str) -> String {
    format!("once the machine is off: outlive release {node} --powered-off")
}
