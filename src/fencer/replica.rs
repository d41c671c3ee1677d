//! What the tasks of one replica share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_kube::{Api, Error, Servers};
use outlive_recover::fence::config::Config;
use outlive_recover::fence::event::Note;
use outlive_recover::fence::observe::pod_work;
use outlive_recover::fence::observe::site::Memory;
use outlive_recover::fence::state::State;
use outlive_recover::fence::status::report::{Report, Standing};
use outlive_recover::watchdog;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::sync::{Notify, Semaphore};

use super::api::{Store, node};
use super::power;

/// After this, another API server is tried.
pub const TIME_LIMIT: Duration = Duration::from_secs(4);
/// Each call at once has a connection of its own, which costs memory.
const LOOKS_AT_ONCE: usize = 8;
const SURVEYS_AT_ONCE: usize = 4;

pub type Events = Family<[(&'static str, String); 1], Counter>;

pub struct Replica {
    pub id: String,
    pub servers: Servers,
    pub namespace: String,
    pub watchdog_namespace: String,
    pub power: power::Client,
    /// The version of the stored state that the memory holds. It is locked for each read and write of that state.
    pub state_version: tokio::sync::Mutex<Option<String>>,
    /// Starts the watches again.
    pub listen_again: Notify,
    pub looks: Semaphore,
    pub surveys: Semaphore,
    /// The survey of a node that is heard, for which no other waits.
    pub routine_survey: Semaphore,
    started: Instant,
    known: Mutex<Known>,
    events: Events,
}

#[derive(Default)]
pub struct Known {
    pub memory: Memory,
    pub standings: BTreeMap<String, Standing>,
    pub config_problem: Option<String>,
    pub missing_rights: Vec<String>,
    /// Without these it still releases nodes.
    pub missing_lesser_rights: Vec<String>,
    pub has_nodes: bool,
    pub has_leases: bool,
    /// It knows the API server's clock, and its own rights.
    pub has_bearings: bool,
}

impl Replica {
    pub fn new(
        servers: Servers,
        namespace: String,
        own_node: Option<String>,
        power: power::Client,
        events: Events,
    ) -> Replica {
        let watchdog_namespace = watchdog::lease::namespace(&namespace);
        let mut memory = Memory::new(Config::default(), own_node);
        memory.hearing.watchdog_namespace = watchdog_namespace.clone();
        Replica {
            id: format!("{:016x}", fastrand::u64(..)),
            servers,
            namespace,
            watchdog_namespace,
            power,
            state_version: tokio::sync::Mutex::default(),
            listen_again: Notify::new(),
            looks: Semaphore::new(LOOKS_AT_ONCE),
            surveys: Semaphore::new(SURVEYS_AT_ONCE),
            routine_survey: Semaphore::new(1),
            started: Instant::now(),
            known: Mutex::new(Known { memory, ..Known::default() }),
            events,
        }
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// The API server's.
    pub fn clock(&self) -> Timestamp {
        self.known().memory.clock(self.now())
    }

    pub fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn api(&self) -> Api {
        self.servers.current().with_time_limit(TIME_LIMIT)
    }

    pub fn store<'a>(&'a self, api: &'a Api) -> Store<'a> {
        Store { api, namespace: &self.namespace }
    }

    pub fn report(&self) -> Report {
        let known = self.known();
        let mut problems = Vec::from_iter(known.config_problem.clone());
        problems.extend(pod_work::problems(&known.missing_lesser_rights));
        let may_change_pods = pod_work::may_edit_and_delete_pods(&known.missing_lesser_rights);
        Report::of(
            &known.memory,
            &known.standings,
            problems,
            &known.missing_rights,
            may_change_pods,
            self.now(),
        )
    }

    /// Brings the memory up to the stored state. `version` is the locked [`Replica::state_version`].
    pub async fn read_state(&self, version: &mut Option<String>) -> Result<(), Error> {
        let stored = self.store(&self.api()).state().await?;
        if stored.version != *version {
            match stored.state() {
                Ok(state) => self.known().memory.see_state(state, self.now()),
                Err(cause) => {
                    tracing::error!(cause, "the state cannot be read, so no node is fenced");
                    self.known().memory.state_problem = Some(cause);
                }
            }
            *version = stored.version;
        }
        Ok(())
    }

    /// Returns whether this replica won the write.
    pub async fn write_state(&self, version: &mut Option<String>, state: State) -> Result<bool, Error> {
        match self.store(&self.api()).write_state(version.as_deref(), &state).await? {
            Some(written) => {
                self.known().memory.see_state(state, self.now());
                *version = Some(written);
                Ok(true)
            }
            None => self.read_state(version).await.map(|()| false),
        }
    }

    /// Does not wait for the Event. The history has the note too.
    pub fn tell(self: &Arc<Self>, note: Note) {
        let reason = note.reason.name();
        if note.reason.is_a_warning() {
            tracing::warn!(node = note.node, reason, "{}", note.message);
        } else {
            tracing::info!(node = note.node, reason, "{}", note.message);
        }
        self.events.get_or_create(&[("reason", reason)]).inc();
        let replica = self.clone();
        tokio::spawn(async move {
            if let Err(error) = node::tell(&replica.servers.current(), &note, replica.clock()).await {
                tracing::warn!(node = note.node, %error, "cannot write an Event");
            }
        });
    }
}
