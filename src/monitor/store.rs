//! The ConfigMap in which the monitor keeps the last outages, and the messages that wait for a hook.

use outlive_kube::{Api, ApiError};
use outlive_model::ObjectKind;
use serde_json::{Value, json};

use super::decide::record::StoredRecord;

const NAME: &str = "outlive-outages";

/// As it was read. `None` where there is no ConfigMap.
pub struct RecordConfigMap(Option<Value>);

impl RecordConfigMap {
    pub async fn read(api: &Api, home: &str) -> Result<RecordConfigMap, ApiError> {
        api.get(&ObjectKind::ConfigMap.object_path(home, NAME)).await.map(RecordConfigMap)
    }

    pub fn contents(&self) -> StoredRecord {
        self.0.as_ref().map(|map| StoredRecord::read(&map["data"])).unwrap_or_default()
    }

    /// Sets these keys, and leaves the others. False where it must be read again first: another replica has
    /// written since, or the ConfigMap had to be made.
    pub async fn write(
        self,
        api: &Api,
        home: &str,
        changes: Vec<(String, String)>,
    ) -> Result<bool, ApiError> {
        let written = match self.0 {
            Some(mut map) => {
                for (key, text) in changes {
                    map["data"][key] = text.into();
                }
                api.replace(&ObjectKind::ConfigMap.object_path(home, NAME), &map).await.map(|_| true)
            }
            None => make_empty(api, home).await.map(|()| false),
        };
        match written {
            Err(error) if error.has_code(409) => Ok(false),
            other => other,
        }
    }
}

/// The chart's role allows this one name alone, which only an apply can use. A user's own role may allow a
/// creation and no apply.
async fn make_empty(api: &Api, home: &str) -> Result<(), ApiError> {
    let labels = json!({"app.kubernetes.io/name": "outlive", "app.kubernetes.io/component": "monitor"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME, "labels": labels}});
    match api.apply(&ObjectKind::ConfigMap.object_path(home, NAME), &map).await {
        Err(error) if error.has_code(403) => {
            api.create(&ObjectKind::ConfigMap.path(home), &map).await.map(drop)
        }
        other => other,
    }
}
