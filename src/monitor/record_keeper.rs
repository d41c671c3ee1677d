//! Holds this replica's copy of the record, and keeps it and the stored one alike. Outages are followed and
//! messages are posted from the copy, so both go on while the stored one is out of reach.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_kube::Api;
use outlive_model::text::count;

use super::decide::delivery::DeliverySchedule;
use super::decide::message::HookMessage;
use super::decide::outbox::Outbox;
use super::decide::record::{MonitorRecord, StoredRecord};
use super::store::RecordConfigMap;
use crate::report::notice;

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// Each conflict is another replica's success, so a few tries are enough.
const TRIES: usize = 5;

pub struct RecordKeeper {
    api: Api,
    home: String,
    started: Instant,
    memory: Mutex<MonitorState>,
    /// Two writes of one replica would only conflict with each other.
    syncing: tokio::sync::Mutex<()>,
}

pub struct MonitorState {
    pub record: MonitorRecord,
    pub schedule: DeliverySchedule,
    /// Why the last sync failed, and when it did.
    pub record_problem: Option<(String, Instant)>,
    /// Why the fencer's history cannot be read.
    pub fencer_problem: Option<String>,
    /// Why the last post failed.
    pub hook_problem: Option<String>,
}

impl MonitorState {
    pub fn waiting(&self) -> &[HookMessage] {
        self.record.outbox.as_ref().map_or(&[], Outbox::waiting)
    }

    /// The log gets each message too, since a hook may refuse it, and a full outbox may leave it out.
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
        let mut problems = Vec::new();
        if let Some((cause, _)) = &self.record_problem {
            problems.push(format!("the record of outages is kept in memory alone: {cause}"));
        }
        if let Some(cause) = &self.fencer_problem
            && self.record.outbox.is_some()
        {
            problems
                .push(format!("what the fencer does is not posted, since its state cannot be read: {cause}"));
        }
        if let Some(cause) = &self.hook_problem
            && !self.waiting().is_empty()
        {
            problems
                .push(format!("the hook has not taken {}: {cause}", count(self.waiting().len(), "message")));
        }
        problems
    }

    /// Makes it this replica's job to post the messages that `stored` lacks.
    fn claim_all_but(&mut self, stored: &StoredRecord) {
        for message in self.record.outbox.iter().flat_map(Outbox::waiting) {
            if !stored.has_message(&message.id) {
                self.schedule.claim(&message.id);
            }
        }
    }

    /// Without the stored record, no replica can leave a message to another.
    pub fn claim_all(&mut self) {
        self.claim_all_but(&StoredRecord::default());
    }
}

impl RecordKeeper {
    pub fn new(api: &Api, home: &str, has_a_hook: bool) -> RecordKeeper {
        let memory = MonitorState {
            record: MonitorRecord::new(has_a_hook),
            schedule: DeliverySchedule::default(),
            record_problem: None,
            fencer_problem: None,
            hook_problem: None,
        };
        RecordKeeper {
            api: api.with_time_limit(TIME_LIMIT),
            home: home.into(),
            started: Instant::now(),
            memory: Mutex::new(memory),
            syncing: tokio::sync::Mutex::default(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, MonitorState> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    /// Reads the stored record into the copy, and writes back what it lacks. True where both are then alike.
    pub async fn sync(&self) -> bool {
        let _only_one = self.syncing.lock().await;
        let result = self.merge_and_write().await;
        let mut memory = self.lock();
        let Err(cause) = result else {
            memory.record_problem = None;
            return true;
        };
        if memory.record_problem.is_none() {
            tracing::warn!(cause, "the record of outages is kept in memory alone; retrying");
        }
        memory.record_problem = Some((cause, Instant::now()));
        // A write that was not answered may have been stored, or may not.
        memory.claim_all();
        false
    }

    async fn merge_and_write(&self) -> Result<(), String> {
        for _ in 0..TRIES {
            let stored =
                RecordConfigMap::read(&self.api, &self.home).await.map_err(|error| error.to_string())?;
            let contents = stored.contents();
            let changes = self.merge(&contents)?;
            if changes.is_empty() {
                return Ok(());
            }
            if stored.write(&self.api, &self.home, changes).await.map_err(|error| error.to_string())? {
                self.lock().claim_all_but(&contents);
                return Ok(());
            }
        }
        Err("others keep writing it".into())
    }

    fn merge(&self, contents: &StoredRecord) -> Result<Vec<(String, String)>, String> {
        let mut memory = self.lock();
        memory.record.merge(contents);
        for part in &contents.damaged {
            memory.queue(notice::damaged(part, &self.home, Timestamp::now()));
        }
        memory.record.changes(contents)
    }
}
