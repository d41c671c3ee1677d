//! Reads from a Node whether it is released, by whom, and whether it has come back since.

use super::node::{FENCER, Node, OUT_OF_SERVICE, RELEASED_AT, RELEASED_BOOT, RELEASED_BY};

impl Node {
    /// Kubernetes' controllers look only at the taint's key, whatever its effect is.
    pub fn is_released(&self) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE)
    }

    /// Returns whether the node's only out-of-service taint is the one that the fencer set. The annotations alone do
    /// not prove that, because they stay when a person removes that taint and sets another.
    pub fn is_released_by_the_fencer(&self) -> bool {
        let annotations = &self.metadata.annotations;
        let released_at = annotations.get(RELEASED_AT).and_then(|time| time.parse().ok());
        let taints: Vec<_> = self.spec.taints.iter().filter(|taint| taint.key == OUT_OF_SERVICE).collect();
        annotations.get(RELEASED_BY) == Some(FENCER)
            && released_at.is_some()
            && matches!(taints[..], [taint] if taint.time_added == released_at)
    }

    /// Returns the warning for a node that is Ready again, but still has the out-of-service taint.
    pub fn leftover_release_warning(&self) -> Option<String> {
        if !self.is_ready() || !self.is_released() {
            return None;
        }
        let name = self.name();
        let danger = self.never_off_warning().map(|danger| format!("{danger}. ")).unwrap_or_default();
        if danger.is_empty() && self.is_released_by_the_fencer() {
            return Some(format!(
                "node {name} is Ready again, and the fencer has not removed its taint yet; see: outlive fence status"
            ));
        }
        Some(format!(
            "{danger}node {name} is Ready again but still out of service, so nothing runs there; run: outlive release {name} --undo"
        ))
    }

    /// Returns the warning for a node that is Ready again, and has not rebooted since its release.
    pub fn never_off_warning(&self) -> Option<String> {
        let released_in = self.metadata.annotations.get(RELEASED_BOOT).filter(|boot| !boot.is_empty())?;
        if !self.is_ready() || released_in != self.status.node_info.boot_id {
            return None;
        }
        Some(format!(
            "{} was never off, so two Pods may have written to its volumes: check that data",
            self.name()
        ))
    }
}
