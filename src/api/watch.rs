//! Keeps a copy of a collection current by listing and watching it.
//!
//! kube's watcher hides bookmarks and reconnections, so it cannot tell a quiet collection from a dead
//! connection. This one reports every sign of life.

use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, StreamExt};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::{Api, Error, Query};
use crate::model::facts::Table;
use crate::model::object::meta::{Meta, MetaOnly};

/// The API server ends each watch after this long, which shows that the connection lives.
const WATCH_SECONDS: u32 = 20;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const TIME_TO_START: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(5);
const REMIND_AFTER: Duration = Duration::from_secs(300);

pub enum Update<V> {
    Listed(Table<V>),
    Changed { namespace: String, name: String, value: Option<V> },
    Alive,
}

impl<V> Update<V> {
    pub fn apply_to(self, table: &mut Table<V>) {
        match self {
            Update::Listed(all) => *table = all,
            Update::Changed { namespace, name, value } => table.set(&namespace, &name, value),
            Update::Alive => {}
        }
    }
}

/// Cuts an object down to what is kept of it, if anything.
pub type Convert<V> = fn(&str) -> serde_json::Result<Option<V>>;

struct Watch<C, F> {
    api: Api,
    query: Query,
    convert: C,
    report: F,
    version: Option<String>,
}

/// Runs for ever.
pub async fn follow<V>(
    api: Api,
    query: Query,
    convert: impl Fn(&str) -> serde_json::Result<Option<V>>,
    report: impl FnMut(Update<V>),
) {
    let mut watch = Watch { api, query, convert, report, version: None };
    let mut pause = FIRST_RETRY;
    let mut warned: Option<Instant> = None;
    loop {
        let result = match watch.version.clone() {
            Some(version) => watch.watch(&version).await,
            None => watch.list().await,
        };
        match result {
            Ok(()) => (pause, warned) = (FIRST_RETRY, None),
            Err(error) => {
                if !error.has_code(410) && warned.is_none_or(|at| at.elapsed() > REMIND_AFTER) {
                    warned = Some(Instant::now());
                    tracing::warn!(resource = watch.query.resource.plural(), %error, "the watch failed; retrying");
                }
                if !matches!(error, Error::Unreachable { .. }) {
                    watch.version = None;
                }
                tokio::time::sleep(pause).await;
                pause = LAST_RETRY.min(pause * 2);
            }
        }
    }
}

impl<V, C: Fn(&str) -> serde_json::Result<Option<V>>, F: FnMut(Update<V>)> Watch<C, F> {
    async fn list(&mut self) -> Result<(), Error> {
        let mut all = Table::default();
        let convert = &self.convert;
        let keep = |json: &str| {
            if let Some(value) = convert(json)? {
                let MetaOnly { metadata } = serde_json::from_str(json)?;
                all.set(&metadata.namespace, &metadata.name, Some(value));
            }
            Ok(())
        };
        self.version = Some(self.api.list(&self.query, keep).await?);
        (self.report)(Update::Listed(all));
        Ok(())
    }

    async fn watch(&mut self, version: &str) -> Result<(), Error> {
        let request = self.query.watch(version, WATCH_SECONDS)?;
        let api = self.api.clone();
        let started = tokio::time::Instant::now();
        let mut lines =
            Box::pin(api.within(TIME_TO_START, api.client().request_stream(request)).await?).lines();
        while let Some(line) = api.within(SILENCE, async { Ok(lines.next().await) }).await? {
            self.event(&line.map_err(|error| api.unreachable(error))?)?;
        }
        (self.report)(Update::Alive);
        // An API server that is shutting down ends each new watch at once.
        tokio::time::sleep_until(started + FIRST_RETRY).await;
        Ok(())
    }

    fn event(&mut self, line: &str) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            object: &'a RawValue,
        }
        let Event { r#type, object } = serde_json::from_str(line)?;
        if r#type == "ERROR" {
            let status: kube::core::Status = serde_json::from_str(object.get())?;
            return Err(Error::Refused { code: status.code, message: status.message });
        }
        let MetaOnly { metadata } = serde_json::from_str(object.get())?;
        let Meta { namespace, name, resource_version, .. } = metadata;
        (self.report)(match r#type {
            "BOOKMARK" => Update::Alive,
            "DELETED" => Update::Changed { namespace, name, value: None },
            _ => Update::Changed { namespace, name, value: (self.convert)(object.get())? },
        });
        self.version = Some(resource_version);
        Ok(())
    }
}
