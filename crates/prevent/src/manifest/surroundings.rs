//! Describes what the folders and files around a manifest say about it.

use std::sync::Arc;

use super::KustomizeTarget;
use super::written_config::GeneratedEntry;

/// Standard input has the default surroundings, which are empty.
#[derive(Debug, Clone, Default)]
pub struct Surroundings {
    pub in_chart_templates: bool,
    /// The file is among the templates of an Ansible role.
    pub in_role_templates: bool,
    pub in_static_pod_folder: bool,
    /// This kustomization names the file as a patch.
    pub patch_of: Option<String>,
    /// A kustomization lists the file as a resource.
    pub is_resource: bool,
    /// Kustomize makes these entries of ConfigMaps from the file.
    pub generated: Vec<GeneratedEntry>,
    /// These kustomizations build the file, directly or through others.
    pub overlays: Vec<Arc<Overlay>>,
}

#[derive(Debug)]
pub struct Overlay {
    pub name: String,
    /// The targets include those of the overlay's components.
    pub targets: Vec<KustomizeTarget>,
    /// The overlay or one of its bases changes names.
    pub renames: bool,
}

impl Surroundings {
    pub(super) fn overlay_targeting(&self, pod: &str) -> Option<&str> {
        let targets_it = |overlay: &&Arc<Overlay>| {
            overlay.targets.iter().any(|target| target.may_match(pod, overlay.renames))
        };
        self.overlays.iter().find(targets_it).map(|overlay| overlay.name.as_str())
    }
}
