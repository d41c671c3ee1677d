//! Keeps an agent's account, rights and Lease while its watchdog runs. Without them it could not disarm.

use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::watchdog::NodeLease;
use crate::api::Error;
use crate::api::resource::ObjectPath;

const NAME: &str = "outlive-watchdog";
/// What lets an agent write: each with its API and its collection.
const PARTS: [(&str, &str); 3] = [
    ("/api/v1", "serviceaccounts"),
    ("/apis/rbac.authorization.k8s.io/v1", "roles"),
    ("/apis/rbac.authorization.k8s.io/v1", "rolebindings"),
];

/// Sets those that are missing. `false` where a part is gone, or is being deleted.
pub async fn set(lease: NodeLease<'_>) -> Result<bool, Error> {
    let parts = read(lease).await?;
    if parts.len() < PARTS.len() || parts.iter().any(|(_, part)| is_terminating(part)) {
        return Ok(false);
    }
    // The Lease gets it first and loses it last, so it tells the next process that some may be left.
    let owners: Vec<_> = parts.iter().map(|(_, part)| as_an_owner(part)).collect();
    let finalizers = [lease.finalizer()];
    let patch = json!({"metadata": {"finalizers": finalizers, "ownerReferences": owners}});
    lease.api.patch_entries(&lease.path(), &patch).await?;
    for (path, _) in parts.iter().filter(|(_, part)| !lease.holds(part)) {
        lease.api.patch_entries(path, &json!({"metadata": {"finalizers": finalizers}})).await?;
    }
    Ok(true)
}

/// A part that went with its finalizer would take along the right to remove the next one. So each is first deleted
/// again, in the foreground: it then waits for the Lease, which it owns.
pub async fn remove(lease: NodeLease<'_>) -> Result<(), Error> {
    let parts = read(lease).await?;
    let terminating: Vec<_> = parts.iter().filter(|(_, part)| is_terminating(part)).collect();
    if !terminating.is_empty() {
        // The garbage collector would otherwise free a Lease that has another owner.
        lease.api.delete(&lease.path(), &DeleteParams::default()).await?;
    }
    for (path, _) in terminating {
        lease.api.delete(path, &DeleteParams::foreground()).await?;
    }
    let patch = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [lease.finalizer()]}});
    for (path, _) in parts.iter().filter(|(_, part)| lease.holds(part)) {
        lease.api.patch_entries(path, &patch).await?;
    }
    match lease.api.patch_entries(&lease.path(), &patch).await {
        Err(error) if !error.has_code(404) => Err(error),
        _ => Ok(()),
    }
}

async fn read(lease: NodeLease<'_>) -> Result<Vec<(ObjectPath, Value)>, Error> {
    let mut parts = Vec::new();
    for (api, collection) in PARTS {
        let path = ObjectPath::new(&format!("{api}/namespaces/{}/{collection}", lease.namespace), NAME);
        if let Some(part) = lease.api.get(&path).await? {
            parts.push((path, part));
        }
    }
    Ok(parts)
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
