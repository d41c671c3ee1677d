//! Takes the steps for one node. Each node has a task of its own, so a slow device delays no other.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use outlive_kube::ApiError;
use outlive_recover::fence::config::NodeConfig;
use outlive_recover::fence::config::device::Power;
use outlive_recover::fence::decide::distrust;
use outlive_recover::fence::decide::step::{FenceStep, NodeChange, PowerCommand};
use outlive_recover::fence::decide::wait_reason::WaitReason;
use outlive_recover::fence::event::{EventReason, FenceEvent};
use outlive_recover::fence::next_step;
use outlive_recover::fence::observe::node::{NodeObservations, WorkloadReading};
use outlive_recover::fence::status::report::NodeReport;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::api::node::{self, NodeVersion};
use super::power_reading::PowerReader;
use super::replica::FencerReplica;
use super::{pods, watchdogs};

const WHILE_CALM: Duration = Duration::from_secs(1);
const WHILE_BUSY: Duration = Duration::from_millis(250);
const SHORTEST_OUTLOOK: Duration = Duration::from_secs(60);
/// A watchdog is armed on the outlook, and its node is not covered until then.
const SHORTEST_OUTLOOK_WITH_A_WATCHDOG: Duration = Duration::from_secs(10);
const OUTLOOK_FOR_EACH_NODE: Duration = Duration::from_secs(2);
const CALM_FOR_EACH_NODE: Duration = Duration::from_millis(10);
/// For this long after its taint, a node's slow devices are not read, so that its workloads do not wait for them.
const COMPLETING: Duration = Duration::from_secs(9);
const BETWEEN_RESCUES: Duration = Duration::from_secs(5);
/// Spreads the nodes' routine readings over time.
const STAGGER: Duration = Duration::from_millis(20);

/// Returns only if a worker has panicked.
pub async fn run_one_for_each_node(replica: &Arc<FencerReplica>) -> Result<()> {
    let mut running = BTreeSet::new();
    let mut workers = JoinSet::new();
    loop {
        while let Some(ended) = workers.try_join_next() {
            running.remove(&ended?);
        }
        let mut names = Vec::from_iter(replica.data().site.config.nodes.keys().cloned());
        names.retain(|name| !running.contains(name));
        for name in names {
            let Some(machine) = replica.data().site.config.nodes.get(&name).cloned() else { continue };
            running.insert(name.clone());
            let dossier = NodeObservations::default();
            workers.spawn(
                NodeWorker {
                    replica: replica.clone(),
                    name,
                    machine,
                    dossier,
                    version: None,
                    calm_until: Duration::ZERO,
                    released_at: None,
                    refusals: Vec::new(),
                }
                .run(),
            );
            sleep(STAGGER).await;
        }
        sleep(WHILE_CALM).await;
    }
}

struct NodeWorker {
    replica: Arc<FencerReplica>,
    name: String,
    /// The entry that the dossier is about.
    machine: NodeConfig,
    dossier: NodeObservations,
    /// Of the Node that was last looked at.
    version: Option<NodeVersion>,
    /// Until then its standing is not worked out again, unless something happens to the node.
    calm_until: Duration,
    /// When this worker last set the taint.
    released_at: Option<Duration>,
    /// What was told of the last command, so that a repeated one does not fill the history.
    refusals: Vec<String>,
}

impl NodeWorker {
    /// Returns the node's name once its wiring changes, or it leaves the configuration.
    async fn run(mut self) -> String {
        let mut last_failure = None;
        while let Some(step) = self.decide() {
            let pause = match &step {
                FenceStep::Wait(WaitReason::Heard) => Some(WHILE_CALM.min(self.time_until_silent())),
                FenceStep::Wait(_) => Some(WHILE_BUSY),
                // A webhook may drop the annotation each time.
                FenceStep::AnnotateDistrust(_) => Some(WHILE_BUSY),
                _ => None,
            };
            if step != FenceStep::Wait(WaitReason::Heard) {
                self.calm_until = Duration::ZERO;
            }
            // A step's future is large, so an idle worker keeps none.
            let taken = Box::pin(self.take(step)).await;
            match (taken, pause) {
                (Ok(()), Some(pause)) => {
                    last_failure = None;
                    sleep(pause).await;
                }
                (Ok(()), None) => {}
                (Err(error), _) => {
                    let cause = error.to_string();
                    if last_failure.replace(cause.clone()).as_ref() != Some(&cause) {
                        tracing::warn!(node = self.name, cause, "a call to the API server fails; retrying");
                    }
                    self.publish(&WaitReason::CallFails(cause));
                    sleep(WHILE_CALM).await;
                }
            }
        }
        self.replica.data().node_reports.remove(&self.name);
        self.name
    }

    fn time_until_silent(&self) -> Duration {
        let memory = &self.replica.data().site;
        let Some((_, pulse)) = memory.heartbeats.node(&self.name) else { return Duration::MAX };
        (pulse.quiet_since + memory.config.suspect_after).saturating_sub(self.replica.now())
    }

    fn decide(&mut self) -> Option<FenceStep> {
        let memory = &self.replica.data().site;
        let machine = memory.config.nodes.get(&self.name)?;
        if machine.wiring != self.machine.wiring || machine.watchdog != self.machine.watchdog {
            return None;
        }
        // The same wiring may have a new certificate.
        if *machine != self.machine {
            self.machine = machine.clone();
            self.dossier.invalidate_power_reading();
        }
        Some(next_step(memory, &self.name, &self.dossier, self.replica.now()))
    }

    async fn take(&mut self, step: FenceStep) -> Result<(), ApiError> {
        match step {
            FenceStep::Wait(WaitReason::Heard) => {
                self.rest().await;
                Ok(())
            }
            FenceStep::Wait(hold) => {
                self.publish(&hold);
                Ok(())
            }
            FenceStep::ReadPower => self.look().await,
            FenceStep::ReadWorkloads => self.survey().await,
            FenceStep::Change { what, by } => self.change(what, by).await,
            FenceStep::MarkPods => self.mark_pods().await,
            FenceStep::KeepPods(edits) => pods::keep(&self.replica, &mut self.dossier, &edits).await,
            FenceStep::RestorePods(edits) => {
                pods::restore(&self.replica, &self.name, &mut self.dossier, &edits).await
            }
            FenceStep::FinishEvictions => {
                pods::finish_evictions(&self.replica, &self.name, &mut self.dossier).await
            }
            FenceStep::Write(_) => self.write().await,
            FenceStep::EditLease(edit) => watchdogs::edit(&self.replica, &self.name, &edit).await,
            FenceStep::AnnotateDistrust(value) => {
                self.dossier.invalidate_power_reading();
                node::annotate(&self.replica.api(), &self.name, distrust::ANNOTATION, value.as_deref()).await
            }
            FenceStep::EmergencyPowerOn => {
                self.rescue().await;
                Ok(())
            }
        }
    }

    async fn rescue(&mut self) {
        tracing::warn!(
            node = self.name,
            "no API server answers since it was switched off, so it is switched on"
        );
        let entries = (0..self.machine.power.len()).collect();
        let refusals = self.send(PowerCommand { to: Power::On, entries, by: Duration::MAX }).await;
        refusals.iter().for_each(|refusal| tracing::warn!(node = self.name, "{refusal}"));
        self.dossier.next_emergency_power_on =
            if refusals.is_empty() { Duration::MAX } else { self.replica.now() + BETWEEN_RESCUES };
    }

    fn publish(&self, hold: &WaitReason) {
        let mut known = self.replica.data();
        let standing = NodeReport::of(&known.site, &self.name, &self.dossier, Some(hold), self.replica.now());
        known.node_reports.insert(self.name.clone(), standing);
    }

    async fn look(&mut self) -> Result<(), ApiError> {
        let last = self.dossier.last_power_reading();
        let completes_a_release =
            self.replica.now() < self.released_at.map_or(Duration::ZERO, |at| at + COMPLETING);
        let looker =
            PowerReader { replica: &self.replica, node: &self.name, devices: &self.machine.power, last };
        let Some((look, version)) = looker.look(completes_a_release).await? else {
            self.released_at = None;
            return Ok(());
        };
        self.dossier.see_power(look);
        self.version = Some(version);
        Ok(())
    }

    async fn survey(&mut self) -> Result<(), ApiError> {
        let replica = &self.replica;
        let _permit = replica.workload_readings.acquire().await;
        let began = replica.now();
        let release = replica.data().site.state().record(&self.name).release.clone();
        let awaited = release.map(|release| release.awaited).unwrap_or_default();
        let holdings = pods::survey(replica, &self.name, &mut self.dossier, &awaited)
            .await
            .map_err(|error| error.to_string());
        self.dossier.see_workloads(WorkloadReading { began, ended: replica.now(), workloads: holdings });
        Ok(())
    }

    /// Keeps the outlook current, so that what would hold a release back shows before the outage. The more nodes
    /// there are, the more seldom, since the work for each grows with their number.
    async fn rest(&mut self) {
        let replica = &self.replica;
        if replica.now() < self.calm_until {
            return;
        }
        let nodes = u32::try_from(replica.data().site.config.nodes.len()).unwrap_or(u32::MAX);
        let shortest =
            if self.machine.watchdog { SHORTEST_OUTLOOK_WITH_A_WATCHDOG } else { SHORTEST_OUTLOOK };
        let period = shortest.max(OUTLOOK_FOR_EACH_NODE * nodes);
        let began = replica.now();
        if self.dossier.impact.as_ref().is_none_or(|outlook| began >= outlook.at + period)
            && let Ok(_permit) = replica.routine_workload_reading.try_acquire()
        {
            match pods::survey(replica, &self.name, &mut self.dossier, &[]).await {
                Ok(holdings) => self.dossier.update_impact(&holdings, began),
                Err(error) => self.dossier.impact_problem = Some(error.to_string()),
            }
        }
        self.publish(&WaitReason::Heard);
        self.calm_until = replica.now() + CALM_FOR_EACH_NODE * nodes;
    }

    async fn change(&mut self, what: NodeChange, by: Duration) -> Result<(), ApiError> {
        self.dossier.invalidate_power_reading();
        let (Some(version), Some(time_left)) = (self.version.take(), by.checked_sub(self.replica.now()))
        else {
            return Ok(());
        };
        if matches!(what, NodeChange::Taint | NodeChange::TaintAroundKeptPods) {
            self.released_at = Some(self.replica.now());
        }
        let api = self.replica.api().with_time_limit(time_left);
        node::change(&api, &self.name, &version, what, self.replica.clock()).await
    }

    async fn mark_pods(&mut self) -> Result<(), ApiError> {
        let Some(WorkloadReading { workloads: Ok(holdings), .. }) = &mut self.dossier.workloads else {
            return Ok(());
        };
        for pod in holdings.pods.iter_mut().filter(|pod| pod.ready) {
            node::mark_not_ready(&self.replica.api(), pod, self.replica.clock()).await?;
            pod.ready = false;
        }
        Ok(())
    }

    async fn write(&mut self) -> Result<(), ApiError> {
        let replica = self.replica.clone();
        let mut version = replica.state_version.lock().await;
        // Another worker may have written while this one waited for the lock.
        let Some(FenceStep::Write(write)) = self.decide() else { return Ok(()) };
        if !replica.write_state(&mut version, write.state).await? {
            return Ok(());
        }
        drop(version);
        if let Some(note) = write.event {
            replica.record_event(note);
        }
        match write.command {
            Some(switch) => self.switch(switch).await,
            None => Ok(()),
        }
    }

    /// Returns a sentence for each device that did not take the command.
    async fn send(&mut self, PowerCommand { to, entries, by }: PowerCommand) -> Vec<String> {
        self.dossier.invalidate_power_reading();
        let replica = &self.replica;
        let switch = async |entry: usize| {
            let device = &self.machine.power[entry];
            let switched = if replica.now() < by {
                replica.power.switch(device, to).await
            } else {
                Err("the reading had become too old, so no command was sent".into())
            };
            switched.err().map(|cause| format!("Cannot switch {device} {}: {cause}.", to.name()))
        };
        join_all(entries.into_iter().map(switch)).await.into_iter().flatten().collect()
    }

    async fn switch(&mut self, switch: PowerCommand) -> Result<(), ApiError> {
        self.released_at = None;
        let mut refusals = self.send(switch).await;
        let told = std::mem::replace(&mut self.refusals, refusals.clone());
        refusals.retain(|message| !told.contains(message));
        let replica = &self.replica;
        for message in refusals {
            let note = FenceEvent { node: self.name.clone(), reason: EventReason::SwitchFailed, message };
            replica.record_event(note.clone());
            let mut version = replica.state_version.lock().await;
            let mut state = replica.data().site.state().clone();
            if replica.data().site.state_problem.is_none() {
                state.writes += 1;
                state.add_to_history(&note, replica.clock());
                replica.write_state(&mut version, state).await?;
            }
        }
        Ok(())
    }
}
