//! What `enforce` does with a request. The mode has no part in it.

use json_patch::PatchOperation;
use outlive_model::workload::Workload;

use crate::finding::Level;
use crate::rules::Rule;

#[derive(Debug, Default, PartialEq)]
pub struct AdmissionVerdict {
    pub actions: Vec<RuleAction>,
    pub patch: Vec<PatchOperation>,
    /// Warnings about the set-up, not about the workload.
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RuleAction {
    pub action: Action,
    pub rule: &'static Rule,
    pub level: Level,
    pub message: String,
    pub about: InvolvedObject,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    Warn,
    Tune,
    Rewrite,
    Deny,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Action::Warn => "warn",
            Action::Tune => "tune",
            Action::Rewrite => "rewrite",
            Action::Deny => "deny",
        }
    }
}

/// The object that an Event is filed under.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct InvolvedObject {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl InvolvedObject {
    pub fn to(workload: &Workload) -> InvolvedObject {
        InvolvedObject {
            api_version: workload.kind.api_version().into(),
            kind: workload.kind.name().into(),
            name: workload.meta.display_name().into(),
            uid: workload.meta.uid.clone(),
        }
    }

    /// A controller's Pods come and go, and have no name yet.
    pub fn to_controller_of(pod: &Workload) -> InvolvedObject {
        let Some(owner) = pod.meta.controller().cloned() else { return InvolvedObject::to(pod) };
        InvolvedObject { api_version: owner.api_version, kind: owner.kind, name: owner.name, uid: owner.uid }
    }
}

impl AdmissionVerdict {
    /// The strongest thing that it does.
    pub fn action(&self) -> Option<Action> {
        self.actions.iter().map(|act| act.action).max()
    }
}
