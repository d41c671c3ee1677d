//! The ConfigMap in which the monitor keeps the last outages.

use serde_json::{Value, json};

use super::{Api, Error};
use crate::model::ObjectKind;
use crate::oversee::history::History;

const NAME: &str = "outlive-outages";
const KEY: &str = "outages.json";

/// As it was read. `None` where there is no ConfigMap yet.
pub struct Stored(Option<Value>);

impl Stored {
    pub async fn read(api: &Api, home: &str) -> Result<Stored, Error> {
        api.get(&ObjectKind::ConfigMap.object_path(home, NAME)).await.map(Stored)
    }

    pub fn history(&self) -> Result<History, String> {
        let json = self.0.as_ref().and_then(|map| map["data"][KEY].as_str());
        json.map_or_else(|| Ok(History::default()), History::parse)
    }

    /// False where another replica has written since it was read.
    pub async fn replace(self, api: &Api, home: &str, history: &History) -> Result<bool, Error> {
        let json = serde_json::to_string(history)?;
        let written = match self.0 {
            Some(mut map) => {
                map["data"][KEY] = json.into();
                api.replace(&ObjectKind::ConfigMap.object_path(home, NAME), &map).await
            }
            None => {
                let map = json!({"metadata": {"name": NAME}, "data": {KEY: json}});
                api.create(&ObjectKind::ConfigMap.path(home), &map).await
            }
        };
        match written {
            Err(error) if error.has_code(409) => Ok(false),
            other => other.map(|_| true),
        }
    }
}
