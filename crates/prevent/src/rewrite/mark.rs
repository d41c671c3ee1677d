//! Defines the mark with which the webhook hands a Pod to the rewriter.
//!
//! A scheduling gate keeps the Pod from starting. A label lets the rewriter watch only marked Pods. The label's
//! value names the permission that the admission policy in `manifests/rewrite.yaml` requires of the Pod's creator.

use json_patch::{AddOperation, PatchOperation};
use jsonptr::PointerBuf;
use serde_json::{Value, json};

use super::RewriteOptions;
use crate::tuning::Tuning;

/// The gate, the label and the annotation that holds the options all have this name.
pub const NAME: &str = "outlive.dev/rewrite";
pub const REQUESTED_BY: &str = "outlive.dev/requested-by";

#[derive(Debug, Clone, PartialEq)]
pub struct RewriteMark {
    pub permission: RewritePermission,
    pub requested_by: String,
    pub options: RewriteOptions,
}

/// The label's value says what the Pod may do to the Deployment of its name.
#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum RewritePermission {
    Create,
    /// The Deployment matches, and the Pod's creator may not change it. The admission policy therefore
    /// refuses an edit of the waiting Pod, which could not be carried out.
    Keep,
    Update,
}

impl RewritePermission {
    fn of(label: &str) -> RewritePermission {
        match label {
            "update" => RewritePermission::Update,
            "keep" => RewritePermission::Keep,
            _ => RewritePermission::Create,
        }
    }

    fn label(self) -> &'static str {
        self.into()
    }
}

impl RewriteMark {
    pub fn of(pod: &Value) -> Option<RewriteMark> {
        if !is_gated(pod) {
            return None;
        }
        let meta = &pod["metadata"];
        let label = meta["labels"][NAME].as_str()?;
        let options = meta["annotations"][NAME].as_str().and_then(|json| serde_json::from_str(json).ok());
        Some(RewriteMark {
            permission: RewritePermission::of(label),
            requested_by: meta["annotations"][REQUESTED_BY].as_str().unwrap_or_default().into(),
            options: options.unwrap_or_else(|| cautious_options(pod)),
        })
    }

    /// Returns the patch that marks this Pod. The patch replaces any mark that the client wrote.
    pub fn patch(&self, pod: &Value) -> Vec<PatchOperation> {
        let mut patch = Vec::new();
        let mut add = |path: &[&str], value| {
            patch.push(PatchOperation::Add(AddOperation {
                path: PointerBuf::from_tokens(path.iter().copied()),
                value,
            }));
        };
        for map in ["labels", "annotations"].into_iter().filter(|map| !pod["metadata"][map].is_object()) {
            add(&["metadata", map], json!({}));
        }
        add(&["metadata", "labels", NAME], self.permission.label().into());
        add(&["metadata", "annotations", NAME], json!(self.options).to_string().into());
        add(&["metadata", "annotations", REQUESTED_BY], self.requested_by.as_str().into());
        if !pod["spec"]["schedulingGates"].is_array() {
            add(&["spec", "schedulingGates"], json!([]));
        }
        if !is_gated(pod) {
            add(&["spec", "schedulingGates", "-"], json!({"name": NAME}));
        }
        patch
    }
}

/// Returns the options for a mark that was written by hand, and has none.
fn cautious_options(pod: &Value) -> RewriteOptions {
    let mut volumes = pod["spec"]["volumes"].as_array().into_iter().flatten();
    RewriteOptions {
        single_node_volume: volumes.any(|volume| volume["persistentVolumeClaim"].is_object()),
        cluster_default: Some(Tuning::default().cluster_default),
    }
}

fn is_gated(pod: &Value) -> bool {
    pod["spec"]["schedulingGates"]
        .as_array()
        .is_some_and(|gates| gates.iter().any(|gate| gate["name"] == NAME))
}
