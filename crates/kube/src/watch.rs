//! Keeps a copy of a collection current by listing and watching it.
//!
//! kube's watcher hides bookmarks and reconnections, so it cannot tell a quiet collection from a dead
//! connection. This watch reports every sign of life.

use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, StreamExt};
use outlive_model::facts::Table;
use outlive_model::object::meta::{Meta, MetaOnly};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::{Api, ApiError, Query};

/// The API server ends each watch after this long, which shows that the connection works.
const WATCH_SECONDS: u32 = 20;
/// The first watch after a failure ends this soon. The copy is old by then, and a quiet collection would otherwise
/// give no sign of life for another `WATCH_SECONDS`.
const CATCH_UP_SECONDS: u32 = 1;
/// A watch that reports nothing for this long has lost its connection.
pub const MAX_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const TIME_TO_START: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(5);
/// If only listing works, the copy stays younger than the 40 s after which it counts as stale.
const MAX_RELIST_PAUSE: Duration = Duration::from_secs(30);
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

/// Reduces an object's JSON to the value that is kept. `None` leaves the object out.
pub type Convert<V> = fn(&str) -> serde_json::Result<Option<V>>;

/// [`stream`] reports these events. Each `&str` is the JSON of one object.
pub enum WatchEvent<'a> {
    /// The objects that are listed next replace all earlier ones.
    ListBegins,
    Listed(&'a str),
    ListEnds,
    /// `json` is `None` if the object was deleted.
    Changed {
        namespace: String,
        name: String,
        json: Option<&'a str>,
    },
    Alive,
    /// A list or a watch failed, and will be tried again.
    Failed(&'a ApiError),
}

struct Watch<F> {
    api: Api,
    query: Query,
    report: F,
    /// The next watch starts at this resource version. Without one, the collection must be listed first.
    version: Option<String>,
}

/// Holds the next pause after each kind of failure.
struct Backoff {
    /// Any call that succeeds resets this pause.
    retry: Duration,
    /// Only a watch that works resets this pause. A list is costly, and succeeds even without the permission to watch.
    relist: Duration,
}

impl Backoff {
    const NEW: Backoff = Backoff { retry: FIRST_PAUSE, relist: FIRST_PAUSE };

    fn after_a_failed_call(&mut self) -> Duration {
        let pause = self.retry;
        self.retry = MAX_RETRY_PAUSE.min(pause * 2);
        pause
    }

    fn after_a_refused_watch(&mut self) -> Duration {
        let pause = self.relist;
        self.relist = MAX_RELIST_PAUSE.min(pause * 2);
        pause
    }
}

/// Calls `report` with each update, and never returns.
pub async fn follow<V>(
    api: Api,
    query: Query,
    convert: impl Fn(&str) -> serde_json::Result<Option<V>>,
    mut report: impl FnMut(Update<V>),
) {
    let mut all = Table::default();
    let collect = move |event: WatchEvent<'_>| {
        match event {
            WatchEvent::ListBegins | WatchEvent::Failed(_) => all = Table::default(),
            WatchEvent::Listed(json) => {
                if let Some(value) = convert(json)? {
                    let MetaOnly { metadata } = serde_json::from_str(json)?;
                    all.set(&metadata.namespace, &metadata.name, Some(value));
                }
            }
            WatchEvent::ListEnds => report(Update::Listed(std::mem::take(&mut all))),
            WatchEvent::Changed { namespace, name, json } => {
                let value = json.map(&convert).transpose()?.flatten();
                report(Update::Changed { namespace, name, value });
            }
            WatchEvent::Alive => report(Update::Alive),
        }
        Ok(())
    };
    stream(api, query, collect).await;
}

/// Fails if the API server refuses to watch the collection. The check reads next to nothing, because it asks for a
/// resource version that has long expired.
pub async fn try_to_watch(api: &Api, query: &Query) -> Result<(), ApiError> {
    let request = query.watch("1", CATCH_UP_SECONDS)?;
    match api.within(TIME_TO_START, api.client().request_stream(request)).await {
        Err(error) if !error.has_code(410) => Err(error),
        _ => Ok(()),
    }
}

/// Calls `report` with each event, and never returns. Unlike [`follow`], it holds no more of a list than one page.
pub async fn stream(api: Api, query: Query, report: impl FnMut(WatchEvent<'_>) -> serde_json::Result<()>) {
    let mut watch = Watch { api, query, report, version: None };
    let mut backoff = Backoff::NEW;
    let mut last_warning: Option<Instant> = None;
    let mut seconds = WATCH_SECONDS;
    loop {
        let was_watching = watch.version.is_some();
        let started = Instant::now();
        let result = match watch.version.clone() {
            Some(version) => watch.watch(&version, seconds).await,
            None => watch.list().await,
        };
        let Err(error) = result else {
            seconds = WATCH_SECONDS;
            backoff.retry = FIRST_PAUSE;
            if was_watching {
                backoff = Backoff::NEW;
                last_warning = None;
            }
            continue;
        };
        let _ = (watch.report)(WatchEvent::Failed(&error));
        seconds = CATCH_UP_SECONDS;
        // 410 means only that the resource version is too old, which is normal.
        if !error.has_code(410) && last_warning.is_none_or(|at| at.elapsed() > REMIND_AFTER) {
            last_warning = Some(Instant::now());
            tracing::warn!(resource = watch.query.resource.plural(), %error, "the watch failed; retrying");
        }
        let must_list = !matches!(error, ApiError::Unreachable { .. });
        if must_list {
            watch.version = None;
        }
        // A watch that ran for a while before it failed was not refused.
        let is_refused = was_watching && must_list && started.elapsed() < TIME_TO_START;
        let pause = if is_refused { backoff.after_a_refused_watch() } else { backoff.after_a_failed_call() };
        tokio::time::sleep(pause).await;
    }
}

impl<F: FnMut(WatchEvent<'_>) -> serde_json::Result<()>> Watch<F> {
    async fn list(&mut self) -> Result<(), ApiError> {
        let report = &mut self.report;
        report(WatchEvent::ListBegins)?;
        self.version = Some(self.api.list(&self.query, |json| report(WatchEvent::Listed(json))).await?);
        Ok(report(WatchEvent::ListEnds)?)
    }

    async fn watch(&mut self, version: &str, seconds: u32) -> Result<(), ApiError> {
        let request = self.query.watch(version, seconds)?;
        let api = self.api.clone();
        let started = tokio::time::Instant::now();
        let mut lines =
            Box::pin(api.within(TIME_TO_START, api.client().request_stream(request)).await?).lines();
        while let Some(line) = api.within(MAX_SILENCE, async { Ok(lines.next().await) }).await? {
            self.handle_event(&line.map_err(|error| api.unreachable(error))?)?;
        }
        (self.report)(WatchEvent::Alive)?;
        // An API server that is shutting down ends each new watch at once.
        tokio::time::sleep_until(started + FIRST_PAUSE).await;
        Ok(())
    }

    fn handle_event(&mut self, line: &str) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct WatchEventJson<'a> {
            r#type: &'a str,
            object: &'a RawValue,
        }
        let WatchEventJson { r#type, object } = serde_json::from_str(line)?;
        if r#type == "ERROR" {
            let status: kube::core::Status = serde_json::from_str(object.get())?;
            return Err(ApiError::Refused { code: status.code, message: status.message });
        }
        let MetaOnly { metadata } = serde_json::from_str(object.get())?;
        let Meta { namespace, name, resource_version, .. } = metadata;
        (self.report)(match r#type {
            "BOOKMARK" => WatchEvent::Alive,
            "DELETED" => WatchEvent::Changed { namespace, name, json: None },
            _ => WatchEvent::Changed { namespace, name, json: Some(object.get()) },
        })?;
        self.version = Some(resource_version);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use outlive_model::ObjectKind;

    use super::*;

    /// Answers a list, drops the first watch, and ends the later ones at once. Returns the watches' timeouts.
    fn serve_three_watches(listener: &TcpListener) -> Vec<String> {
        let mut timeouts = Vec::new();
        for mut stream in listener.incoming().flatten().take(4) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            let timeout = head.split(['?', '&', ' ']).find_map(|part| part.strip_prefix("timeoutSeconds="));
            timeouts.extend(timeout.map(String::from));
            let body = match timeouts.len() {
                0 => r#"{"metadata": {"resourceVersion": "7"}, "items": []}"#,
                1 => continue,
                _ => "",
            };
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{body}").unwrap();
        }
        timeouts
    }

    #[tokio::test]
    async fn only_the_first_watch_after_a_lost_connection_is_short() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let mut config = kube::Config::new(server.parse().unwrap());
        config.root_cert = Some(Vec::new());
        let api = Api::new(config.try_into().unwrap(), server);
        let served = tokio::task::spawn_blocking(move || serve_three_watches(&listener));
        tokio::select! {
            () = follow(api, Query::all(ObjectKind::Node), |_| Ok(Some(())), drop) => {}
            timeouts = served => assert_eq!(timeouts.unwrap(), ["20", "1", "20"]),
        }
    }
}
