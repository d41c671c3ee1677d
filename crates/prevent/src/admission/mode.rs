//! A namespace's opt-in: its mode and its policy.

use outlive_model::object::meta::{Labels, MODE_LABEL, POLICY_LABEL};
use outlive_model::text::{did_you_mean, quoted};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Audit,
    Warn,
    Enforce,
}

impl Mode {
    pub const ALL: [Mode; 3] = [Mode::Audit, Mode::Warn, Mode::Enforce];

    pub fn name(self) -> &'static str {
        match self {
            Mode::Audit => "audit",
            Mode::Warn => "warn",
            Mode::Enforce => "enforce",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct OptIn {
    pub mode: Mode,
    /// The label's value, where it names no mode.
    misspelt: Option<Box<str>>,
    pub policy: Option<Box<str>>,
}

impl OptIn {
    /// For a namespace whose labels cannot be read: nothing is changed or denied on a guess.
    pub const UNKNOWN: OptIn = OptIn { mode: Mode::Audit, misspelt: None, policy: None };

    pub fn of(labels: &Labels) -> Option<OptIn> {
        let value = labels.get(MODE_LABEL)?;
        let policy = labels.get(POLICY_LABEL).map(Box::from);
        Some(match Mode::ALL.into_iter().find(|mode| mode.name() == value) {
            Some(mode) => OptIn { mode, misspelt: None, policy },
            None => OptIn { mode: Mode::Warn, misspelt: Some(value.into()), policy },
        })
    }

    pub fn complaint(&self) -> Option<String> {
        let value = self.misspelt.as_deref()?;
        let hint = did_you_mean(value, Mode::ALL.map(Mode::name));
        Some(format!("unknown mode {} in {MODE_LABEL}, so \"warn\" applies{hint}", quoted(value)))
    }
}
