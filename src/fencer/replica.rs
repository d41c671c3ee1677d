//! What the tasks of one replica share.

use std::collections::BTreeMap;
use std::sync::Arc;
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
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::sync::{Notify, Semaphore};

use super::api::{FencerStore, node};
use super::power;

/// If a call takes longer than this, the replica tries another API server.
pub const TIME_LIMIT: Duration = Duration::from_secs(4);
/// Each concurrent call has a connection of its own, which costs memory.
const POWER_READINGS_AT_ONCE: usize = 8;
const WORKLOAD_READINGS_AT_ONCE: usize = 4;

pub type EventCounters = Family<[(&'static str, String); 1], Counter>;

pub struct FencerReplica {
    pub id: String,
    pub servers: ApiServers,
    pub namespace: String,
    pub power: power::PowerClient,
    /// The version of the stored state that the replica last saw. Each read and write of the state holds this lock.
    pub state_version: tokio::sync::Mutex<Option<String>>,
    /// A notification here starts the watches again.
    pub restart_watches: Notify,
    pub power_readings: Semaphore,
    pub workload_readings: Semaphore,
    /// Healthy nodes have a permit of their own, so that a node that is down never waits for one of them.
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
    /// The fencer still releases nodes without these permissions.
    pub missing_optional_permissions: Vec<String>,
    pub has_nodes: bool,
    pub has_leases: bool,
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
        let mut site = SiteObservations::new(FenceConfig::default(), own_node);
        site.heartbeats.watchdog_namespace = watchdog::lease::namespace(&namespace);
        FencerReplica {
            id: format!("{:016x}", fastrand::u64(..)),
            servers,
            namespace,
            power,
            state_version: tokio::sync::Mutex::default(),
            restart_watches: Notify::new(),
            power_readings: Semaphore::new(POWER_READINGS_AT_ONCE),
            workload_readings: Semaphore::new(WORKLOAD_READINGS_AT_ONCE),
            routine_workload_reading: Semaphore::new(1),
            started: Instant::now(),
            data: Mutex::new(ReplicaData { site, ..ReplicaData::default() }),
            events,
        }
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// The namespace of the watchdog agents and their Leases.
    pub fn watchdog_namespace(&self) -> String {
        self.data().site.heartbeats.watchdog_namespace.clone()
    }

    /// The present time by the API server's clock.
    pub fn clock(&self) -> Timestamp {
        self.data().site.clock(self.now())
    }

    pub fn data(&self) -> MutexGuard<'_, ReplicaData> {
        self.data.lock()
    }

    pub fn api(&self) -> Api {
        self.servers.current().with_time_limit(TIME_LIMIT)
    }

    pub fn store<'a>(&'a self, api: &'a Api) -> FencerStore<'a> {
        FencerStore { api, namespace: &self.namespace }
    }

    pub fn report(&self) -> FencerReport {
        let data = self.data();
        let mut problems = Vec::from_iter(data.config_problem.clone());
        problems.extend(pod_work::problems(&data.missing_optional_permissions));
        let may_change_pods = pod_work::may_edit_and_delete_pods(&data.missing_optional_permissions);
        FencerReport::of(
            &data.site,
            &data.node_reports,
            problems,
            &data.missing_permissions,
            may_change_pods,
            self.now(),
        )
    }

    /// Updates the replica's copy of the state. `version` is the locked [`FencerReplica::state_version`].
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

    /// Logs and counts the Event, and creates it in the background. If that fails, the history still has it.
    pub fn record_event(self: &Arc<Self>, event: FenceEvent) {
        let reason = event.reason.name();
        if event.reason.is_warning() {
            tracing::warn!(node = event.node, reason, "{}", event.message);
        } else {
            tracing::info!(node = event.node, reason, "{}", event.message);
        }
        self.events.get_or_create(&[("reason", reason)]).inc();
        let replica = self.clone();
        tokio::spawn(async move {
            if let Err(error) = node::record_event(&replica.servers.current(), &event, replica.clock()).await
            {
                tracing::warn!(node = event.node, %error, "cannot write an Event");
            }
        });
    }
}
