//! Carries out the agent's steps, one at a time, and reports each result to the [`Agent`].

use std::time::Duration;

use outlive_kube::{Api, ApiError, ApiServers};
use outlive_recover::watchdog::agent::{Agent, AgentStep, DeviceState};
use outlive_recover::watchdog::fitness;
use outlive_recover::watchdog::lease::{
    AgentState, AgentStatus, IncidentKind, WatchdogFault, WatchdogFaultKind, WatchdogLease,
};
use outlive_recover::watchdog::timing::TIMING;
use tokio::time::sleep;

use super::AgentOptions;
use super::device::{DeviceError, Feeder};
use super::finalizers::{self, Protection};
use super::host::{now, was_suspended};
use crate::fencer::api::watchdog_lease::{StoredLease, WatchdogLeaseApi};
use crate::runtime::Shutdown;

/// When a call takes longer than this, the agent tries another API server.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);
/// A write may wait 10 s for an admission webhook whose node has died. That wait must not reset another node.
const WRITE_TIMEOUT: Duration = Duration::from_secs(12);
const IDLE_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AFTER_A_FAILURE: Duration = Duration::from_secs(1);
/// The token of a deleted ServiceAccount works for another minute, and the agent must disarm within that time.
const FINALIZER_CHECK_PERIOD: Duration = Duration::from_secs(20);
/// An uninstall deletes one object after another. It has reached all of them after this time.
const UNINSTALL_DURATION: Duration = Duration::from_secs(1);
/// Once the device is off, a shutdown waits this long for the API server.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct AgentExecutor<'a> {
    agent: Agent,
    feeder: Feeder,
    servers: &'a ApiServers,
    options: &'a AgentOptions,
    /// This is `None` while the agent has no finalizers.
    next_finalizer_check: Option<Duration>,
    last_logged_status: Option<AgentStatus>,
    /// A call has failed, and no write has succeeded since.
    is_failing: bool,
}

impl<'a> AgentExecutor<'a> {
    pub fn new(agent: Agent, feeder: Feeder, servers: &'a ApiServers, options: &'a AgentOptions) -> Self {
        AgentExecutor {
            agent,
            feeder,
            servers,
            options,
            next_finalizer_check: None,
            last_logged_status: None,
            is_failing: false,
        }
    }

    pub async fn run(mut self, shutdown: Shutdown) {
        let mut shutdown_deadline = None;
        while !self.agent.is_revoked() {
            if shutdown.is_requested() {
                self.agent.request_stop();
                // While the device runs there is no deadline, because an exit would reset the node.
                if !self.agent.is_device_running() {
                    let deadline = *shutdown_deadline.get_or_insert(now() + SHUTDOWN_TIMEOUT);
                    if now() >= deadline {
                        return;
                    }
                }
            }
            self.agent.advance_to(now());
            let step = self.agent.next_step(now());
            if step == AgentStep::Exit {
                if self.agent.is_device_running() {
                    tracing::error!("the watchdog cannot be stopped, and is about to reset the node");
                }
                return;
            }
            let result = self.execute(step).await;
            self.feeder.feed_until(self.agent.feeds_until());
            if let Err(error) = result {
                if !self.is_failing {
                    self.log_failure(&error);
                }
                self.is_failing = true;
                self.fail_over().await;
                sleep(PAUSE_AFTER_A_FAILURE).await;
            }
        }
        self.feeder.feed_until(None);
        tracing::error!(
            "the fencer has declared this boot dead, but the watchdog did not reset it; reboot the node"
        );
        shutdown.requested().await;
    }

    async fn execute(&mut self, step: AgentStep) -> Result<(), ApiError> {
        let timeout = if matches!(step, AgentStep::Write(_)) { WRITE_TIMEOUT } else { CALL_TIMEOUT };
        let api = self.servers.current().with_time_limit(timeout);
        let lease = lease_api(&api, self.options);
        match step {
            AgentStep::Read => self.read(lease).await?,
            AgentStep::Write(status) => self.write(lease, status).await?,
            AgentStep::OpenDevice => match self.feeder.open() {
                Ok(()) => self.agent.set_device_state(DeviceState::Open),
                Err(error) => self.report_device_error(error),
            },
            AgentStep::StopDevice => match self.feeder.stop() {
                Ok(()) => self.agent.set_device_state(DeviceState::Closed),
                Err(error) => self.report_device_error(error),
            },
            AgentStep::SetFinalizers => self.set_finalizers(lease).await?,
            AgentStep::RemoveFinalizers => self.remove_finalizers(lease).await?,
            AgentStep::Wait if self.is_finalizer_check_due() => self.set_finalizers(lease).await?,
            AgentStep::Wait | AgentStep::Exit => sleep(IDLE_PAUSE).await,
        }
        Ok(())
    }

    async fn read(&mut self, lease: WatchdogLeaseApi<'_>) -> Result<(), ApiError> {
        let stored = lease.read().await?;
        if let Some(stored) = &stored {
            self.adopt_finalizers(stored);
        }
        self.agent.on_read(stored.map(|stored| WatchdogLease::of(&stored.lease)), now());
        self.inspect();
        Ok(())
    }

    async fn write(&mut self, lease: WatchdogLeaseApi<'_>, status: AgentStatus) -> Result<(), ApiError> {
        self.agent.before_write();
        let sent_at = now();
        let Some(stored) = lease.write(&status).await? else {
            // The Lease has changed since the agent read it, so the next step reads it again.
            sleep(IDLE_PAUSE).await;
            return Ok(());
        };
        self.adopt_finalizers(&stored);
        self.agent.on_written(WatchdogLease::of(&stored.lease), sent_at, now());
        self.inspect();
        if self.is_failing {
            tracing::info!("the agent renews its Lease again");
        }
        self.is_failing = false;
        log_changes(self.last_logged_status.as_ref(), &status);
        self.last_logged_status = Some(status);
        Ok(())
    }

    /// Takes over the finalizers that an earlier process has left.
    fn adopt_finalizers(&mut self, stored: &StoredLease) {
        if stored.has_finalizer && self.next_finalizer_check.is_none() {
            self.next_finalizer_check = Some(now());
            self.agent.set_has_finalizers(true);
        }
    }

    fn inspect(&mut self) {
        // A running device was checked more closely when the agent opened it.
        let mut fault = if self.agent.is_device_running() { None } else { self.feeder.inspect() };
        if fault.is_none() && was_suspended() {
            fault = Some(fitness::was_suspended());
        }
        self.agent.on_inspection(fault);
    }

    fn report_device_error(&mut self, error: DeviceError) {
        self.agent.on_fault(error.fault, now());
        self.agent.set_device_state(error.state);
    }

    fn is_finalizer_check_due(&self) -> bool {
        self.agent.is_armed() && self.next_finalizer_check.is_some_and(|time| now() >= time)
    }

    async fn set_finalizers(&mut self, lease: WatchdogLeaseApi<'_>) -> Result<(), ApiError> {
        match finalizers::set(lease).await {
            Ok(Protection::Set) => {
                self.next_finalizer_check = Some(now() + FINALIZER_CHECK_PERIOD);
                self.agent.set_has_finalizers(true);
            }
            Ok(Protection::TooLate) => {
                self.report_account_fault("the agent's ServiceAccount, Role or RoleBinding is being deleted");
            }
            Err(error) if is_permanent(&error) => {
                self.report_account_fault(&format!("the agent cannot set its finalizers: {error}"));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn report_account_fault(&mut self, cause: &str) {
        self.agent.on_fault(WatchdogFault::new(WatchdogFaultKind::Account, cause), now());
    }

    async fn remove_finalizers(&mut self, lease: WatchdogLeaseApi<'_>) -> Result<(), ApiError> {
        sleep(UNINSTALL_DURATION).await;
        match finalizers::remove(lease).await {
            Ok(()) => {}
            Err(error) if is_permanent(&error) => {
                tracing::warn!(%error, "cannot remove the agent's finalizers")
            }
            Err(error) => return Err(error),
        }
        self.next_finalizer_check = None;
        self.agent.set_has_finalizers(false);
        Ok(())
    }

    fn log_failure(&self, error: &ApiError) {
        match self.agent.feeds_until() {
            Some(until) if until < Duration::MAX => {
                let seconds = (until + TIMING.timeout).saturating_sub(now()).as_secs();
                tracing::error!(%error, "the watchdog resets the node in {seconds} s, unless the agent can renew its Lease");
            }
            _ => tracing::warn!(%error, "a call to the API server failed; retrying"),
        }
    }

    /// Switches to an API server from which the Lease can be read.
    async fn fail_over(&self) {
        let read_the_lease = |api: Api| async move {
            let api = api.with_time_limit(CALL_TIMEOUT);
            lease_api(&api, self.options).read().await?;
            Ok(())
        };
        self.servers.fail_over(read_the_lease).await;
    }
}

fn lease_api<'a>(api: &'a Api, options: &'a AgentOptions) -> WatchdogLeaseApi<'a> {
    WatchdogLeaseApi { api, namespace: &options.namespace, node: &options.node }
}

/// Returns whether the same call would fail again.
fn is_permanent(error: &ApiError) -> bool {
    matches!(error, ApiError::Refused { code: 401 | 403 | 404 | 422, .. })
}

fn log_changes(before: Option<&AgentStatus>, status: &AgentStatus) {
    if before.is_none_or(|before| before.state != status.state) {
        match status.state {
            AgentState::Idle if status.is_resting => {
                tracing::info!("not armed for an hour, because the node went down while it was armed")
            }
            AgentState::Idle => tracing::info!("not armed"),
            AgentState::Watching => {
                tracing::info!("not armed; the agent records when the watchdog would have reset the node")
            }
            AgentState::Changing => {}
            AgentState::Armed => tracing::info!(device = status.device, "armed"),
            AgentState::Testing => tracing::warn!("letting the watchdog reset the node, for a test"),
        }
    }
    if let Some(fault) = &status.fault
        && before.is_none_or(|before| before.fault != status.fault)
    {
        tracing::warn!("cannot arm: {}", fault.cause);
    }
    if let Some(incident) = &status.incident
        && let IncidentKind::WouldReset { seconds } = incident.kind
        && before.is_some_and(|before| before.incident != status.incident)
    {
        tracing::warn!(
            seconds,
            "the agent could not renew its Lease; an armed watchdog would have reset the node"
        );
    }
}
