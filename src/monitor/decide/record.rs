//! Reads and writes the monitor's record, which is the history of outages, the outbox and the posted problems.
//!
//! They share a ConfigMap, so that one write stores both an event and its message.
//!
//! A replica drops the fields that it does not know when it writes a key, but it leaves unknown keys alone. So the hosts
//! and the history of the site have a key of their own, where they survive beside a replica of an earlier version.

use jiff::Timestamp;
use outlive_model::versioned::{self, StoredJsonError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::history::{self, OutageHistory, RecordedHosts};
use super::outbox::{self, Outbox};
use super::posted_problems::{self, PostedProblems};
use super::site_history::SiteHistory;

const OUTAGES_KEY: &str = "outages.json";
const MESSAGES_KEY: &str = "messages.json";
const PROBLEMS_KEY: &str = "problems.json";
const SITE_KEY: &str = "site.json";
const SITE_VERSION: u32 = 1;

/// One replica's copy of the record.
#[derive(Debug, Clone, PartialEq)]
pub struct MonitorRecord {
    pub history: OutageHistory,
    /// A monitor without a hook has no outbox, until it finds one that a monitor with a hook has stored.
    pub outbox: Option<Outbox>,
    pub problems: PostedProblems,
}

/// The ConfigMap's data. A part is `None` if it is absent or cannot be read.
#[derive(Debug, Default)]
pub struct StoredRecord {
    pub history: Option<OutageHistory>,
    pub outbox: Option<Outbox>,
    pub problems: Option<PostedProblems>,
    site: Option<SiteJson>,
    pub damaged: Vec<DamagedKey>,
    /// If a later version of outlive has written a part, this is the error to show.
    later_version: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct SiteJson {
    version: u32,
    #[serde(flatten)]
    history: SiteHistory,
    hosts: Vec<HostsJson>,
}

/// The node and the start name an outage in `outages.json`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct HostsJson {
    node: String,
    began: Timestamp,
    #[serde(flatten)]
    hosts: RecordedHosts,
}

impl SiteJson {
    fn of(history: &OutageHistory) -> SiteJson {
        let with_hosts = history.outages.iter().filter(|outage| outage.hosts.count() > 0);
        let hosts = with_hosts.map(|outage| HostsJson {
            node: outage.node.clone(),
            began: outage.began,
            hosts: outage.hosts.clone(),
        });
        SiteJson { version: SITE_VERSION, history: history.site.clone(), hosts: hosts.collect() }
    }

    fn merge_into(&self, history: &mut OutageHistory) {
        history.site.merge(&self.history);
        for outage in &mut history.outages {
            let stored =
                self.hosts.iter().find(|each| each.node == outage.node && each.began == outage.began);
            if let Some(stored) = stored {
                outage.hosts = stored.hosts.clone();
            }
        }
    }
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
        stored.problems = stored.read_part(data, PROBLEMS_KEY, posted_problems::VERSION);
        stored.site = stored.read_part(data, SITE_KEY, SITE_VERSION);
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
        MonitorRecord {
            history: OutageHistory::default(),
            outbox: has_a_hook.then(Outbox::default),
            problems: PostedProblems::default(),
        }
    }

    pub fn merge(&mut self, stored: &StoredRecord) {
        if let Some(history) = &stored.history {
            self.history.merge(history);
        }
        if let Some(site) = &stored.site {
            site.merge_into(&mut self.history);
        }
        if let Some(problems) = &stored.problems {
            self.problems.merge(problems);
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
        let nothing = OutageHistory::default();
        let outages = to_json(&self.history);
        if is_damaged(OUTAGES_KEY) || outages != to_json(stored.history.as_ref().unwrap_or(&nothing)) {
            changes.push((OUTAGES_KEY.into(), outages));
        }
        let site = SiteJson::of(&self.history);
        if is_damaged(SITE_KEY) || site != *stored.site.as_ref().unwrap_or(&SiteJson::of(&nothing)) {
            changes.push((SITE_KEY.into(), to_json(&site)));
        }
        if is_damaged(MESSAGES_KEY) || self.outbox != stored.outbox {
            changes.push((MESSAGES_KEY.into(), to_json(&self.outbox.clone().unwrap_or_default())));
        }
        if is_damaged(PROBLEMS_KEY) || self.problems != stored.problems.clone().unwrap_or_default() {
            changes.push((PROBLEMS_KEY.into(), to_json(&self.problems)));
        }
        Ok(changes)
    }
}

fn to_json(part: &impl Serialize) -> String {
    serde_json::to_string(part).expect("all keys in the record are strings")
}
