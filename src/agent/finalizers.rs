//! Keeps an agent's account, rights and Lease while its watchdog runs. Without them it could not disarm.

use std::time::Duration;

use kube::api::DeleteParams;
use outlive_kube::ApiError;
use outlive_model::api_path::ObjectPath;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::fencer::api::watchdog_lease::WatchdogLeaseApi;

const NAME: &str = "outlive-watchdog";
/// What lets an agent write: each with its API and its collection.
const PARTS: [(&str, &str); 3] = [
    ("/api/v1", "serviceaccounts"),
    ("/apis/rbac.authorization.k8s.io/v1", "roles"),
    ("/apis/rbac.authorization.k8s.io/v1", "rolebindings"),
];
/// The garbage collector watches each kind apart, so it gets this long to see one change before the next.
const COLLECTOR: Duration = Duration::from_millis(500);

/// Sets those that are missing. `false` where a part is gone, or is being deleted.
pub async fn set(lease: WatchdogLeaseApi<'_>) -> Result<bool, ApiError> {
    let parts = read(lease).await?;
    if parts.len() < PARTS.len() || parts.iter().any(|(_, part)| is_terminating(part)) {
        return Ok(false);
    }
    // The Lease gets it first and loses it last, so it tells the next process that some may be left.
    let finalizers = [lease.finalizer()];
    let patch = json!({"metadata": {"finalizers": finalizers, "ownerReferences": as_owners(&parts)}});
    lease.api.patch_entries(&lease.path(), &patch).await?;
    for (path, _) in parts.iter().filter(|(_, part)| !lease.holds(part)) {
        lease.api.patch_entries(path, &json!({"metadata": {"finalizers": finalizers}})).await?;
    }
    Ok(true)
}

/// A part that went with its finalizer would take along the right to remove the next one. So each is first deleted
/// again, in the foreground: it then waits for the Lease, which it owns.
pub async fn remove(lease: WatchdogLeaseApi<'_>) -> Result<(), ApiError> {
    let parts = read(lease).await?;
    let terminating: Vec<_> = parts.iter().filter(|(_, part)| is_terminating(part)).collect();
    if !terminating.is_empty() {
        delete_and_own(lease, &parts).await?;
    }
    for (path, _) in terminating {
        lease.api.delete(path, &DeleteParams::foreground()).await?;
    }
    let patch = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [lease.finalizer()]}});
    for (path, _) in parts.iter().filter(|(_, part)| lease.holds(part)) {
        lease.api.patch_entries(path, &patch).await?;
    }
    patch_the_lease(lease, &patch).await
}

/// The garbage collector takes a waiting owner from each Lease that has another, unless that Lease is being deleted.
/// So the agent of another node may have cost this Lease some owners, and it gets them back once they are safe.
async fn delete_and_own(lease: WatchdogLeaseApi<'_>, parts: &[(ObjectPath, Value)]) -> Result<(), ApiError> {
    lease.api.delete(&lease.path(), &DeleteParams::default()).await?;
    sleep(COLLECTOR).await;
    patch_the_lease(lease, &json!({"metadata": {"ownerReferences": as_owners(parts)}})).await?;
    sleep(COLLECTOR).await;
    Ok(())
}

/// One that is gone needs no change.
async fn patch_the_lease(lease: WatchdogLeaseApi<'_>, patch: &Value) -> Result<(), ApiError> {
    match lease.api.patch_entries(&lease.path(), patch).await {
        Err(error) if !error.has_code(404) => Err(error),
        _ => Ok(()),
    }
}

async fn read(lease: WatchdogLeaseApi<'_>) -> Result<Vec<(ObjectPath, Value)>, ApiError> {
    let mut parts = Vec::new();
    for (api, collection) in PARTS {
        let path = ObjectPath::new(&format!("{api}/namespaces/{}/{collection}", lease.namespace), NAME);
        if let Some(part) = lease.api.get(&path).await? {
            parts.push((path, part));
        }
    }
    Ok(parts)
}

fn as_owners(parts: &[(ObjectPath, Value)]) -> Vec<Value> {
    parts.iter().map(|(_, part)| as_an_owner(part)).collect()
}

fn as_an_owner(part: &Value) -> Value {
    json!({
        "apiVersion": part["apiVersion"], "kind": part["kind"], "name": NAME, "uid": part["metadata"]["uid"],
        "blockOwnerDeletion": true,
    })
}

fn is_terminating(part: &Value) -> bool {
    part["metadata"]["deletionTimestamp"].is_string()
}
