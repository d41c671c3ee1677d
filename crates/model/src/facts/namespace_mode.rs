//! Decides a namespace's mode from its label and the installation's default. Every program asks here.

use crate::object::meta::{Labels, MODE_LABEL};

/// This value of the mode's label takes a namespace out, whatever the default is.
pub const IGNORE: &str = "ignore";
/// Kubernetes makes these namespaces for itself, so only a label gives them a mode.
const KUBERNETES_OWN: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr, strum::EnumString,
)]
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

/// This says which mode a namespace has, and why.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ModeSetting<'a> {
    Labelled(NamespaceMode),
    /// The label has this unknown value.
    Misspelt(&'a str),
    Default(NamespaceMode),
    Ignored,
    /// The namespace has no label, and no default applies to it.
    Unset,
}

impl<'a> ModeSetting<'a> {
    pub fn of(namespace: &str, labels: &'a Labels, default: Option<NamespaceMode>) -> ModeSetting<'a> {
        match labels.get(MODE_LABEL) {
            Some(IGNORE) => ModeSetting::Ignored,
            Some(value) => value.parse().map_or(ModeSetting::Misspelt(value), ModeSetting::Labelled),
            None if KUBERNETES_OWN.contains(&namespace) => ModeSetting::Unset,
            None => default.map_or(ModeSetting::Unset, ModeSetting::Default),
        }
    }

    /// Returns `None` if outlive leaves the namespace alone.
    pub fn mode(self) -> Option<NamespaceMode> {
        match self {
            ModeSetting::Labelled(mode) | ModeSetting::Default(mode) => Some(mode),
            ModeSetting::Misspelt(_) => Some(NamespaceMode::Warn),
            ModeSetting::Ignored | ModeSetting::Unset => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::NamespaceMode::{Audit, Enforce, Warn};
    use super::*;

    fn mode(namespace: &str, label: Option<&str>, default: Option<NamespaceMode>) -> Option<NamespaceMode> {
        let labels: Labels = label.map(|value| ("outlive.dev/mode", value)).into_iter().collect();
        ModeSetting::of(namespace, &labels, default).mode()
    }

    #[test]
    fn a_label_overrules_the_default_mode_and_a_misspelt_one_only_warns() {
        let labels = [None, Some("audit"), Some("enforce"), Some("ignore"), Some("ignor"), Some("")];
        let under = |default| labels.map(|label| mode("shop", label, default));
        assert_eq!(under(None), [None, Some(Audit), Some(Enforce), None, Some(Warn), Some(Warn)]);
        assert_eq!(
            under(Some(Enforce)),
            [Some(Enforce), Some(Audit), Some(Enforce), None, Some(Warn), Some(Warn)]
        );
    }

    #[test]
    fn the_default_mode_skips_the_namespaces_of_kubernetes() {
        for namespace in ["kube-system", "kube-public", "kube-node-lease"] {
            assert_eq!(mode(namespace, None, Some(Enforce)), None);
            assert_eq!(mode(namespace, Some("enforce"), Some(Audit)), Some(Enforce));
        }
        assert_eq!(mode("kube-flannel", None, Some(Warn)), Some(Warn));
    }
}
