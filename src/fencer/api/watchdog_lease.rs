//! Reads and writes one node's watchdog Lease. Each change names the version that it is for.

use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::api_path::ObjectPath;
use outlive_model::object::node::Lease;
use outlive_recover::fence::decide::step::LeaseEdit;
use outlive_recover::watchdog::lease::{
    AgentStatus, DESIRED_STATE_ANNOTATION, REVOKED_ANNOTATION, STATUS_ANNOTATION, WatchdogLease, annotation,
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct WatchdogLeaseApi<'a> {
    pub api: &'a Api,
    /// The namespace of the agents.
    pub namespace: &'a str,
    pub node: &'a str,
}

/// The Lease as the API server returned it.
pub struct StoredLease {
    pub lease: Lease,
    /// Whether the Lease has the agent's finalizer.
    pub has_finalizer: bool,
}

impl WatchdogLeaseApi<'_> {
    pub async fn read(self) -> Result<Option<StoredLease>, ApiError> {
        self.api.get(&self.path()).await?.map(|json| self.stored(&json)).transpose()
    }

    /// Returns `None` if the Lease is not at the version that the status follows.
    pub async fn write(self, status: &AgentStatus) -> Result<Option<StoredLease>, ApiError> {
        let annotations = json!({STATUS_ANNOTATION: annotation(status)});
        if !status.written_on_version.is_empty() {
            return self.annotate(&status.written_on_version, annotations).await;
        }
        let lease = json!({
            "metadata": {"name": self.node, "annotations": annotations},
            "spec": {"holderIdentity": self.node},
        });
        match self.api.create(&ObjectKind::Lease.path(self.namespace), &lease).await {
            Err(error) if error.has_code(409) => Ok(None),
            created => self.stored(&created?).map(Some),
        }
    }

    /// Returns the Lease as it then is, whether or not the edit came in time.
    pub async fn edit(self, edit: &LeaseEdit) -> Result<Option<Lease>, ApiError> {
        let edited = match edit {
            LeaseEdit::SetDesiredState { version, desired } => {
                self.annotate(version, json!({DESIRED_STATE_ANNOTATION: desired.as_ref().map(annotation)}))
                    .await?
            }
            LeaseEdit::Revoke { version, boot } => {
                self.annotate(version, json!({REVOKED_ANNOTATION: boot})).await?
            }
        };
        let stored = if edited.is_some() { edited } else { self.read().await? };
        Ok(stored.map(|stored| stored.lease))
    }

    pub fn path(self) -> ObjectPath {
        ObjectKind::Lease.object_path(self.namespace, self.node)
    }

    pub fn finalizer(self) -> String {
        format!("{}.watchdog.outlive.dev/armed", self.node)
    }

    pub fn holds(self, object: &Value) -> bool {
        object["metadata"]["finalizers"].as_array().is_some_and(|all| all.contains(&self.finalizer().into()))
    }

    async fn annotate(self, version: &str, annotations: Value) -> Result<Option<StoredLease>, ApiError> {
        let patch = json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
        match self.api.patch_entries(&self.path(), &patch).await {
            Err(ApiError::Refused { code: 404 | 409, .. }) => Ok(None),
            patched => self.stored(&patched?).map(Some),
        }
    }

    fn stored(self, json: &Value) -> Result<StoredLease, ApiError> {
        Ok(StoredLease { lease: Lease::deserialize(json)?, has_finalizer: self.holds(json) })
    }
}

/// The nodes whose watchdog runs, or has been told to. `namespace` is the agents' namespace.
pub async fn armed_nodes(api: &Api, namespace: &str) -> Result<Vec<String>, ApiError> {
    let mut leases: Vec<Lease> = Vec::new();
    let query = Query::within(ObjectKind::Lease, namespace);
    api.list(&query, |json| serde_json::from_str(json).map(|lease| leases.push(lease))).await?;
    leases.retain(|lease| WatchdogLease::of(lease).is_armed());
    Ok(leases.into_iter().map(|lease| lease.metadata.name).collect())
}
