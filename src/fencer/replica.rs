//! What the tasks of one replica share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_kube::{Api, ApiError, ApiServers};
use outlive_recover::fence::config::FenceConfig;
use outlive_recover::fence::event::FenceEvent;
use outlive_recover::fence::observe::pod_work;
use outlive_recover::fence::observe::site::SiteObservations;
use outlive_recover::fence::state::FencerState;
use outlive_recover::fence::status::report::{FencerReport, NodeReport};
use outlive_recover::watchdog;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::sync::{Notify, Semaphore};

use super::api::{FencerStore, node};
use super::power;

/// After this, another API server is tried.
pub const TIME_LIMIT: Duration = Duration::from_secs(4);
/// Each call at once has a connection of its own, which costs memory.
const LOOKS_AT_ONCE: usize = 8;
const SURVEYS_AT_ONCE: usize = 4;

pub type EventCounters = Family<[(&'static str, String); 1], Counter>;

pub struct FencerReplica {
    pub id: String,
    pub servers: ApiServers,
    pub namespace: String,
    pub watchdog_namespace: String,
    pub power: power::PowerClient,
    /// The version of the stored state that the memory holds. It is locked for each read and write of that state.
    pub state_version: tokio::sync::Mutex<Option<String>>,
    /// Starts the watches again.
    pub restart_watches: Notify,
    pub power_readings: Semaphore,
    pub workload_readings: Semaphore,
    /// The survey of a node that is heard, for which no other waits.
    pub routine_workload_reading: Semaphore,
    started: Instant,
    data: Mutex<ReplicaData>,
    events: EventCounters,
}

#[derive(Default)]
pub struct ReplicaData {
    pub site: SiteObservations,
    pub node_reports: BTreeMap<String, NodeReport>,
    pub config_problem: Option<String>,
    pub missing_permissions: Vec<String>,
    /// Without these it still releases nodes.
    pub missing_optional_permissions: Vec<String>,
    pub has_nodes: bool,
    pub has_leases: bool,
    /// It knows the API server's clock, and its own rights.
    pub has_clock_and_permissions: bool,
}

impl FencerReplica {
    pub fn new(
        servers: ApiServers,
        namespace: String,
        own_node: Option<String>,
        power: power::PowerClient,
        events: EventCounters,
    ) -> FencerReplica {
        let watchdog_namespace = watchdog::lease::namespace(&namespace);
        let mut memory = SiteObservations::new(FenceConfig::default(), own_node);
        memory.heartbeats.watchdog_namespace = watchdog_namespace.clone();
        FencerReplica {
            id: format!("{:016x}", fastrand::u64(..)),
            servers,
            namespace,
            watchdog_namespace,
            power,
            state_version: tokio::sync::Mutex::default(),
            restart_watches: Notify::new(),
            power_readings: Semaphore::new(LOOKS_AT_ONCE),
            workload_readings: Semaphore::new(SURVEYS_AT_ONCE),
            routine_workload_reading: Semaphore::new(1),
            started: Instant::now(),
            data: Mutex::new(ReplicaData { site: memory, ..ReplicaData::default() }),
            events,
        }
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// The API server's.
    pub fn clock(&self) -> Timestamp {
        self.data().site.clock(self.now())
    }

    pub fn data(&self) -> MutexGuard<'_, ReplicaData> {
        self.data.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn api(&self) -> Api {
        self.servers.current().with_time_limit(TIME_LIMIT)
    }

    pub fn store<'a>(&'a self, api: &'a Api) -> FencerStore<'a> {
        FencerStore { api, namespace: &self.namespace }
    }

    pub fn report(&self) -> FencerReport {
        let known = self.data();
        let mut problems = Vec::from_iter(known.config_problem.clone());
        problems.extend(pod_work::problems(&known.missing_optional_permissions));
        let may_change_pods = pod_work::may_edit_and_delete_pods(&known.missing_optional_permissions);
        FencerReport::of(
            &known.site,
            &known.node_reports,
            problems,
            &known.missing_permissions,
            may_change_pods,
            self.now(),
        )
    }

    /// Brings the memory up to the stored state. `version` is the locked [`Replica::state_version`].
    pub async fn read_state(&self, version: &mut Option<String>) -> Result<(), ApiError> {
        let stored = self.store(&self.api()).state().await?;
        if stored.version != *version {
            match stored.state() {
                Ok(state) => self.data().site.see_state(state, self.now()),
                Err(cause) => {
                    tracing::error!(cause, "the state cannot be read, so no node is fenced");
                    self.data().site.state_problem = Some(cause);
                }
            }
            *version = stored.version;
        }
        Ok(())
    }

    /// Returns whether this replica won the write.
    pub async fn write_state(
        &self,
        version: &mut Option<String>,
        state: FencerState,
    ) -> Result<bool, ApiError> {
        match self.store(&self.api()).write_state(version.as_deref(), &state).await? {
            Some(written) => {
                self.data().site.see_state(state, self.now());
                *version = Some(written);
                Ok(true)
            }
            None => self.read_state(version).await.map(|()| false),
        }
    }

    /// Does not wait for the Event. The history has the note too.
    pub fn record_event(self: &Arc<Self>, note: FenceEvent) {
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
