//! Runs one worker for each node. A worker asks for its node's next step, takes it, and asks again.
//!
//! Each worker is a task of its own, so a slow device delays no other node.

mod steps;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use outlive_recover::fence::config::NodeConfig;
use outlive_recover::fence::decide::step::FenceStep;
use outlive_recover::fence::decide::wait_reason::WaitReason;
use outlive_recover::fence::next_step;
use outlive_recover::fence::observe::node::NodeObservations;
use outlive_recover::fence::status::report::NodeReport;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::api::node::NodeVersion;
use super::pods;
use super::replica::FencerReplica;

const WHILE_CALM: Duration = Duration::from_secs(1);
const WHILE_BUSY: Duration = Duration::from_millis(250);
/// The workloads of a healthy node are read this often, unless the cluster is large.
const IMPACT_PERIOD: Duration = Duration::from_secs(60);
/// A watchdog is armed only after its node's workloads are read, and the node is not covered until then.
const IMPACT_PERIOD_WITH_A_WATCHDOG: Duration = Duration::from_secs(10);
const IMPACT_PERIOD_FOR_EACH_NODE: Duration = Duration::from_secs(2);
const CALM_FOR_EACH_NODE: Duration = Duration::from_millis(10);
/// The workers start this far apart, which spreads their routine readings over time.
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
            workers.spawn(NodeWorker::new(replica.clone(), name, machine).run());
            sleep(STAGGER).await;
        }
        sleep(WHILE_CALM).await;
    }
}

struct NodeWorker {
    replica: Arc<FencerReplica>,
    name: String,
    /// The entry of the configuration that the observations belong to.
    machine: NodeConfig,
    observed: NodeObservations,
    /// The version of the Node that the last power reading saw.
    version: Option<NodeVersion>,
    /// The node's report is not made again before this time, unless something happens to the node.
    calm_until: Duration,
    /// When this worker last set the taint.
    released_at: Option<Duration>,
    /// The refusals of the last command. They are kept so that a repeated command does not fill the history.
    refusals: Vec<String>,
}

impl NodeWorker {
    fn new(replica: Arc<FencerReplica>, name: String, machine: NodeConfig) -> NodeWorker {
        NodeWorker {
            replica,
            name,
            machine,
            observed: NodeObservations::default(),
            version: None,
            calm_until: Duration::ZERO,
            released_at: None,
            refusals: Vec::new(),
        }
    }

    /// Returns the node's name once its wiring changes, or the node leaves the configuration.
    async fn run(mut self) -> String {
        let mut last_failure = None;
        while let Some(step) = self.decide() {
            let pause = match &step {
                FenceStep::Wait(WaitReason::Healthy) => Some(WHILE_CALM.min(self.time_until_silent())),
                FenceStep::Wait(_) => Some(WHILE_BUSY),
                // A webhook may drop the annotation each time, and the worker must not spin then.
                FenceStep::AnnotateDistrust(_) => Some(WHILE_BUSY),
                _ => None,
            };
            if step != FenceStep::Wait(WaitReason::Healthy) {
                self.calm_until = Duration::ZERO;
            }
            // A step's future is large, so it is boxed, and an idle worker does not hold its memory.
            let taken = Box::pin(self.take(step)).await;
            match (taken, pause) {
                (Ok(()), Some(pause)) => {
                    last_failure = None;
                    sleep(pause).await;
                }
                (Ok(()), None) => {}
                (Err(error), _) => {
                    let cause = error.to_string();
                    if last_failure.as_ref() != Some(&cause) {
                        tracing::warn!(node = self.name, cause, "a call to the API server fails; retrying");
                        last_failure = Some(cause.clone());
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
        let site = &self.replica.data().site;
        let Some((_, heartbeats)) = site.heartbeats.node(&self.name) else { return Duration::MAX };
        (heartbeats.quiet_since + site.config.suspect_after).saturating_sub(self.replica.now())
    }

    /// Returns `None` if the worker's entry is gone from the configuration, or has different devices now.
    fn decide(&mut self) -> Option<FenceStep> {
        let site = &self.replica.data().site;
        let machine = site.config.nodes.get(&self.name)?;
        if machine.wiring != self.machine.wiring || machine.watchdog != self.machine.watchdog {
            return None;
        }
        // The same wiring may have a new certificate.
        if *machine != self.machine {
            self.machine = machine.clone();
            self.observed.invalidate_power_reading();
        }
        Some(next_step(site, &self.name, &self.observed, self.replica.now()))
    }

    fn publish(&self, reason: &WaitReason) {
        let mut data = self.replica.data();
        let node_report =
            NodeReport::of(&data.site, &self.name, &self.observed, Some(reason), self.replica.now());
        data.node_reports.insert(self.name.clone(), node_report);
    }

    /// Reads a healthy node's workloads now and then, so that whatever would delay its release shows before an outage.
    /// The work for each node grows with the number of nodes, so a large cluster is read less often.
    async fn refresh_healthy_node(&mut self) {
        let replica = &self.replica;
        if replica.now() < self.calm_until {
            return;
        }
        let nodes = u32::try_from(replica.data().site.config.nodes.len()).unwrap_or(u32::MAX);
        let shortest = if self.machine.watchdog { IMPACT_PERIOD_WITH_A_WATCHDOG } else { IMPACT_PERIOD };
        let period = shortest.max(IMPACT_PERIOD_FOR_EACH_NODE * nodes);
        let began = replica.now();
        if self.observed.impact.as_ref().is_none_or(|impact| began >= impact.at + period)
            && let Ok(_permit) = replica.routine_workload_reading.try_acquire()
        {
            match pods::read_workloads(replica, &self.name, &mut self.observed, &[]).await {
                Ok(workloads) => self.observed.update_impact(&workloads, began),
                Err(error) => self.observed.impact_problem = Some(error.to_string()),
            }
        }
        self.publish(&WaitReason::Healthy);
        self.calm_until = replica.now() + CALM_FOR_EACH_NODE * nodes;
    }
}
