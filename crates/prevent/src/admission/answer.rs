//! What was decided about a request: the reply, and what is counted, logged and written as an Event.

use super::mode::NamespaceMode;
use super::reply::Reply;
use super::review::AdmissionRequest;
use super::route::WebhookSettings;
use super::verdict::{Action, AdmissionVerdict, RuleAction};

#[derive(Debug)]
pub enum AdmissionAnswer {
    Probe(Reply),
    /// No namespace's mode applies to it.
    Direct(Reply),
    Unreadable {
        mode: Option<NamespaceMode>,
        reply: Reply,
    },
    Checked {
        mode: NamespaceMode,
        verdict: AdmissionVerdict,
    },
}

/// How a request is counted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReviewOutcome {
    Allow,
    /// The strongest thing that `enforce` does, or would do.
    Action(Action),
    Probe,
    Unreadable,
    /// It was no review, or it met a limit.
    Refused,
}

impl ReviewOutcome {
    pub fn name(self) -> &'static str {
        match self {
            ReviewOutcome::Allow => "allow",
            ReviewOutcome::Action(action) => action.name(),
            ReviewOutcome::Probe => "probe",
            ReviewOutcome::Unreadable => "unreadable",
            ReviewOutcome::Refused => "refused",
        }
    }
}

/// An act that is counted, and where else it is kept.
pub struct ActionRecord<'a> {
    pub act: &'a RuleAction,
    pub mode: NamespaceMode,
    pub in_log: bool,
    pub as_event: bool,
}

impl AdmissionAnswer {
    pub fn not_opted_in(request: &AdmissionRequest, settings: &WebhookSettings) -> AdmissionAnswer {
        match &request.item {
            Ok(_) => AdmissionAnswer::Direct(Reply::default()),
            Err(cause) => AdmissionAnswer::unreadable(settings, None, cause),
        }
    }

    /// The object is admitted. At `audit` the client hears nothing of it.
    pub fn unreadable(
        settings: &WebhookSettings,
        mode: Option<NamespaceMode>,
        cause: &str,
    ) -> AdmissionAnswer {
        let is_silent = settings.audit_only || mode == Some(NamespaceMode::Audit);
        let reply = if is_silent { Reply::default() } else { Reply::unreadable(cause) };
        AdmissionAnswer::Unreadable { mode, reply }
    }

    pub fn mode(&self) -> Option<NamespaceMode> {
        match self {
            AdmissionAnswer::Probe(_) | AdmissionAnswer::Direct(_) => None,
            AdmissionAnswer::Unreadable { mode, .. } => *mode,
            AdmissionAnswer::Checked { mode, .. } => Some(*mode),
        }
    }

    pub fn outcome(&self) -> ReviewOutcome {
        match self {
            AdmissionAnswer::Probe(_) => ReviewOutcome::Probe,
            AdmissionAnswer::Direct(reply) if reply.denial.is_some() => ReviewOutcome::Action(Action::Deny),
            AdmissionAnswer::Direct(_) => ReviewOutcome::Allow,
            AdmissionAnswer::Unreadable { .. } => ReviewOutcome::Unreadable,
            AdmissionAnswer::Checked { verdict, .. } => {
                verdict.action().map_or(ReviewOutcome::Allow, ReviewOutcome::Action)
            }
        }
    }

    pub fn for_each_record(&self, dry_run: bool, mut keep: impl FnMut(ActionRecord)) {
        let AdmissionAnswer::Checked { mode, verdict } = self else { return };
        let is_enforced = *mode == NamespaceMode::Enforce;
        for act in &verdict.actions {
            // In enforce mode the client has the warning and the Pod has the patch.
            let in_log = !is_enforced || matches!(act.action, Action::Rewrite | Action::Deny);
            keep(ActionRecord { act, mode: *mode, in_log, as_event: !is_enforced && !dry_run });
        }
    }

    pub fn into_reply(self) -> Reply {
        match self {
            AdmissionAnswer::Probe(reply)
            | AdmissionAnswer::Direct(reply)
            | AdmissionAnswer::Unreadable { reply, .. } => reply,
            AdmissionAnswer::Checked { mode, verdict } => Reply::for_mode(mode, verdict),
        }
    }
}
