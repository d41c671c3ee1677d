//! Writes the messages about the monitor's own problems.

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
    /// A monitor that cannot see outages cannot call anyone for them, so it calls for that.
    pub fn is_urgent(&self) -> bool {
        match self {
            MonitorProblem::Stale(_) | MonitorProblem::Forbidden(_) => true,
            MonitorProblem::RecordNotStored(_) | MonitorProblem::FencerStateUnread(_) => false,
        }
    }

    /// Without the API server, nothing moves or is released either. That is worse than a blind monitor.
    pub fn is_worse_than(&self, other: &MonitorProblem) -> bool {
        let no_api_server = MonitorProblem::Stale(Vec::new());
        *self == no_api_server && *other != no_api_server
    }

    pub fn start_text(&self) -> String {
        match self {
            MonitorProblem::Stale(kinds) if kinds.is_empty() => {
                "outlive has not heard from the API server for over a minute. If a control-plane node is down, \
                 nothing is evicted or released until it is back. Run: outlive why"
                    .into()
            }
            MonitorProblem::Stale(kinds) => format!(
                "outlive has had no update on {} from the API server for over a minute, so it cannot post outages. \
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
