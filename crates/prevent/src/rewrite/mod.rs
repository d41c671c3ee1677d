//! Turns a bare Pod into a Deployment, or says why not. It works on raw JSON, so unknown fields survive.

mod convert;
mod label_keys;
mod lists;
pub mod mark;
pub mod prune;
pub mod second_copy;
pub mod stored;
#[cfg(test)]
mod tests;

pub use convert::{RewriteOptions, SELECTOR_LABEL, convert, needs_recreate};
use serde_json::Value;

/// A ReplicaSet's name is 11 characters longer than its Deployment's, and older controllers do not shorten it.
const LONGEST_SAFE_NAME: usize = 242;
const DIGEST_BYTES: usize = 8;

/// Each message gives the reason, and says what to do.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RewriteRefusal {
    #[error("spec.nodeName would bind each replacement to the same node. Remove it, or use a nodeSelector")]
    NodeName,
    #[error("a Deployment cannot have spec.activeDeadlineSeconds. Remove it, or use a Job")]
    Deadline,
    #[error("it runs once, and a Deployment would run it for ever. Use a Job")]
    RunsOnce,
    #[error("it has a controller, which would create it again. Change the controller")]
    Controlled,
    #[error("{0} manages it and would create it again for ever. Make it a Deployment in its source")]
    Managed(&'static str),
    #[error(
        "a Deployment of that name exists, and outlive did not make it. Rename the Pod, or edit that Deployment"
    )]
    NameTaken,
    #[error(
        "its Deployment exists, and this Pod was not admitted to change it. Delete the Pod and apply it again"
    )]
    NotAdmitted,
    #[error("the Deployment of its name could not be looked up. Try again")]
    LookupFailed,
    #[error("a step of its admission failed, or its Deployment changed meanwhile. Try again")]
    NotMarked,
    #[error(
        "it is a copy made by kubectl debug, and a Deployment would keep it for ever. Exempt it in the policy"
    )]
    DebugCopy,
    #[error(
        "before Kubernetes 1.34, a Deployment with a name over 242 characters may get no Pod. Shorten the name"
    )]
    NameTooLong,
    #[error("the rewriter add-on is not installed. Apply manifests/rewrite.yaml, or write a Deployment")]
    NoRewriter,
    #[error("it is not a Pod that can be read. Check it with kubectl apply --dry-run=server")]
    Unreadable,
}

pub fn name_needs_cutting(name: &str) -> bool {
    name.len() > LONGEST_SAFE_NAME
}

/// Refuses a Pod that Flux, Argo CD or Helm would create again. `fix` edits the tool's source, so it skips this
/// check.
pub fn check_unmanaged(pod: &Value) -> Result<(), RewriteRefusal> {
    let meta = &pod["metadata"];
    let has = |map: &str, key: &str| meta[map].get(key).is_some();
    let mut managers = meta["managedFields"].as_array().into_iter().flatten();
    if has("labels", "kustomize.toolkit.fluxcd.io/name") || has("labels", "helm.toolkit.fluxcd.io/name") {
        Err(RewriteRefusal::Managed("Flux"))
    } else if has("annotations", "argocd.argoproj.io/tracking-id")
        || has("labels", "argocd.argoproj.io/instance")
        || managers.any(|entry| entry["manager"] == "argocd-controller")
    {
        Err(RewriteRefusal::Managed("Argo CD"))
    } else if has("annotations", "meta.helm.sh/release-name")
        || meta["labels"]["app.kubernetes.io/managed-by"] == "Helm"
    {
        Err(RewriteRefusal::Managed("Helm"))
    } else {
        Ok(())
    }
}

fn digest(text: &str) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(text).iter().take(DIGEST_BYTES).map(|byte| format!("{byte:02x}")).collect()
}
