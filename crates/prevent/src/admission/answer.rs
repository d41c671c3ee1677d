//! Holds the decision on a request: the reply, and what the webhook counts, logs and writes as an Event.

use super::mode::NamespaceMode;
use super::reply::Reply;
use super::review::AdmissionRequest;
use super::target::WebhookSettings;
use super::verdict::{Action, AdmissionVerdict, RuleAction};

#[derive(Debug)]
pub enum AdmissionAnswer {
    Probe(Reply),
    /// The reply does not depend on a namespace's mode.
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

/// The metrics count each request under one of these outcomes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReviewOutcome {
    Allow,
    /// This is the strongest action that `enforce` takes, or would take.
    Action(Action),
    Probe,
    Unreadable,
    /// The body was not an AdmissionReview, or it exceeded a limit.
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

/// The metrics count every action. This says whether an action also goes to the log, or becomes an Event.
pub struct ActionRecord<'a> {
    pub rule_action: &'a RuleAction,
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

    /// Admits an object that could not be read. The client gets a warning, except at `audit`.
    pub fn unreadable(
        settings: &WebhookSettings,
        mode: Option<NamespaceMode>,
        cause: &str,
    ) -> AdmissionAnswer {
        let is_silent = settings.audit_only || mode == Some(NamespaceMode::Audit);
        let reply = if is_silent { Reply::default() } else { Reply::unreadable(cause) };
        AdmissionAnswer::Unreadable { mode, reply }
    }

    /// Adds a rule's action to the verdict, if the request was checked.
    pub fn add(&mut self, rule_action: RuleAction) {
        if let AdmissionAnswer::Checked { verdict, .. } = self {
            verdict.actions.push(rule_action);
        }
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
        for rule_action in &verdict.actions {
            // At `enforce`, a warning reaches the client and a patch shows on the Pod, so neither needs a log line.
            let in_log = !is_enforced || matches!(rule_action.action, Action::Rewrite | Action::Deny);
            keep(ActionRecord { rule_action, mode: *mode, in_log, as_event: !is_enforced && !dry_run });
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
