//! Finds the policy in a ConfigMap of the cluster. The webhook, the monitor and the commands all read it here.

use super::KEY;
use crate::admission::ConfigMap;

/// The policy's text has not been checked yet.
#[derive(Debug, Clone, PartialEq)]
pub struct StoredPolicy {
    pub name: String,
    pub text: String,
}

impl StoredPolicy {
    /// Returns `None` for a ConfigMap that holds no policy.
    pub fn from_config_map(json: &str) -> serde_json::Result<Option<StoredPolicy>> {
        let map: ConfigMap = serde_json::from_str(json)?;
        let Some(text) = map.data.get(KEY) else { return Ok(None) };
        Ok(Some(StoredPolicy { name: map.metadata.name, text: text.into() }))
    }
}
