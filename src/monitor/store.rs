//! Reads and writes the ConfigMap that holds the monitor's record.

use outlive_kube::{Api, ApiError};
use outlive_model::ObjectKind;
use serde_json::{Value, json};

use super::decide::record::StoredRecord;

pub const NAME: &str = "outlive-outages";

/// The ConfigMap as it was read. This holds `None` if it does not exist.
pub struct RecordConfigMap(Option<Value>);

pub(super) enum RecordWrite {
    Written,
    /// The changes are not written. Another replica wrote first, or the ConfigMap had to be created.
    ReadAgain,
}

impl RecordConfigMap {
    pub async fn read(api: &Api, namespace: &str) -> Result<RecordConfigMap, ApiError> {
        api.get(&ObjectKind::ConfigMap.object_path(namespace, NAME)).await.map(RecordConfigMap)
    }

    pub fn contents(&self) -> StoredRecord {
        self.0.as_ref().map(|map| StoredRecord::read(&map["data"])).unwrap_or_default()
    }

    /// Sets these keys, and leaves the other keys as they are.
    pub(super) async fn write(
        self,
        api: &Api,
        namespace: &str,
        changes: Vec<(String, String)>,
    ) -> Result<RecordWrite, ApiError> {
        let result = match self.0 {
            Some(mut map) => {
                for (key, text) in changes {
                    map["data"][key] = text.into();
                }
                let path = ObjectKind::ConfigMap.object_path(namespace, NAME);
                api.replace(&path, &map).await.map(|_| RecordWrite::Written)
            }
            None => create_empty(api, namespace).await.map(|()| RecordWrite::ReadAgain),
        };
        match result {
            Err(error) if error.has_code(409) => Ok(RecordWrite::ReadAgain),
            other => other,
        }
    }
}

/// The chart's Role allows only this one name, and RBAC can check the name of a server-side apply but not of a
/// `create`. A user's own Role may allow `create` and no apply, so that is the second attempt.
async fn create_empty(api: &Api, namespace: &str) -> Result<(), ApiError> {
    let labels = json!({"app.kubernetes.io/name": "outlive", "app.kubernetes.io/component": "monitor"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME, "labels": labels}});
    match api.apply(&ObjectKind::ConfigMap.object_path(namespace, NAME), &map).await {
        Err(error) if error.has_code(403) => {
            api.create(&ObjectKind::ConfigMap.path(namespace), &map).await.map(drop)
        }
        other => other,
    }
}
