//! Keeps the agent's ServiceAccount, Role, RoleBinding and Lease from being deleted while its watchdog runs.
//!
//! Without these objects the agent could not disarm, so an uninstall would reset the node.

use std::time::Duration;

use kube::api::DeleteParams;
use outlive_kube::ApiError;
use outlive_model::api_path::ObjectPath;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::fencer::api::watchdog_lease::WatchdogLeaseApi;

/// The ServiceAccount, the Role and the RoleBinding all have this name.
const NAME: &str = "outlive-watchdog";
/// Each entry is the API's path and the resource.
const ACCESS_RESOURCES: [(&str, &str); 3] = [
    ("/api/v1", "serviceaccounts"),
    ("/apis/rbac.authorization.k8s.io/v1", "roles"),
    ("/apis/rbac.authorization.k8s.io/v1", "rolebindings"),
];
/// The garbage collector watches each kind separately, so it gets this long to see one change before the next.
const GARBAGE_COLLECTOR_DELAY: Duration = Duration::from_millis(500);

pub enum Protection {
    /// Every object has the finalizer.
    Set,
    /// An object is gone, or is being deleted. No finalizer was added.
    TooLate,
}

/// This is the ServiceAccount, the Role or the RoleBinding that lets the agent write.
struct AccessObject {
    path: ObjectPath,
    json: Value,
}

impl AccessObject {
    fn is_terminating(&self) -> bool {
        self.json["metadata"]["deletionTimestamp"].is_string()
    }

    fn owner_reference(&self) -> Value {
        json!({
            "apiVersion": self.json["apiVersion"], "kind": self.json["kind"], "name": NAME,
            "uid": self.json["metadata"]["uid"], "blockOwnerDeletion": true,
        })
    }
}

/// Adds the agent's finalizer to each object that lacks it.
pub async fn set(lease: WatchdogLeaseApi<'_>) -> Result<Protection, ApiError> {
    let objects = read_access_objects(lease).await?;
    if objects.len() < ACCESS_RESOURCES.len() || objects.iter().any(AccessObject::is_terminating) {
        return Ok(Protection::TooLate);
    }
    // The Lease gets the finalizer first and loses it last. So the Lease tells the next process that some may be left.
    let finalizers = [lease.finalizer()];
    let patch =
        json!({"metadata": {"finalizers": finalizers, "ownerReferences": owner_references(&objects)}});
    lease.api.patch_entries(&lease.path(), &patch).await?;
    for object in objects.iter().filter(|object| !lease.holds(&object.json)) {
        lease.api.patch_entries(&object.path, &json!({"metadata": {"finalizers": finalizers}})).await?;
    }
    Ok(Protection::Set)
}

/// Removes the agent's finalizer from each object.
///
/// A terminating object would vanish with its finalizer, and the agent would lose the permission to remove the next
/// one. So the agent first deletes each such object again, in the foreground. The object then waits for the Lease,
/// which it owns.
pub async fn remove(lease: WatchdogLeaseApi<'_>) -> Result<(), ApiError> {
    let objects = read_access_objects(lease).await?;
    if objects.iter().any(AccessObject::is_terminating) {
        delete_lease_and_restore_its_owners(lease, &objects).await?;
    }
    for object in objects.iter().filter(|object| object.is_terminating()) {
        lease.api.delete(&object.path, &DeleteParams::foreground()).await?;
    }
    let patch = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [lease.finalizer()]}});
    for object in objects.iter().filter(|object| lease.holds(&object.json)) {
        lease.api.patch_entries(&object.path, &patch).await?;
    }
    patch_lease_if_it_exists(lease, &patch).await
}

/// The garbage collector removes a waiting owner from each Lease that has another owner, unless that Lease is being
/// deleted. So this Lease may have lost owners when another node's agent deleted them. It can keep them only after
/// its own deletion has begun.
async fn delete_lease_and_restore_its_owners(
    lease: WatchdogLeaseApi<'_>,
    owners: &[AccessObject],
) -> Result<(), ApiError> {
    lease.api.delete(&lease.path(), &DeleteParams::default()).await?;
    sleep(GARBAGE_COLLECTOR_DELAY).await;
    patch_lease_if_it_exists(lease, &json!({"metadata": {"ownerReferences": owner_references(owners)}}))
        .await?;
    sleep(GARBAGE_COLLECTOR_DELAY).await;
    Ok(())
}

async fn patch_lease_if_it_exists(lease: WatchdogLeaseApi<'_>, patch: &Value) -> Result<(), ApiError> {
    match lease.api.patch_entries(&lease.path(), patch).await {
        Err(error) if !error.has_code(404) => Err(error),
        _ => Ok(()),
    }
}

/// The result leaves out each object that does not exist.
async fn read_access_objects(lease: WatchdogLeaseApi<'_>) -> Result<Vec<AccessObject>, ApiError> {
    let mut objects = Vec::new();
    for (api, resource) in ACCESS_RESOURCES {
        let path = ObjectPath::new(&format!("{api}/namespaces/{}/{resource}", lease.namespace), NAME);
        if let Some(json) = lease.api.get(&path).await? {
            objects.push(AccessObject { path, json });
        }
    }
    Ok(objects)
}

fn owner_references(owners: &[AccessObject]) -> Vec<Value> {
    owners.iter().map(AccessObject::owner_reference).collect()
}
