//! Longhorn's setting that lets it delete a dead node's Pods.

use crate::object::fields;
use crate::object::meta::Meta;

fields! {
    pub struct Setting {
        pub metadata: Meta,
        pub value: serde_json::Value,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PodDeletion {
    pub of_deployments: bool,
    pub of_stateful_sets: bool,
}

impl PodDeletion {
    pub const SETTING: &str = "node-down-pod-deletion-policy";

    /// `None` for any other setting.
    pub fn of(setting: &Setting) -> Option<PodDeletion> {
        let is = |value: &str| {
            setting.value == value || setting.value == "delete-both-statefulset-and-deployment-pod"
        };
        (setting.metadata.name == Self::SETTING).then(|| PodDeletion {
            of_deployments: is("delete-deployment-pod"),
            of_stateful_sets: is("delete-statefulset-pod"),
        })
    }
}
