//! Words the Event with which the webhook, at `audit`, records what `enforce` would have done.

use outlive_prevent::admission::{Action, RuleAction};

use crate::runtime::events::WarningEvent;

impl WarningEvent {
    pub fn instead_of(action: &RuleAction, namespace: &str) -> WarningEvent {
        let reason = match action.action {
            Action::Warn => "WouldWarn",
            Action::Tune => "WouldTune",
            Action::Rewrite => "WouldRewrite",
            Action::Deny => "WouldDeny",
        };
        WarningEvent {
            namespace: namespace.into(),
            about: action.about.clone(),
            reason,
            message: action.message.clone(),
            per_uid: false,
        }
    }
}
