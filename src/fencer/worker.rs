//! Takes the steps for one node. Each node has a task of its own, so a slow device delays no other.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use outlive_kube::Error;
use outlive_recover::fence::config::Machine;
use outlive_recover::fence::config::device::Power;
use outlive_recover::fence::decide::distrust;
use outlive_recover::fence::decide::step::{Change, Step, Switch};
use outlive_recover::fence::decide::wait_reason::Hold;
use outlive_recover::fence::event::{Note, Reason};
use outlive_recover::fence::next_step;
use outlive_recover::fence::observe::node::{Dossier, Survey};
use outlive_recover::fence::status::report::Standing;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::api::node::{self, Version};
use super::power_reading::Looker;
use super::replica::Replica;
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
pub async fn run_one_for_each_node(replica: &Arc<Replica>) -> Result<()> {
    let mut running = BTreeSet::new();
    let mut workers = JoinSet::new();
    loop {
        while let Some(ended) = workers.try_join_next() {
            running.remove(&ended?);
        }
        let mut names = Vec::from_iter(replica.known().memory.config.nodes.keys().cloned());
        names.retain(|name| !running.contains(name));
        for name in names {
            let Some(machine) = replica.known().memory.config.nodes.get(&name).cloned() else { continue };
            running.insert(name.clone());
            let dossier = Dossier::default();
            workers.spawn(
                Worker {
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

struct Worker {
    replica: Arc<Replica>,
    name: String,
    /// The entry that the dossier is about.
    machine: Machine,
    dossier: Dossier,
    /// Of the Node that was last looked at.
    version: Option<Version>,
    /// Until then its standing is not worked out again, unless something happens to the node.
    calm_until: Duration,
    /// When this worker last set the taint.
    released_at: Option<Duration>,
    /// What was told of the last command, so that a repeated one does not fill the history.
    refusals: Vec<String>,
}

impl Worker {
    /// Returns the node's name once its wiring changes, or it leaves the configuration.
    async fn run(mut self) -> String {
        let mut last_failure = None;
        while let Some(step) = self.decide() {
            let pause = match &step {
                Step::Wait(Hold::Heard) => Some(WHILE_CALM.min(self.time_until_silent())),
                Step::Wait(_) => Some(WHILE_BUSY),
                // A webhook may drop the annotation each time.
                Step::AnnotateDistrust(_) => Some(WHILE_BUSY),
                _ => None,
            };
            if step != Step::Wait(Hold::Heard) {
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
                    self.publish(&Hold::CallFails(cause));
                    sleep(WHILE_CALM).await;
                }
            }
        }
        self.replica.known().standings.remove(&self.name);
        self.name
    }

    fn time_until_silent(&self) -> Duration {
        let memory = &self.replica.known().memory;
        let Some((_, pulse)) = memory.hearing.node(&self.name) else { return Duration::MAX };
        (pulse.quiet_since + memory.config.suspect_after).saturating_sub(self.replica.now())
    }

    fn decide(&mut self) -> Option<Step> {
        let memory = &self.replica.known().memory;
        let machine = memory.config.nodes.get(&self.name)?;
        if machine.wiring != self.machine.wiring || machine.watchdog != self.machine.watchdog {
            return None;
        }
        // The same wiring may have a new certificate.
        if *machine != self.machine {
            self.machine = machine.clone();
            self.dossier.void_the_look();
        }
        Some(next_step(memory, &self.name, &self.dossier, self.replica.now()))
    }

    async fn take(&mut self, step: Step) -> Result<(), Error> {
        match step {
            Step::Wait(Hold::Heard) => {
                self.rest().await;
                Ok(())
            }
            Step::Wait(hold) => {
                self.publish(&hold);
                Ok(())
            }
            Step::Look => self.look().await,
            Step::Survey => self.survey().await,
            Step::Change { what, by } => self.change(what, by).await,
            Step::MarkPods => self.mark_pods().await,
            Step::KeepPods(edits) => pods::keep(&self.replica, &mut self.dossier, &edits).await,
            Step::RestorePods(edits) => {
                pods::restore(&self.replica, &self.name, &mut self.dossier, &edits).await
            }
            Step::FinishEvictions => {
                pods::finish_evictions(&self.replica, &self.name, &mut self.dossier).await
            }
            Step::Write(_) => self.write().await,
            Step::EditLease(edit) => watchdogs::edit(&self.replica, &self.name, &edit).await,
            Step::AnnotateDistrust(value) => {
                self.dossier.void_the_look();
                node::annotate(&self.replica.api(), &self.name, distrust::ANNOTATION, value.as_deref()).await
            }
            Step::Rescue => {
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
        let refusals = self.send(Switch { to: Power::On, entries, by: Duration::MAX }).await;
        refusals.iter().for_each(|refusal| tracing::warn!(node = self.name, "{refusal}"));
        self.dossier.next_rescue =
            if refusals.is_empty() { Duration::MAX } else { self.replica.now() + BETWEEN_RESCUES };
    }

    fn publish(&self, hold: &Hold) {
        let mut known = self.replica.known();
        let standing = Standing::of(&known.memory, &self.name, &self.dossier, Some(hold), self.replica.now());
        known.standings.insert(self.name.clone(), standing);
    }

    async fn look(&mut self) -> Result<(), Error> {
        let last = self.dossier.last_look();
        let completes_a_release =
            self.replica.now() < self.released_at.map_or(Duration::ZERO, |at| at + COMPLETING);
        let looker = Looker { replica: &self.replica, node: &self.name, devices: &self.machine.power, last };
        let Some((look, version)) = looker.look(completes_a_release).await? else {
            self.released_at = None;
            return Ok(());
        };
        self.dossier.see(look);
        self.version = Some(version);
        Ok(())
    }

    async fn survey(&mut self) -> Result<(), Error> {
        let replica = &self.replica;
        let _permit = replica.surveys.acquire().await;
        let began = replica.now();
        let release = replica.known().memory.state().record(&self.name).release.clone();
        let awaited = release.map(|release| release.awaited).unwrap_or_default();
        let holdings = pods::survey(replica, &self.name, &mut self.dossier, &awaited)
            .await
            .map_err(|error| error.to_string());
        self.dossier.see_survey(Survey { began, ended: replica.now(), holdings });
        Ok(())
    }

    /// Keeps the outlook current, so that what would hold a release back shows before the outage. The more nodes
    /// there are, the more seldom, since the work for each grows with their number.
    async fn rest(&mut self) {
        let replica = &self.replica;
        if replica.now() < self.calm_until {
            return;
        }
        let nodes = u32::try_from(replica.known().memory.config.nodes.len()).unwrap_or(u32::MAX);
        let shortest =
            if self.machine.watchdog { SHORTEST_OUTLOOK_WITH_A_WATCHDOG } else { SHORTEST_OUTLOOK };
        let period = shortest.max(OUTLOOK_FOR_EACH_NODE * nodes);
        let began = replica.now();
        if self.dossier.outlook.as_ref().is_none_or(|outlook| began >= outlook.at + period)
            && let Ok(_permit) = replica.routine_survey.try_acquire()
        {
            match pods::survey(replica, &self.name, &mut self.dossier, &[]).await {
                Ok(holdings) => self.dossier.foresee(&holdings, began),
                Err(error) => self.dossier.outlook_problem = Some(error.to_string()),
            }
        }
        self.publish(&Hold::Heard);
        self.calm_until = replica.now() + CALM_FOR_EACH_NODE * nodes;
    }

    async fn change(&mut self, what: Change, by: Duration) -> Result<(), Error> {
        self.dossier.void_the_look();
        let (Some(version), Some(time_left)) = (self.version.take(), by.checked_sub(self.replica.now()))
        else {
            return Ok(());
        };
        if matches!(what, Change::Taint | Change::TaintAroundKeptPods) {
            self.released_at = Some(self.replica.now());
        }
        let api = self.replica.api().with_time_limit(time_left);
        node::change(&api, &self.name, &version, what, self.replica.clock()).await
    }

    async fn mark_pods(&mut self) -> Result<(), Error> {
        let Some(Survey { holdings: Ok(holdings), .. }) = &mut self.dossier.survey else { return Ok(()) };
        for pod in holdings.pods.iter_mut().filter(|pod| pod.ready) {
            node::mark_not_ready(&self.replica.api(), pod, self.replica.clock()).await?;
            pod.ready = false;
        }
        Ok(())
    }

    async fn write(&mut self) -> Result<(), Error> {
        let replica = self.replica.clone();
        let mut version = replica.state_version.lock().await;
        // Another worker may have written while this one waited for the lock.
        let Some(Step::Write(write)) = self.decide() else { return Ok(()) };
        if !replica.write_state(&mut version, write.state).await? {
            return Ok(());
        }
        drop(version);
        if let Some(note) = write.note {
            replica.tell(note);
        }
        match write.switch {
            Some(switch) => self.switch(switch).await,
            None => Ok(()),
        }
    }

    /// Returns a sentence for each device that did not take the command.
    async fn send(&mut self, Switch { to, entries, by }: Switch) -> Vec<String> {
        self.dossier.void_the_look();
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

    async fn switch(&mut self, switch: Switch) -> Result<(), Error> {
        self.released_at = None;
        let mut refusals = self.send(switch).await;
        let told = std::mem::replace(&mut self.refusals, refusals.clone());
        refusals.retain(|message| !told.contains(message));
        let replica = &self.replica;
        for message in refusals {
            let note = Note { node: self.name.clone(), reason: Reason::SwitchFailed, message };
            replica.tell(note.clone());
            let mut version = replica.state_version.lock().await;
            let mut state = replica.known().memory.state().clone();
            if replica.known().memory.state_problem.is_none() {
                state.writes += 1;
                state.remember(&note, replica.clock());
                replica.write_state(&mut version, state).await?;
            }
        }
        Ok(())
    }
}
