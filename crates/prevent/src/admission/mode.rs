//! Holds the mode and the policy of a namespace that outlive checks.

pub use outlive_model::facts::NamespaceMode;
use outlive_model::facts::{IGNORE, ModeSetting};
use outlive_model::object::meta::{Labels, MODE_LABEL, Meta, POLICY_LABEL};
use outlive_model::text::{did_you_mean, quoted};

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

    /// Returns `None` if outlive leaves the namespace alone.
    pub fn of_namespace(namespace: &Meta, default: Option<NamespaceMode>) -> Option<OptIn> {
        OptIn::with_setting(ModeSetting::of(&namespace.name, &namespace.labels, default), &namespace.labels)
    }

    pub fn with_setting(setting: ModeSetting, labels: &Labels) -> Option<OptIn> {
        Some(OptIn {
            mode: setting.mode()?,
            misspelt: if let ModeSetting::Misspelt(value) = setting { Some(value.into()) } else { None },
            policy: labels.get(POLICY_LABEL).map(Box::from),
        })
    }

    pub fn complaint(&self) -> Option<String> {
        let value = self.misspelt.as_deref()?;
        let hint =
            did_you_mean(value, NamespaceMode::ALL.map(NamespaceMode::name).into_iter().chain([IGNORE]));
        Some(format!("unknown mode {} in {MODE_LABEL}, so \"warn\" applies{hint}", quoted(value)))
    }
}
