//! Finds the other objects among the inputs that stop a Pod from becoming a Deployment of its name.

use std::collections::HashMap;

use outlive_model::ObjectKind;
use outlive_model::workload::Workload;

use crate::manifest::{Caution, FileWorkload, Manifests};
use crate::rewrite;

#[derive(Default)]
pub struct TakenNames {
    /// This says for each Deployment, by namespace and name, whether it was made from a Pod.
    deployments: HashMap<(String, String), bool>,
    /// This maps a Pod's name to a file that looks like a patch for it, and that no known kustomization names.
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

    /// Returns whether another Deployment has this name. One that was made from a Pod does not count, because
    /// overlays can hold several variants of the same Pod.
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
