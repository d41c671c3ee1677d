//! What a rule found: where, what happens when the node dies, and what to do.

use outlive_model::text::clipped;
use outlive_model::workload::Workload;

use crate::tuning::TolerationChange;

/// The API server cuts longer warnings once there are many.
pub const MAX_MESSAGE: usize = 256;
const SHORTEST_NAME: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Ignore,
    Note,
    Warn,
    Deny,
}

impl Level {
    pub const ALL: [Level; 4] = [Level::Ignore, Level::Note, Level::Warn, Level::Deny];

    pub fn name(self) -> &'static str {
        match self {
            Level::Ignore => "ignore",
            Level::Note => "note",
            Level::Warn => "warn",
            Level::Deny => "deny",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Finding {
    /// A JSON pointer to the field, which need not be present.
    pub pointer: String,
    /// What happens when the node dies.
    pub effect: String,
    /// What to do, in a few words.
    pub remedy: String,
    /// It rests on a fact that is unknown.
    pub uncertain: bool,
    /// Releasing the dead node is all that it takes.
    pub cured_by_release: bool,
    /// The storage system does what a release would.
    pub cured_by_storage: bool,
    /// The toleration edits that fix it.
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

    /// The pointer as people write it, such as `spec.volumes[0]`.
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

    /// One line. The workload's name takes the room that the advice leaves.
    pub fn message(&self, rule: &str, workload: &Workload) -> String {
        // Where the kind is the field at fault, the head has named it.
        let field = if self.pointer == "/kind" { String::new() } else { self.field() };
        let space = if field.is_empty() { "" } else { " " };
        let head = [rule, ": ", workload.kind.name(), "/"].concat();
        let tail = [space, &field, ": ", &self.effect, ". ", &self.remedy].concat();
        let room = MAX_MESSAGE.saturating_sub(head.len() + tail.chars().count());
        let name = clipped(workload.meta.display_name(), room.max(SHORTEST_NAME));
        clipped([&*head, &name, &tail].concat(), MAX_MESSAGE).into_owned()
    }
}
