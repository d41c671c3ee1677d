//! Removes the prune labels that an earlier version copied to its Deployments. Removing a label when its Pod is next
//! applied would be too late, because that same command prunes.

use outlive_kube::{Api, Query};
use outlive_model::ObjectKind;
use outlive_prevent::rewrite::{prune, stored};
use serde_json::Value;

use super::{LATEST_RETRY, SOONEST_RETRY};

pub async fn remove_with_retries(api: Api) {
    let mut pause = SOONEST_RETRY;
    while let Err(error) = remove_prune_labels(&api).await {
        tracing::warn!(%error, "cannot remove prune labels from rewritten Deployments; retrying");
        tokio::time::sleep(pause).await;
        pause = LATEST_RETRY.min(pause * 2);
    }
}

/// Continues with the other Deployments if one cannot be written, and returns the last error.
async fn remove_prune_labels(api: &Api) -> Result<(), outlive_kube::ApiError> {
    let mut outcome = Ok(());
    for label in prune::LABELS {
        let mut labelled = Vec::<Value>::new();
        let keep = |json: &str| serde_json::from_str(json).map(|deployment| labelled.push(deployment));
        api.list(&Query::all(ObjectKind::Deployment).labels(label), keep).await?;
        for mut deployment in labelled {
            if !stored::is_ours(&deployment) || prune::inherited(&deployment).is_empty() {
                continue;
            }
            prune::remove_inherited(&mut deployment);
            let namespace = deployment["metadata"]["namespace"].as_str().unwrap_or_default();
            let name = deployment["metadata"]["name"].as_str().unwrap_or_default();
            match api.replace(&ObjectKind::Deployment.object_path(namespace, name), &deployment).await {
                Ok(_) => tracing::info!(namespace, name, label, "removed a prune label from the Deployment"),
                Err(error) => outcome = Err(error),
            }
        }
    }
    outcome
}
