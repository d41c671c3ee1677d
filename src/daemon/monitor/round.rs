//! One round of the monitor: look at the site, record and tell what has happened, and tune.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::board::{Board, Posted};
use super::metrics::ByResult;
use super::notify::Outbox;
use crate::api::Api;
use crate::api::fence::Store;
use crate::api::history::Stored;
use crate::api::mirror::{Mirror, STALE_AFTER, Snapshot};
use crate::api::tune::Tuner;
use crate::model::ObjectKind;
use crate::oversee::history::{History, Sight};
use crate::oversee::tune::Aim;
use crate::oversee::{Assessment, Judge, Setting};
use crate::predict::{Index, Releases, Timers};
use crate::prevent::tuning::describe;
use crate::recover::fence::overview::Overview;
use crate::report::notice::{BLIND, SEES_AGAIN, notice};

const BLIND_AFTER: Duration = Duration::from_secs(60);
/// Even where nothing changes, an exemption can expire.
const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(3600);
/// A call that hangs must not hold up a round for long.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// Tuning stops after this long, and goes on in the next round.
const TUNING_TIME: Duration = Duration::from_secs(30);

pub struct Rounds {
    pub api: Api,
    pub mirror: Arc<Mirror>,
    pub board: Arc<Board>,
    pub outbox: Outbox,
    pub home: String,
    pub fence_namespace: String,
    pub timers: Box<dyn Fn(&str) -> Timers>,
    /// `None` without `--tune`.
    pub patches: Option<ByResult>,
    pub last: Last,
}

#[derive(Default)]
pub struct Last {
    /// What the last assessment was made from, and when. `None` where that round left work undone.
    basis: Option<(u64, Releases, Instant)>,
    version: String,
    has_told_of_blindness: bool,
}

impl Rounds {
    pub async fn run_one(&mut self) {
        if !self.is_current() {
            return;
        }
        let api = self.api.with_time_limit(TIME_LIMIT);
        let fencer = Store { api: &api, namespace: &self.fence_namespace }.overview().await.ok().flatten();
        let releases = fencer.as_ref().map(Overview::releases).unwrap_or_default();
        let generation = self.mirror.generation();
        let earlier = self.board.read();
        let is_unchanged = self.last.basis.as_ref().is_some_and(|(known, known_releases, at)| {
            *known == generation && *known_releases == releases && at.elapsed() < LOOK_AT_LEAST_EVERY
        });
        if let Some(posted) = earlier.clone().filter(|_| is_unchanged) {
            return self.board.post(Posted { confirmed: Instant::now(), ..posted });
        }

        let Snapshot { mut cluster, policies } = self.mirror.snapshot();
        cluster.set_every_node_fenced(fencer.is_some_and(|fencer| fencer.covers_every_node()));
        if self.last.version.is_empty() {
            self.last.version = api.version().await;
        }
        // Times of Nodes and Pods are by the cluster's clock, which this machine's may differ from.
        let now = api.clock().await.unwrap_or_else(|_| Timestamp::now());
        let setting = Setting { timers: (self.timers)(&self.last.version), now };
        let mut index = Index::new(&cluster);
        index.releases = releases.clone();
        let judge = Judge::new(&cluster, &policies, now);
        let assessment = Arc::new(Assessment::of(&index, &judge, setting));

        let earlier_losses = earlier.as_ref().map(|posted| &posted.assessment.losses);
        let sight =
            Sight { index: &index, timers: setting.timers, now: &assessment, earlier: earlier_losses };
        let mut problems = Vec::new();
        let history = match self.record(&api, &sight).await {
            Ok(history) => Arc::new(history),
            Err(problem) => {
                tracing::warn!(problem, "outages are neither recorded nor posted");
                problems.push(format!("outages are neither recorded nor posted: {problem}"));
                earlier.as_ref().map(|posted| posted.history.clone()).unwrap_or_default()
            }
        };
        drop(earlier);
        let is_open =
            assessment.has_an_outage() || history.outages.iter().any(|outage| outage.ended.is_none());
        let mut posted =
            Posted { assessment: assessment.clone(), history, problems, confirmed: Instant::now() };
        self.board.post(posted.clone());

        let tuner = Tuner { api: &api, index: &index, judge: &judge, aim: Aim::Tune, dry_run: false };
        if let Err(problem) = self.tune(&tuner, &assessment.to_tune).await {
            posted.problems.push(problem);
            self.board.post(posted.clone());
        }
        self.last.basis =
            (!is_open && posted.problems.is_empty()).then(|| (generation, releases, Instant::now()));
    }

    /// Nothing is decided on old data. Each replica tells of that by itself, since it has nowhere to note it.
    fn is_current(&mut self) -> bool {
        let age = self.mirror.age().unwrap_or(Duration::MAX);
        if age > BLIND_AFTER && !self.last.has_told_of_blindness {
            self.last.has_told_of_blindness = true;
            self.outbox.send(BLIND.into());
        } else if age <= STALE_AFTER && std::mem::take(&mut self.last.has_told_of_blindness) {
            self.outbox.send(SEES_AGAIN.into());
        }
        age <= STALE_AFTER
    }

    /// Of several replicas, the one whose write succeeds tells of it.
    async fn record(&self, api: &Api, sight: &Sight<'_>) -> Result<History, String> {
        let stored = Stored::read(api, &self.home).await.map_err(|error| error.to_string())?;
        let before = stored.history()?;
        let mut history = before.clone();
        let turns = if sight.now.blindness().is_none() { history.update(sight) } else { Vec::new() };
        if history == before
            || !stored.replace(api, &self.home, &history).await.map_err(|error| error.to_string())?
        {
            return Ok(history);
        }
        for (turn, node) in turns {
            tracing::info!(node, ?turn, "outage");
            let is_back = sight.index.cluster.node(&node).is_some_and(|node| node.is_ready());
            let outage = history.outages.iter().find(|outage| outage.node == node);
            if let Some(text) =
                outage.and_then(|outage| notice(turn, outage, &sight.now.outage.of_node(&node), is_back))
            {
                self.outbox.send(text);
            }
        }
        Ok(history)
    }

    async fn tune(&self, tuner: &Tuner<'_>, pods: &[usize]) -> Result<(), String> {
        let Some(patches) = &self.patches else { return Ok(()) };
        if let Some(unread) = tuner.index.cluster.unread(ObjectKind::ConfigMap) {
            return Err(format!("nothing is tuned without the policies: {unread}"));
        }
        let started = Instant::now();
        let mut result = Ok(());
        for &id in pods.iter().take_while(|_| started.elapsed() < TUNING_TIME) {
            let (namespace, pod) = (tuner.index.pod(id).namespace(), tuner.index.pod(id).name());
            let label = match tuner.apply(id).await {
                Ok(decision) => {
                    let Some(edit) = decision.as_ref().and_then(|decision| decision.edit()) else { continue };
                    tracing::info!(namespace, pod, seconds = %describe(&edit.changes), "tuned");
                    "ok"
                }
                Err(error) => {
                    tracing::warn!(namespace, pod, %error, "cannot tune a Pod");
                    result = Err(format!("Pod {namespace}/{pod} cannot be tuned: {error}"));
                    "failed"
                }
            };
            patches.get_or_create(&[("result", label)]).inc();
        }
        result
    }
}
