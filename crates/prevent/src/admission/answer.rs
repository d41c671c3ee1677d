//! What was decided about a request: the reply, and what is counted, logged and written as an Event.

use super::mode::Mode;
use super::reply::Reply;
use super::review::Request;
use super::route::Settings;
use super::verdict::{Act, Action, Verdict};

#[derive(Debug)]
pub enum Answer {
    Probe(Reply),
    /// No namespace's mode applies to it.
    Direct(Reply),
    Unreadable {
        mode: Option<Mode>,
        reply: Reply,
    },
    Checked {
        mode: Mode,
        verdict: Verdict,
    },
}

/// How a request is counted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Allow,
    /// The strongest thing that `enforce` does, or would do.
    Action(Action),
    Probe,
    Unreadable,
    /// It was no review, or it met a limit.
    Refused,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Allow => "allow",
            Outcome::Action(action) => action.name(),
            Outcome::Probe => "probe",
            Outcome::Unreadable => "unreadable",
            Outcome::Refused => "refused",
        }
    }
}

/// An act that is counted, and where else it is kept.
pub struct Record<'a> {
    pub act: &'a Act,
    pub mode: Mode,
    pub in_log: bool,
    pub as_event: bool,
}

impl Answer {
    pub fn not_opted_in(request: &Request, settings: &Settings) -> Answer {
        match &request.item {
            Ok(_) => Answer::Direct(Reply::default()),
            Err(cause) => Answer::unreadable(settings, None, cause),
        }
    }

    /// The object is admitted. At `audit` the client hears nothing of it.
    pub fn unreadable(settings: &Settings, mode: Option<Mode>, cause: &str) -> Answer {
        let is_silent = settings.audit_only || mode == Some(Mode::Audit);
        let reply = if is_silent { Reply::default() } else { Reply::unreadable(cause) };
        Answer::Unreadable { mode, reply }
    }

    pub fn mode(&self) -> Option<Mode> {
        match self {
            Answer::Probe(_) | Answer::Direct(_) => None,
            Answer::Unreadable { mode, .. } => *mode,
            Answer::Checked { mode, .. } => Some(*mode),
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Answer::Probe(_) => Outcome::Probe,
            Answer::Direct(reply) if reply.denial.is_some() => Outcome::Action(Action::Deny),
            Answer::Direct(_) => Outcome::Allow,
            Answer::Unreadable { .. } => Outcome::Unreadable,
            Answer::Checked { verdict, .. } => verdict.action().map_or(Outcome::Allow, Outcome::Action),
        }
    }

    pub fn for_each_record(&self, dry_run: bool, mut keep: impl FnMut(Record)) {
        let Answer::Checked { mode, verdict } = self else { return };
        let is_enforced = *mode == Mode::Enforce;
        for act in &verdict.acts {
            // In enforce mode the client has the warning and the Pod has the patch.
            let in_log = !is_enforced || matches!(act.action, Action::Rewrite | Action::Deny);
            keep(Record { act, mode: *mode, in_log, as_event: !is_enforced && !dry_run });
        }
    }

    pub fn into_reply(self) -> Reply {
        match self {
            Answer::Probe(reply) | Answer::Direct(reply) | Answer::Unreadable { reply, .. } => reply,
            Answer::Checked { mode, verdict } => Reply::under(mode, verdict),
        }
    }
}
