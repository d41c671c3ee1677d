//! Finishes the evictions that a release's taint has started.

use futures::{StreamExt, stream};
use kube::api::{DeleteParams, Preconditions};
use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::object::node::Node;
use outlive_recover::evictions::{EvictionProgress, NodePod, may_delete_evicted_pods};

const DELETIONS_AT_ONCE: usize = 8;

/// Returns whether the taint still has Pods to evict. A failure for one Pod does not stop the deletion of the others.
pub async fn finish(api: &Api, name: &str) -> Result<bool, ApiError> {
    let node = api.get::<Node>(&ObjectKind::Node.object_path("", name)).await?;
    let Some(node) = node.filter(may_delete_evicted_pods) else { return Ok(false) };
    let mut evicted = Vec::new();
    let mut expects_more = false;
    let sort = |json: &str| {
        let pod: NodePod = serde_json::from_str(json)?;
        match pod.eviction_progress(&node) {
            EvictionProgress::Evicted => evicted.push(pod),
            EvictionProgress::AboutToBeEvicted => expects_more = true,
            EvictionProgress::NothingToDo => {}
        }
        Ok(())
    };
    api.list(&Query::all(ObjectKind::Pod).fields(&format!("spec.nodeName={name}")).in_small_pages(), sort)
        .await?;
    let removals = stream::iter(evicted).map(|pod| remove(api, pod)).buffer_unordered(DELETIONS_AT_ONCE);
    removals.collect::<Vec<_>>().await.into_iter().collect::<Result<(), _>>()?;
    Ok(expects_more)
}

/// The UID keeps both calls from changing a StatefulSet's new Pod with the same name.
async fn remove(api: &Api, pod: NodePod) -> Result<(), ApiError> {
    let path = ObjectKind::Pod.object_path(&pod.metadata.namespace, &pod.metadata.name);
    let this_pod = Preconditions { uid: Some(pod.metadata.uid.clone()), resource_version: None };
    let params = DeleteParams::default().grace_period(0).preconditions(this_pod);
    let mut result = api.delete(&path, &params).await;
    if result.is_ok() {
        result = api.patch_status(&path, &pod.mark_failed()).await;
    }
    match result {
        // The Pod is gone, or a new Pod has its name.
        Err(ApiError::Refused { code: 404 | 409 | 422, .. }) => Ok(()),
        other => other,
    }
}
