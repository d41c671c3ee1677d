//! Lists the labels that tools use to prune, which means to delete the objects that are no longer in their files.
//!
//! Those files name the Pod and never the Deployment, so a tool would delete a Deployment that has such a label.

use serde_json::Value;

const APPLY_SET: &str = "applyset.kubernetes.io/part-of";
/// k3s puts this label on the objects of its manifests folder.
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

/// Returns the prune labels that a Deployment got from its Pod. Those are on the template too. A tool that applies
/// the Deployment itself does not label the template.
pub fn inherited(deployment: &Value) -> Vec<&'static str> {
    let own = &deployment["metadata"]["labels"];
    let template = &deployment["spec"]["template"]["metadata"]["labels"];
    LABELS.into_iter().filter(|key| own[key].is_string() && own[key] == template[key]).collect()
}

/// Removes the inherited labels from the Deployment but not from its template, so that no rollout starts.
pub fn remove_inherited(deployment: &mut Value) {
    let inherited = inherited(deployment);
    if let Some(labels) = deployment.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
        labels.retain(|key, _| !inherited.contains(&key.as_str()));
    }
}
