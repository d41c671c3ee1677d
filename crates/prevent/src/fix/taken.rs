//! What other objects among the inputs have to say about a Pod's name.

use std::collections::HashMap;

use outlive_model::ObjectKind;
use outlive_model::workload::Workload;

use crate::manifest::{Caution, FileWorkload, Manifests};
use crate::rewrite;

/// The names to which other objects among the inputs have a claim.
#[derive(Default)]
pub struct TakenNames {
    /// By namespace and name, whether each Deployment came from a Pod.
    deployments: HashMap<(String, String), bool>,
    /// By a Pod's name, a file that looks like a patch for it and belongs to no known kustomization.
    patched_pods: HashMap<String, String>,
}

impl TakenNames {
    pub fn of(manifests: &Manifests) -> TakenNames {
        let mut taken = TakenNames::default();
        for file in &manifests.files {
            for FileWorkload { workload, caution, .. } in &file.workloads {
                let meta = &workload.meta;
                if workload.kind == ObjectKind::Deployment {
                    let converted = workload.template.metadata.labels.has(rewrite::SELECTOR_LABEL);
                    taken.deployments.insert((meta.namespace.clone(), meta.name.clone()), converted);
                } else if workload.kind == ObjectKind::Pod && matches!(caution, Some(Caution::Partial(_))) {
                    taken.patched_pods.insert(meta.name.clone(), file.source.name.clone());
                }
            }
        }
        taken
    }

    /// Variants of one Pod, as in overlays, become variants of one Deployment.
    pub fn blocks(&self, deployment: &Workload) -> bool {
        let key = (deployment.meta.namespace.clone(), deployment.meta.name.clone());
        self.deployments.get(&key) == Some(&false)
    }

    pub fn patch_for(&self, workload: &Workload) -> Option<Caution> {
        if workload.kind != ObjectKind::Pod {
            return None;
        }
        self.patched_pods.get(&workload.meta.name).cloned().map(Caution::TargetOf)
    }
}
