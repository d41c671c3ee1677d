//! Reads a namespace's mode and policy from its labels.

use outlive_model::object::meta::{Labels, MODE_LABEL, POLICY_LABEL};
use outlive_model::text::{did_you_mean, quoted};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum NamespaceMode {
    Audit,
    Warn,
    Enforce,
}

impl NamespaceMode {
    pub const ALL: [NamespaceMode; 3] = [NamespaceMode::Audit, NamespaceMode::Warn, NamespaceMode::Enforce];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct OptIn {
    pub mode: NamespaceMode,
    /// This holds the label's value if that is not a known mode.
    misspelt: Option<Box<str>>,
    pub policy: Option<Box<str>>,
}

impl OptIn {
    /// A namespace whose labels cannot be read gets this, so that nothing is changed or denied on a guess.
    pub const UNKNOWN: OptIn = OptIn { mode: NamespaceMode::Audit, misspelt: None, policy: None };

    pub fn of(labels: &Labels) -> Option<OptIn> {
        let value = labels.get(MODE_LABEL)?;
        let policy = labels.get(POLICY_LABEL).map(Box::from);
        Some(match NamespaceMode::ALL.into_iter().find(|mode| mode.name() == value) {
            Some(mode) => OptIn { mode, misspelt: None, policy },
            None => OptIn { mode: NamespaceMode::Warn, misspelt: Some(value.into()), policy },
        })
    }

    pub fn complaint(&self) -> Option<String> {
        let value = self.misspelt.as_deref()?;
        let hint = did_you_mean(value, NamespaceMode::ALL.map(NamespaceMode::name));
        Some(format!("unknown mode {} in {MODE_LABEL}, so \"warn\" applies{hint}", quoted(value)))
    }
}
