//! The ConfigMaps in which the fencer keeps its state, its replicas' reports and its last good configuration.

use std::collections::BTreeMap;

use outlive_kube::{Api, ApiError};
use outlive_model::ObjectKind;
use outlive_model::object::meta::Meta;
use outlive_recover::fence::config;
use outlive_recover::fence::state::FencerState;
use outlive_recover::fence::status::overview::FencerOverview;
use serde::Deserialize;
use serde_json::{Value, json};

pub const STATE_CONFIG_MAP: &str = "outlive-fence-state";
const STATE_KEY: &str = "state.json";
const REPORTS: &str = "outlive-fence-replicas";
const LAST_GOOD: &str = "outlive-fence-last-good";

pub struct FencerStore<'a> {
    pub api: &'a Api,
    pub namespace: &'a str,
}

/// The state as it was read.
pub struct StoredState {
    /// The ConfigMap's resource version. This is `None` before the first write.
    pub version: Option<String>,
    json: Option<String>,
}

#[derive(Deserialize)]
struct ConfigMapJson {
    metadata: Meta,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

impl StoredState {
    pub fn state(&self) -> Result<FencerState, String> {
        self.json.as_deref().map_or_else(|| Ok(FencerState::default()), FencerState::parse)
    }
}

impl FencerStore<'_> {
    pub async fn state(&self) -> Result<StoredState, ApiError> {
        Ok(match self.get(STATE_CONFIG_MAP).await? {
            Some(mut map) => {
                let json = Some(map.data.remove(STATE_KEY).unwrap_or_default());
                StoredState { version: Some(map.metadata.resource_version), json }
            }
            None => StoredState { version: None, json: None },
        })
    }

    /// Returns the new version, or `None` if someone else has written since `version` was read.
    pub async fn write_state(
        &self,
        version: Option<&str>,
        state: &FencerState,
    ) -> Result<Option<String>, ApiError> {
        let mut map = config_map(STATE_CONFIG_MAP, json!({STATE_KEY: serde_json::to_string(state)?}));
        let written = match version {
            Some(version) => {
                map["metadata"]["resourceVersion"] = version.into();
                self.api
                    .replace(&ObjectKind::ConfigMap.object_path(self.namespace, STATE_CONFIG_MAP), &map)
                    .await
            }
            None => self.api.create(&ObjectKind::ConfigMap.path(self.namespace), &map).await,
        };
        match written {
            Ok(map) => Ok(map["metadata"]["resourceVersion"].as_str().map(String::from)),
            Err(error) if error.has_code(409) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns each replica's report as JSON, or `None` if no fencer has ever run.
    pub async fn reports(&self) -> Result<Option<BTreeMap<String, String>>, ApiError> {
        Ok(self.get(REPORTS).await?.map(|map| map.data))
    }

    /// `None` removes the report.
    pub async fn set_report(&self, replica: &str, json: Option<&str>) -> Result<(), ApiError> {
        self.set(REPORTS, json!({replica: json})).await
    }

    pub async fn last_good_config(&self) -> Result<Option<String>, ApiError> {
        Ok(self.get(LAST_GOOD).await?.and_then(|mut map| map.data.remove(config::KEY)))
    }

    pub async fn set_last_good_config(&self, text: Option<&str>) -> Result<(), ApiError> {
        self.set(LAST_GOOD, json!({config::KEY: text})).await
    }

    /// Returns `None` if no fencer has ever run.
    pub async fn overview(&self) -> Result<Option<FencerOverview>, ApiError> {
        let Some(reports) = self.reports().await? else { return Ok(None) };
        let state = self.state().await?.state();
        Ok(Some(FencerOverview::new(state, reports.values(), self.api.clock().await?)))
    }

    async fn get(&self, name: &str) -> Result<Option<ConfigMapJson>, ApiError> {
        self.api.get(&ObjectKind::ConfigMap.object_path(self.namespace, name)).await
    }

    /// Leaves the other keys as they are.
    async fn set(&self, name: &str, data: Value) -> Result<(), ApiError> {
        let path = ObjectKind::ConfigMap.object_path(self.namespace, name);
        let patch = json!({"data": data});
        match self.api.patch(&path, &patch).await {
            Err(error) if error.has_code(404) => {}
            done => return done,
        }
        match self.api.create(&ObjectKind::ConfigMap.path(self.namespace), &config_map(name, json!({}))).await
        {
            Err(error) if !error.has_code(409) => Err(error),
            _ => self.api.patch(&path, &patch).await,
        }
    }
}

fn config_map(name: &str, data: Value) -> Value {
    let labels = json!({"app.kubernetes.io/name": "outlive", "app.kubernetes.io/component": "fence"});
    json!({"metadata": {"name": name, "labels": labels}, "data": data})
}

/// Any error counts as "no". The state need not be read, because the reports show a pause too.
pub async fn covers_every_node(api: &Api, namespace: &str) -> bool {
    let Ok(Some(reports)) = (FencerStore { api, namespace }).reports().await else { return false };
    let overview = |clock| FencerOverview::new(Ok(FencerState::default()), reports.values(), clock);
    api.clock().await.is_ok_and(|clock| overview(clock).covers_every_node())
}
