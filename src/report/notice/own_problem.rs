//! Writes the messages about the monitor's own problems.

use std::time::Duration;

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::text::few;

use super::join_lines;
use crate::monitor::decide::message::{HookMessage, MessageBody, id_of};
use crate::monitor::decide::record::DamagedKey;

/// A problem that keeps a replica from a part of its work.
#[derive(Debug, Clone, PartialEq)]
pub enum MonitorProblem {
    /// The data of these kinds is not current. If the list is empty, the API server does not answer at all.
    Stale(Vec<ObjectKind>),
    /// The monitor may not list Nodes or Pods.
    Forbidden(String),
    RecordNotStored(String),
    FencerStateUnread(String),
}

impl MonitorProblem {
    pub const NO_API_SERVER: MonitorProblem = MonitorProblem::Stale(Vec::new());

    /// A monitor that cannot see outages cannot call anyone for them, so it calls for that.
    pub fn is_urgent(&self) -> bool {
        match self {
            MonitorProblem::Stale(_) | MonitorProblem::Forbidden(_) => true,
            MonitorProblem::RecordNotStored(_) | MonitorProblem::FencerStateUnread(_) => false,
        }
    }

    /// Without the API server, nothing moves or is released either. That is worse than a blind monitor.
    pub fn is_worse_than(&self, other: &MonitorProblem) -> bool {
        *self == Self::NO_API_SERVER && *other != Self::NO_API_SERVER
    }

    pub fn start_text(&self, has_lasted: Duration) -> String {
        let time = match has_lasted.as_secs() / 60 {
            0 | 1 => "a minute".into(),
            minutes => format!("{minutes} minutes"),
        };
        match self {
            MonitorProblem::Stale(kinds) if kinds.is_empty() => format!(
                "outlive has not heard from the API server for over {time}. If a control-plane node is down, \
                 nothing is evicted or released until it is back. You must act now. Check that the control-plane \
                 nodes are running. Once one answers, run: outlive why"
            ),
            MonitorProblem::Stale(kinds) => format!(
                "outlive has had no update on {} from the API server for over {time}, so it cannot post outages. \
                 Run: outlive why",
                few(&kinds.iter().map(|kind| kind.plural()).collect::<Vec<_>>())
            ),
            MonitorProblem::Forbidden(cause) => {
                with_cause("outlive's monitor lacks a permission, so it cannot see or post outages.", cause)
            }
            MonitorProblem::RecordNotStored(cause) => with_cause(
                "outlive's monitor cannot store its record. It still posts messages, but you may get one twice. \
                 If it restarts, the waiting messages are lost.",
                cause,
            ),
            MonitorProblem::FencerStateUnread(cause) => with_cause(
                "outlive's monitor cannot read the fencer's state, so it cannot post the fencer's actions. \
                 Run: outlive fence status",
                cause,
            ),
        }
    }

    pub fn end_text(&self) -> &'static str {
        match self {
            MonitorProblem::Stale(_) => "outlive hears from the API server again.",
            MonitorProblem::Forbidden(_) => "outlive's monitor can see outages again.",
            MonitorProblem::RecordNotStored(_) => "outlive's monitor can store its record again.",
            MonitorProblem::FencerStateUnread(_) => "outlive's monitor can read the fencer's state again.",
        }
    }
}

pub fn damaged_record(damaged: &DamagedKey, namespace: &str, at: Timestamp) -> HookMessage {
    let problem = format!(
        "outlive's monitor found that {} in the ConfigMap {namespace}/outlive-outages is damaged. \
         It keeps that text as {}, and continues with the copy in its memory.",
        damaged.key,
        damaged.backup_key()
    );
    let id = id_of(&["damaged", damaged.key, &damaged.text]);
    HookMessage::new(id, at, "monitor-problem", MessageBody::Text(with_cause(&problem, &damaged.cause)))
}

fn with_cause(problem: &str, cause: &str) -> String {
    join_lines(&[problem.into(), format!("The cause: {cause}")])
}
