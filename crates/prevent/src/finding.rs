//! Describes what a rule found: the field, what happens when the node dies, and what to do.

use outlive_model::text::clipped;
use outlive_model::workload::Workload;

use crate::tuning::TolerationChange;

/// The API server truncates longer warnings when a response has many of them.
pub const MAX_MESSAGE: usize = 256;
const SHORTEST_NAME: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Ignore,
    Note,
    Warn,
    Deny,
}

impl Level {
    pub const ALL: [Level; 4] = [Level::Ignore, Level::Note, Level::Warn, Level::Deny];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Finding {
    /// This JSON pointer names the field, which the object need not have.
    pub pointer: String,
    /// The effect says what happens when the node dies.
    pub effect: String,
    /// The remedy says what to do, in a few words.
    pub remedy: String,
    /// The finding depends on a fact that outlive does not know.
    pub uncertain: bool,
    /// Releasing the dead node is enough to bring the workload back.
    pub cured_by_release: bool,
    /// The storage system frees the Pod, as a release would.
    pub cured_by_storage: bool,
    /// The workload suffers more than being down with its node, so `outlive.dev/on-node-loss: accept` does not cover it.
    pub goes_beyond_downtime: bool,
    /// These changes to the tolerations fix the finding.
    pub fix: Vec<TolerationChange>,
}

impl Finding {
    pub fn new(pointer: impl Into<String>, effect: impl Into<String>, remedy: impl Into<String>) -> Finding {
        Finding {
            pointer: pointer.into(),
            effect: effect.into(),
            remedy: remedy.into(),
            ..Finding::default()
        }
    }

    /// Returns the pointer as people write it, such as `spec.volumes[0]`.
    pub fn field(&self) -> String {
        let mut field = String::with_capacity(self.pointer.len() + 2);
        for token in self.pointer.split('/').skip(1) {
            match token.parse::<usize>() {
                Ok(_) => field.extend(["[", token, "]"]),
                Err(_) => field.extend([if field.is_empty() { "" } else { "." }, token]),
            }
        }
        field
    }

    /// Returns the finding as one line. A long workload name is shortened, so that the advice stays whole.
    pub fn message(&self, rule: &str, workload: &Workload) -> String {
        // The message names the kind already, so it does not repeat `kind` as the field.
        let field = if self.pointer == "/kind" { String::new() } else { self.field() };
        let space = if field.is_empty() { "" } else { " " };
        let head = [rule, ": ", workload.kind.name(), "/"].concat();
        let tail = [space, &field, ": ", &self.effect, ". ", &self.remedy].concat();
        let room = MAX_MESSAGE.saturating_sub(head.len() + tail.chars().count());
        let name = clipped(workload.meta.display_name(), room.max(SHORTEST_NAME));
        clipped([&*head, &name, &tail].concat(), MAX_MESSAGE).into_owned()
    }
}
