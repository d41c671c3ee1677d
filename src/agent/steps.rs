//! Takes the agent's steps, one at a time, and tells it what came of each.

use std::time::Duration;

use outlive_kube::{Api, ApiError, ApiServers};
use outlive_recover::watchdog::agent::{Agent, AgentStep, DeviceState};
use outlive_recover::watchdog::fitness;
use outlive_recover::watchdog::lease::{
    AgentState, AgentStatus, IncidentKind, WatchdogFault, WatchdogFaultKind, WatchdogLease,
};
use outlive_recover::watchdog::timing::TIMING;
use tokio::time::sleep;

use super::device::Feeder;
use super::finalizers;
use super::host::{now, was_suspended};
use crate::fencer::api::watchdog_lease::{StoredLease, WatchdogLeaseApi};
use crate::runtime::Shutdown;

/// After this, another API server is tried.
const TIME_LIMIT: Duration = Duration::from_secs(4);
/// A write may wait 10 s for an admission webhook whose node has died. That must reset no other node.
const TIME_LIMIT_OF_A_WRITE: Duration = Duration::from_secs(12);
const PAUSE: Duration = Duration::from_millis(250);
const AFTER_A_FAILURE: Duration = Duration::from_secs(1);
/// The token of a deleted account lasts for a minute.
const CHECK_THE_ACCOUNT: Duration = Duration::from_secs(20);
/// An uninstall deletes one object after another. By then it has reached them all.
const UNINSTALL: Duration = Duration::from_secs(1);
/// How long a stop waits for the API server, once the device is off.
const TIDY_UP: Duration = Duration::from_secs(10);

pub struct Steps<'a> {
    agent: Agent,
    feeder: Feeder,
    servers: &'a ApiServers,
    namespace: &'a str,
    node: &'a str,
    /// When to check the finalizers again, while there are any.
    next_check: Option<Duration>,
    logged: Option<AgentStatus>,
    is_failing: bool,
}

impl<'a> Steps<'a> {
    pub fn new(
        agent: Agent,
        feeder: Feeder,
        servers: &'a ApiServers,
        namespace: &'a str,
        node: &'a str,
    ) -> Self {
        Steps { agent, feeder, servers, namespace, node, next_check: None, logged: None, is_failing: false }
    }

    pub async fn run(mut self, shutdown: Shutdown) {
        let mut give_up = None;
        while !self.agent.is_revoked() {
            if shutdown.is_requested() {
                self.agent.stop();
                if !self.agent.device_runs() && now() >= *give_up.get_or_insert(now() + TIDY_UP) {
                    return;
                }
            }
            self.agent.time_is(now());
            let step = self.agent.next(now());
            if step == AgentStep::Exit {
                if self.agent.device_runs() {
                    tracing::error!("the watchdog cannot be stopped, and is about to reset the node");
                }
                return;
            }
            let taken = self.take(step).await;
            self.feeder.feed_until(self.agent.feeds_until());
            if let Err(error) = taken {
                if !std::mem::replace(&mut self.is_failing, true) {
                    self.log_the_failure(&error);
                }
                self.fail_over().await;
                sleep(AFTER_A_FAILURE).await;
            }
        }
        self.feeder.feed_until(None);
        tracing::error!(
            "the fencer has declared this boot dead, but the watchdog did not reset it; reboot the node"
        );
        shutdown.requested().await;
    }

    async fn take(&mut self, step: AgentStep) -> Result<(), ApiError> {
        let limit = if matches!(step, AgentStep::Write(_)) { TIME_LIMIT_OF_A_WRITE } else { TIME_LIMIT };
        let api = self.servers.current().with_time_limit(limit);
        let lease = WatchdogLeaseApi { api: &api, namespace: self.namespace, node: self.node };
        match step {
            AgentStep::Read => {
                let answer = lease.read().await?.map(|answer| self.see(answer));
                self.agent.read(answer, now());
                self.inspect();
            }
            AgentStep::Write(claim) => self.write(lease, claim).await?,
            AgentStep::OpenDevice => self.device_is(self.feeder.open().map(|()| DeviceState::Open)),
            AgentStep::StopDevice => {
                self.device_is(
                    self.feeder
                        .stop()
                        .map(|()| DeviceState::Closed)
                        .map_err(|fault| (fault, DeviceState::Stuck)),
                );
            }
            AgentStep::SetFinalizers => self.set_finalizers(lease).await?,
            AgentStep::RemoveFinalizers => self.remove_finalizers(lease).await?,
            AgentStep::Wait if self.agent.is_armed() && self.next_check.is_some_and(|time| now() >= time) => {
                self.set_finalizers(lease).await?;
            }
            AgentStep::Wait | AgentStep::Exit => sleep(PAUSE).await,
        }
        Ok(())
    }

    async fn write(&mut self, lease: WatchdogLeaseApi<'_>, claim: AgentStatus) -> Result<(), ApiError> {
        self.agent.sends();
        let sent = now();
        let Some(answer) = lease.write(&claim).await? else {
            sleep(PAUSE).await;
            return Ok(());
        };
        let answer = self.see(answer);
        self.agent.wrote(answer, sent, now());
        self.inspect();
        if std::mem::take(&mut self.is_failing) {
            tracing::info!("it renews its Lease again");
        }
        log_changes(self.logged.as_ref(), &claim);
        self.logged = Some(claim);
        Ok(())
    }

    fn see(&mut self, answer: StoredLease) -> WatchdogLease {
        if answer.has_finalizer && self.next_check.is_none() {
            self.next_check = Some(now());
            self.agent.finalizers_are(true);
        }
        WatchdogLease::of(&answer.lease)
    }

    fn inspect(&mut self) {
        // A device that runs has passed a closer look.
        let of_the_device = if self.agent.device_runs() { None } else { self.feeder.inspect() };
        self.agent.inspected(of_the_device.or_else(|| was_suspended().then(fitness::was_suspended)));
    }

    fn device_is(&mut self, outcome: Result<DeviceState, (WatchdogFault, DeviceState)>) {
        match outcome {
            Ok(device) => self.agent.device_is(device),
            Err((fault, device)) => {
                self.agent.fail(fault, now());
                self.agent.device_is(device);
            }
        }
    }

    async fn set_finalizers(&mut self, lease: WatchdogLeaseApi<'_>) -> Result<(), ApiError> {
        let cause = match finalizers::set(lease).await {
            Ok(true) => {
                self.next_check = Some(now() + CHECK_THE_ACCOUNT);
                self.agent.finalizers_are(true);
                return Ok(());
            }
            Ok(false) => "its agent's account or role is being deleted".into(),
            Err(error) if is_for_good(&error) => format!("its agent cannot set its finalizers: {error}"),
            Err(error) => return Err(error),
        };
        self.agent.fail(WatchdogFault::new(WatchdogFaultKind::Account, cause), now());
        Ok(())
    }

    async fn remove_finalizers(&mut self, lease: WatchdogLeaseApi<'_>) -> Result<(), ApiError> {
        sleep(UNINSTALL).await;
        match finalizers::remove(lease).await {
            Err(error) if is_for_good(&error) => tracing::warn!(%error, "cannot remove its finalizers"),
            removed => removed?,
        }
        self.next_check = None;
        self.agent.finalizers_are(false);
        Ok(())
    }

    fn log_the_failure(&self, error: &ApiError) {
        match self.agent.feeds_until().filter(|until| *until < Duration::MAX) {
            Some(until) => {
                let seconds = (until + TIMING.timeout).saturating_sub(now()).as_secs();
                tracing::error!(%error, "unless it can renew its Lease, the watchdog resets the node in {seconds} s");
            }
            None => tracing::warn!(%error, "a call fails; retrying"),
        }
    }

    async fn fail_over(&self) {
        let answers = |api: Api| async move {
            let api = api.with_time_limit(TIME_LIMIT);
            Ok(WatchdogLeaseApi { api: &api, namespace: self.namespace, node: self.node }
                .read()
                .await
                .map(drop)?)
        };
        self.servers.fail_over(answers).await;
    }
}

fn is_for_good(error: &ApiError) -> bool {
    matches!(error, ApiError::Refused { code: 401 | 403 | 404 | 422, .. })
}

fn log_changes(before: Option<&AgentStatus>, claim: &AgentStatus) {
    if before.is_none_or(|before| before.duty != claim.duty) {
        match claim.duty {
            AgentState::Idle if claim.rests => {
                tracing::info!("not armed for an hour, since the node went down while armed")
            }
            AgentState::Idle => tracing::info!("not armed"),
            AgentState::Watching => tracing::info!("not armed; it records when it would have reset the node"),
            AgentState::Changing => {}
            AgentState::Armed => tracing::info!(device = claim.device, "armed"),
            AgentState::Testing => tracing::warn!("letting the watchdog reset the node, for a test"),
        }
    }
    if let Some(fault) = &claim.fault
        && before.is_none_or(|before| before.fault != claim.fault)
    {
        tracing::warn!("cannot arm: {}", fault.cause);
    }
    if let Some(IncidentKind::WouldReset { seconds }) = claim.incident.as_ref().map(|incident| &incident.what)
        && before.is_some_and(|before| before.incident != claim.incident)
    {
        tracing::warn!(seconds, "it could not renew its Lease; armed, it would have reset the node");
    }
}
