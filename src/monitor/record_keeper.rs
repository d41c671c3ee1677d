//! Holds this replica's copy of the record, and syncs it with the stored record.
//!
//! The monitor follows outages and posts messages from the copy, so both go on while the ConfigMap is out of reach.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_kube::{Api, ApiError};
use outlive_model::text::count;
use parking_lot::{Mutex, MutexGuard};

use super::decide::delivery::DeliverySchedule;
use super::decide::message::HookMessage;
use super::decide::outbox::Outbox;
use super::decide::record::{MonitorRecord, StoredRecord};
use super::store::{RecordConfigMap, RecordWrite};
use crate::report::notice;

const API_TIME_LIMIT: Duration = Duration::from_secs(5);
/// A conflict means that another replica's write has succeeded, so a few attempts are enough.
const WRITE_ATTEMPTS: usize = 5;

pub struct RecordKeeper {
    api: Api,
    namespace: String,
    started: Instant,
    state: Mutex<MonitorState>,
    /// The time of the first read that the API server did not answer. This is `None` while it answers.
    api_server_silent_since: Mutex<Option<Instant>>,
    /// One sync runs at a time, because two writes from one replica would only conflict with each other.
    syncing: tokio::sync::Mutex<()>,
}

/// The state that the tasks of one replica share.
pub struct MonitorState {
    pub record: MonitorRecord,
    pub schedule: DeliverySchedule,
    /// This is `None` if the last sync succeeded.
    pub sync_failure: Option<SyncFailure>,
    /// This says why the fencer's history cannot be read.
    pub fencer_problem: Option<String>,
    /// This says why the last post failed.
    pub hook_problem: Option<String>,
    /// These say what is wrong in the files of `--notify-dir`.
    pub settings_problems: Vec<String>,
    /// The uptime at which this replica first wanted messages. It replays no older history of the fencer.
    pub outbox_opened_at: Duration,
}

pub struct SyncFailure {
    pub cause: String,
    pub at: Instant,
}

impl MonitorState {
    pub fn waiting(&self) -> &[HookMessage] {
        self.record.outbox.as_ref().map_or(&[], Outbox::waiting)
    }

    pub fn open_the_outbox(&mut self, uptime: Duration) {
        if self.record.outbox.is_none() {
            self.record.outbox = Some(Outbox::default());
            self.outbox_opened_at = uptime;
        }
    }

    /// Each message also goes to the log, because a hook may refuse it, and a full outbox may drop it.
    pub fn queue(&mut self, message: HookMessage) {
        if self.record.outbox.as_ref().is_some_and(|outbox| outbox.knows(&message.id)) {
            return;
        }
        tracing::info!(text = ?notice::text(&message), "message");
        if let Some(outbox) = &mut self.record.outbox {
            outbox.add(message);
        }
    }

    pub fn problems(&self) -> Vec<String> {
        let mut problems = self.settings_problems.clone();
        if let Some(SyncFailure { cause, .. }) = &self.sync_failure {
            problems.push(format!(
                "the monitor cannot store the record of outages, and has it only in memory: {cause}"
            ));
        }
        if let Some(cause) = &self.fencer_problem
            && self.record.outbox.is_some()
        {
            problems.push(format!(
                "the monitor cannot read the fencer's state, so it cannot post the fencer's actions: {cause}"
            ));
        }
        if let Some(cause) = &self.hook_problem
            && !self.waiting().is_empty()
        {
            problems.push(format!(
                "the hook has not accepted {}: {cause}",
                count(self.waiting().len(), "message")
            ));
        }
        problems
    }

    /// Makes this replica post every waiting message. Without the stored record, no other replica may know about them.
    pub fn take_over_all_messages(&mut self) {
        self.take_over_messages_missing_from(&StoredRecord::default());
    }

    fn take_over_messages_missing_from(&mut self, stored: &StoredRecord) {
        let Some(outbox) = &self.record.outbox else { return };
        for message in outbox.waiting() {
            if !stored.has_message(&message.id) {
                self.schedule.take_over(&message.id);
            }
        }
    }
}

impl RecordKeeper {
    pub fn new(api: &Api, namespace: &str) -> RecordKeeper {
        let state = MonitorState {
            record: MonitorRecord::new(false),
            schedule: DeliverySchedule::default(),
            sync_failure: None,
            fencer_problem: None,
            hook_problem: None,
            settings_problems: Vec::new(),
            outbox_opened_at: Duration::ZERO,
        };
        RecordKeeper {
            api: api.with_time_limit(API_TIME_LIMIT),
            namespace: namespace.into(),
            started: Instant::now(),
            state: Mutex::new(state),
            api_server_silent_since: Mutex::default(),
            syncing: tokio::sync::Mutex::default(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, MonitorState> {
        self.state.lock()
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    /// Returns how long the API server has not answered a read of the record.
    pub fn api_server_silence(&self) -> Option<Duration> {
        self.api_server_silent_since.lock().map(|since| since.elapsed())
    }

    /// Merges the stored record into the copy, and writes back what the stored one lacks. Returns whether that worked.
    pub async fn sync(&self) -> bool {
        let _only_one = self.syncing.lock().await;
        let result = self.merge_and_write().await;
        let mut state = self.lock();
        match result {
            Ok(()) => {
                state.sync_failure = None;
                true
            }
            Err(cause) => {
                if state.sync_failure.is_none() {
                    tracing::warn!(cause, "cannot store the record of outages; retrying");
                }
                state.sync_failure = Some(SyncFailure { cause, at: Instant::now() });
                // The API server may or may not have stored a write that it did not answer.
                state.take_over_all_messages();
                false
            }
        }
    }

    async fn merge_and_write(&self) -> Result<(), String> {
        for _ in 0..WRITE_ATTEMPTS {
            let config_map = self.read().await.map_err(|error| error.to_string())?;
            let stored = config_map.contents();
            let changes = self.merge(&stored)?;
            if changes.is_empty() {
                return Ok(());
            }
            match config_map.write(&self.api, &self.namespace, changes).await {
                Ok(RecordWrite::Written) => {
                    // The replica that stores a message first is the one that posts it.
                    self.lock().take_over_messages_missing_from(&stored);
                    return Ok(());
                }
                Ok(RecordWrite::ReadAgain) => {}
                Err(error) => return Err(error.to_string()),
            }
        }
        Err("other clients keep changing the ConfigMap".into())
    }

    /// Every round reads the record, so the reads also show when the API server was away.
    async fn read(&self) -> Result<RecordConfigMap, ApiError> {
        let asked_at = Instant::now();
        let result = RecordConfigMap::read(&self.api, &self.namespace).await;
        if result.as_ref().is_err_and(shows_an_outage) {
            self.api_server_silent_since.lock().get_or_insert(asked_at);
            return result;
        }
        let silent_since = self.api_server_silent_since.lock().take();
        if let Some(since) = silent_since {
            // The times in the history follow the cluster's clock.
            let now = self.api.clock().await.unwrap_or_else(|_| Timestamp::now());
            self.lock().record.history.site.record_api_server_outage(now - since.elapsed(), now);
        }
        result
    }

    /// Returns the keys that have to be written, with their texts.
    fn merge(&self, stored: &StoredRecord) -> Result<Vec<(String, String)>, String> {
        let mut state = self.lock();
        state.record.merge(stored);
        for damaged in &stored.damaged {
            state.queue(notice::damaged_record(damaged, &self.namespace, Timestamp::now()));
        }
        state.record.changes(stored)
    }
}

/// An API server that has lost etcd still answers, and so does a load balancer that has lost the API server.
fn shows_an_outage(error: &ApiError) -> bool {
    matches!(error, ApiError::Unreachable { .. }) || (500..=504).any(|code| error.has_code(code))
}
