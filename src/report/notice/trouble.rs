//! The messages on the monitor itself.

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::text::few;

use super::join;
use crate::monitor::decide::message::{HookMessage, MessageBody, id_of};
use crate::monitor::decide::record::DamagedKey;

/// What keeps a replica from a part of its work.
#[derive(Debug, Clone, PartialEq)]
pub enum MonitorProblem {
    /// These kinds are not current, or the API server does not answer at all where none is named.
    Stale(Vec<ObjectKind>),
    /// It may not list Nodes or Pods.
    Forbidden(String),
    NoRecord(String),
    NoFencerState(String),
}

impl MonitorProblem {
    pub fn start(&self) -> String {
        match self {
            MonitorProblem::Stale(kinds) if kinds.is_empty() => {
                "outlive has not heard from the API server for over a minute. If a control-plane node is down, \
                 nothing is evicted or released until it is back. Run: outlive why"
                    .into()
            }
            MonitorProblem::Stale(kinds) => format!(
                "outlive has not heard of {} from the API server for over a minute, so it posts no outage. \
                 Run: outlive why",
                few(&kinds.iter().map(|kind| kind.plural()).collect::<Vec<_>>())
            ),
            MonitorProblem::Forbidden(cause) => {
                with_cause("outlive's monitor lacks a permission, so it sees no outage, and posts none.", cause)
            }
            MonitorProblem::NoRecord(cause) => with_cause(
                "outlive's monitor cannot store its record. It still posts, but you may get a message twice, and \
                 a restart loses those that wait.",
                cause,
            ),
            MonitorProblem::NoFencerState(cause) => with_cause(
                "outlive's monitor cannot read the fencer's state, so it does not post what the fencer does. \
                 Run: outlive fence status",
                cause,
            ),
        }
    }

    pub fn end(&self) -> &'static str {
        match self {
            MonitorProblem::Stale(_) => "outlive hears from the API server again.",
            MonitorProblem::Forbidden(_) => "outlive's monitor sees outages again.",
            MonitorProblem::NoRecord(_) => "outlive's monitor stores its record again.",
            MonitorProblem::NoFencerState(_) => "outlive's monitor reads the fencer's state again.",
        }
    }
}

pub fn damaged(part: &DamagedKey, home: &str, at: Timestamp) -> HookMessage {
    let what = format!(
        "outlive's monitor found {} in the ConfigMap {home}/outlive-outages damaged. It keeps that text as {}, and \
         goes on with what it remembers.",
        part.key,
        part.spare_key()
    );
    HookMessage {
        id: id_of(&["damaged", part.key, &part.text]),
        at,
        body: MessageBody::Text(with_cause(&what, &part.cause)),
    }
}

fn with_cause(what: &str, cause: &str) -> String {
    join(&[what.into(), format!("The cause: {cause}")])
}
