//! The labels by which a tool finds what it applied, so as to delete what is no longer in its files.
//!
//! Those files name the Pod and never the Deployment, so a Deployment with such a label would be deleted.

use serde_json::Value;

const APPLY_SET: &str = "applyset.kubernetes.io/part-of";
/// k3s puts it on the objects of its manifests folder.
const OBJECT_SET: &str = "objectset.rio.cattle.io/hash";

pub const LABELS: [&str; 6] = [
    APPLY_SET,
    OBJECT_SET,
    "kluctl.io/discriminator",
    "kubecfg.ksonnet.io/garbage-collect-tag",
    "qbec.io/application",
    "tanka.dev/environment",
];

/// These tools delete a controller's Pods too, so their labels stay off the template as well.
pub const POD_LABELS: [&str; 2] = [APPLY_SET, OBJECT_SET];

/// The ones that a Deployment has from its Pod. A tool that applies the Deployment itself labels no template.
pub fn inherited(deployment: &Value) -> Vec<&'static str> {
    let own = &deployment["metadata"]["labels"];
    let template = &deployment["spec"]["template"]["metadata"]["labels"];
    LABELS.into_iter().filter(|key| own[key].is_string() && own[key] == template[key]).collect()
}

/// Leaves the template alone, so it starts no rollout.
pub fn remove_inherited(deployment: &mut Value) {
    let inherited = inherited(deployment);
    if let Some(labels) = deployment.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
        labels.retain(|key, _| !inherited.contains(&key.as_str()));
    }
}
