//! Describes what `enforce` would do with a request. The namespace's real mode is applied later, in `reply.rs`.

use json_patch::PatchOperation;
use outlive_model::workload::Workload;

use crate::finding::Level;
use crate::rules::Rule;

#[derive(Debug, Default, PartialEq)]
pub struct AdmissionVerdict {
    pub actions: Vec<RuleAction>,
    pub patch: Vec<PatchOperation>,
    /// Notices warn about outlive's configuration, and not about the workload.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Warn,
    Tune,
    Rewrite,
    Deny,
}

impl Action {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// An Event names this object as its `involvedObject`.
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

    /// Names the Pod's controller, because a controller's new Pod has no name yet and is soon replaced.
    pub fn to_controller_of(pod: &Workload) -> InvolvedObject {
        let Some(owner) = pod.meta.controller().cloned() else { return InvolvedObject::to(pod) };
        InvolvedObject { api_version: owner.api_version, kind: owner.kind, name: owner.name, uid: owner.uid }
    }
}

impl AdmissionVerdict {
    /// Returns the verdict's strongest action.
    pub fn action(&self) -> Option<Action> {
        self.actions.iter().map(|rule_action| rule_action.action).max()
    }
}
