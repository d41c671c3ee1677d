//! Reads and writes the monitor's record, which is the history of outages and the outbox.
//!
//! The two share a ConfigMap, so that one write stores both an event and its message.

use outlive_model::versioned::{self, StoredJsonError};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::history::{self, OutageHistory};
use super::outbox::{self, Outbox};

const OUTAGES_KEY: &str = "outages.json";
const MESSAGES_KEY: &str = "messages.json";

/// One replica's copy of the record.
#[derive(Debug, Clone, PartialEq)]
pub struct MonitorRecord {
    pub history: OutageHistory,
    /// A monitor without a hook has no outbox, until it finds one that a monitor with a hook has stored.
    pub outbox: Option<Outbox>,
}

/// The ConfigMap's data. A part is `None` if it is absent or cannot be read.
#[derive(Debug, Default)]
pub struct StoredRecord {
    pub history: Option<OutageHistory>,
    pub outbox: Option<Outbox>,
    pub damaged: Vec<DamagedKey>,
    /// If a later version of outlive has written a part, this is the error to show.
    later_version: Option<String>,
}

#[derive(Debug)]
pub struct DamagedKey {
    pub key: &'static str,
    pub text: String,
    pub cause: String,
}

impl DamagedKey {
    /// Returns the key that keeps the damaged text after the monitor has replaced it.
    pub fn backup_key(&self) -> String {
        format!("{}.damaged", self.key)
    }
}

impl StoredRecord {
    pub fn read(data: &Value) -> StoredRecord {
        let mut stored = StoredRecord::default();
        stored.history = stored.read_part(data, OUTAGES_KEY, history::VERSION);
        stored.outbox = stored.read_part(data, MESSAGES_KEY, outbox::VERSION);
        stored
    }

    fn read_part<T: DeserializeOwned>(
        &mut self,
        data: &Value,
        key: &'static str,
        known_version: u32,
    ) -> Option<T> {
        let text = data[key].as_str()?;
        match versioned::read(text, known_version) {
            Ok(part) => return Some(part),
            Err(StoredJsonError::OtherVersion { found, .. }) if found > known_version => {
                self.later_version =
                    Some(format!("{key} has version {found}; use the version of outlive that wrote it"));
            }
            Err(error @ StoredJsonError::OtherVersion { .. }) => {
                self.damaged.push(DamagedKey { key, text: text.into(), cause: error.to_string() });
            }
            Err(StoredJsonError::Damaged(error)) => {
                self.damaged.push(DamagedKey { key, text: text.into(), cause: error.to_string() });
            }
        }
        None
    }

    pub fn has_message(&self, id: &str) -> bool {
        self.outbox.as_ref().is_some_and(|outbox| outbox.knows(id))
    }
}

impl MonitorRecord {
    pub fn new(has_a_hook: bool) -> MonitorRecord {
        MonitorRecord { history: OutageHistory::default(), outbox: has_a_hook.then(Outbox::default) }
    }

    pub fn merge(&mut self, stored: &StoredRecord) {
        if let Some(history) = &stored.history {
            self.history.merge(history);
        }
        if let Some(outbox) = &stored.outbox {
            self.outbox.get_or_insert_default().merge(outbox);
        }
    }

    /// Returns the keys to write after a merge, with their texts. The error says why the monitor must not write at all.
    pub fn changes(&self, stored: &StoredRecord) -> Result<Vec<(String, String)>, String> {
        if let Some(problem) = &stored.later_version {
            return Err(problem.clone());
        }
        let mut changes: Vec<_> =
            stored.damaged.iter().map(|part| (part.backup_key(), part.text.clone())).collect();
        let is_damaged = |key| stored.damaged.iter().any(|part| part.key == key);
        if is_damaged(OUTAGES_KEY) || self.history != stored.history.clone().unwrap_or_default() {
            changes.push((OUTAGES_KEY.into(), to_json(&self.history)));
        }
        if is_damaged(MESSAGES_KEY) || self.outbox != stored.outbox {
            changes.push((MESSAGES_KEY.into(), to_json(&self.outbox.clone().unwrap_or_default())));
        }
        Ok(changes)
    }
}

fn to_json(part: &impl serde::Serialize) -> String {
    serde_json::to_string(part).expect("all keys in the record are strings")
}
