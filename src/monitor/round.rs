//! One round of the monitor: look at the site, record and tell what has happened, and tune.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_kube::Api;
use outlive_model::ObjectKind;
use outlive_predict::{ClusterIndex, ReleaseSchedule, Timers};
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::tuning::describe;
use outlive_recover::fence::state::HistoryEntry;
use outlive_recover::fence::status::overview::FencerOverview;

use super::decide::history::ClusterView;
use super::decide::{Assessment, AssessmentTime};
use super::latest_report::{LatestReport, RoundReport};
use super::metrics::CounterByResult;
use super::mirror::{ClusterMirror, MirrorSnapshot, STALE_AFTER};
use super::record_keeper::RecordKeeper;
use crate::cluster::installation;
use crate::fencer::api::FencerStore;
use crate::report::notice::{self, FencerHistory};
use crate::runtime::Readiness;
use crate::tune::apply::Tuner;
use crate::tune::decide::TuneGoal;

/// Even where nothing changes, an exemption can expire.
const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(3600);
/// A long `--interval` must not hold back the fencer's messages, or those that another replica has left.
const READ_AT_LEAST_EVERY: Duration = Duration::from_secs(15);
const SYNC_POLL: Duration = Duration::from_millis(100);
/// Nodes that fall silent together are told of in one round.
const GATHERING_TIME: Duration = Duration::from_secs(1);
/// A call that hangs must not hold up a round for long.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// Tuning stops after this long, and goes on in the next round.
const TUNING_TIME: Duration = Duration::from_secs(30);

pub struct Rounds {
    pub api: Api,
    pub mirror: Arc<ClusterMirror>,
    pub board: Arc<LatestReport>,
    pub keeper: Arc<RecordKeeper>,
    pub fence_namespace: String,
    pub timers: Box<dyn Fn(&str) -> Timers>,
    /// `None` without `--tune`.
    pub patches: Option<CounterByResult>,
    pub last: PreviousRound,
}

#[derive(Default)]
pub struct PreviousRound {
    /// What the last assessment was made from, and when. `None` where that round left work undone.
    basis: Option<(u64, ReleaseSchedule, Instant)>,
    version: String,
    tuning_problem: Option<String>,
}

impl Rounds {
    /// Runs for ever.
    pub async fn run(&mut self, interval: Duration, readiness: &Readiness) {
        let mut next_look = Instant::now();
        loop {
            let (started, was_synced) = (Instant::now(), self.mirror.age().is_some());
            let looks = was_synced && started >= next_look;
            if looks {
                next_look = started + interval;
            }
            self.run_one(looks).await;
            if looks {
                readiness.set_ready();
            }
            let next_read = started + READ_AT_LEAST_EVERY;
            let next = if was_synced { next_read.min(next_look) } else { next_read };
            tokio::select! {
                () = tokio::time::sleep_until(next.into()) => {}
                () = self.first_sync(), if !was_synced => {}
                // An outage that is shorter than the interval would pass unseen.
                () = self.mirror.node_falls_silent() => {
                    tokio::time::sleep(GATHERING_TIME).await;
                    next_look = Instant::now();
                }
            }
        }
    }

    async fn first_sync(&self) {
        while self.mirror.age().is_none() {
            tokio::time::sleep(SYNC_POLL).await;
        }
    }

    /// Without `looks`, it only reads the record and the fencer's history.
    async fn run_one(&mut self, looks: bool) {
        let api = self.api.with_time_limit(TIME_LIMIT);
        self.keeper.sync().await;
        let store = FencerStore { api: &api, namespace: &self.fence_namespace };
        let (overview, entries, clock) =
            tokio::join!(store.overview(), self.read_history(&store), api.clock());
        // Times of Nodes and Pods are by the cluster's clock, which this machine's may differ from.
        let now = clock.unwrap_or_else(|_| Timestamp::now());
        let started = now - self.keeper.uptime();
        let history = entries.as_deref().map(|entries| FencerHistory { entries, started });

        // No outage is decided on old data. The fencer's history is read directly, so it is never old.
        let is_current = self.mirror.age().is_some_and(|age| age <= STALE_AFTER);
        if looks && is_current {
            self.look(&api, overview.ok().flatten(), history, now).await;
        } else if self.board.read().is_some() || self.keeper.uptime() > STALE_AFTER {
            // Just after the start it waits for the first look, which tells what of the history is still news.
            self.record(None, history).await;
        }
        if let Some(posted) = self.board.read() {
            self.show(posted.assessment, posted.confirmed);
        }
    }

    /// It is empty where no fencer runs, and `None` where it cannot be read.
    async fn read_history(&self, store: &FencerStore<'_>) -> Option<Vec<HistoryEntry>> {
        let state = store.state().await.map_err(|error| error.to_string()).and_then(|stored| stored.state());
        self.keeper.lock().fencer_problem = state.as_ref().err().cloned();
        state.ok().map(|state| state.history)
    }

    async fn look(
        &mut self,
        api: &Api,
        fencer: Option<FencerOverview>,
        history: Option<FencerHistory<'_>>,
        now: Timestamp,
    ) {
        let releases = fencer.as_ref().map(FencerOverview::releases).unwrap_or_default();
        let generation = self.mirror.generation();
        let earlier = self.board.read().map(|posted| posted.assessment);
        let is_unchanged = self.last.basis.as_ref().is_some_and(|(known, known_releases, at)| {
            *known == generation && *known_releases == releases && at.elapsed() < LOOK_AT_LEAST_EVERY
        });
        if let Some(earlier) = &earlier
            && is_unchanged
            && !self.keeper.lock().record.history.is_following_an_outage()
        {
            self.record(None, history).await;
            return self.show(earlier.clone(), Instant::now());
        }

        let MirrorSnapshot { mut cluster, policies } = self.mirror.snapshot();
        cluster.set_every_node_fenced(fencer.is_some_and(|fencer| fencer.covers_every_node()));
        if self.last.version.is_empty() {
            self.last.version = api.version().await;
        }
        let setting = AssessmentTime { timers: (self.timers)(&self.last.version), now };
        let mut index = ClusterIndex::new(&cluster);
        index.releases = releases.clone();
        let judge = PolicyResolver::new(&cluster, &policies, now);
        let assessment = Arc::new(Assessment::of(&index, &judge, setting));

        let sight = ClusterView {
            index: &index,
            timers: setting.timers,
            assessment: &assessment,
            earlier_forecast: earlier.as_ref().map(|earlier| &earlier.losses),
        };
        self.record(assessment.blindness().is_none().then_some(&sight), history).await;
        drop(earlier);
        self.show(assessment.clone(), Instant::now());

        let tuner = Tuner { api, index: &index, resolver: &judge, goal: TuneGoal::Tune, dry_run: false };
        self.last.tuning_problem = self.tune(&tuner, &assessment.to_tune).await.err();
        let is_done = !assessment.has_an_outage() && self.last.tuning_problem.is_none();
        self.last.basis = is_done.then(|| (generation, releases, Instant::now()));
    }

    /// What is decided is in memory before it is written, so a write that fails or is cut short loses nothing.
    async fn record(&self, sight: Option<&ClusterView<'_>>, history: Option<FencerHistory<'_>>) {
        let has_changed = {
            let mut memory = self.keeper.lock();
            let before = memory.record.clone();
            for message in notice::catch_up(&mut memory.record, sight, history, Timestamp::now()) {
                memory.queue(message);
            }
            memory.record != before
        };
        if has_changed {
            self.keeper.sync().await;
        }
    }

    fn show(&self, assessment: Arc<Assessment>, confirmed: Instant) {
        let memory = self.keeper.lock();
        let history = Arc::new(memory.record.history.clone());
        let mut problems = memory.problems();
        problems.extend(self.last.tuning_problem.clone());
        self.board.post(RoundReport { assessment, history, problems, confirmed });
    }

    async fn tune(&self, tuner: &Tuner<'_>, pods: &[usize]) -> Result<(), String> {
        let Some(patches) = &self.patches else { return Ok(()) };
        if let Some(unread) = tuner.index.cluster.unread(ObjectKind::ConfigMap) {
            return Err(format!("nothing is tuned without the policies: {unread}"));
        }
        if !pods.is_empty()
            && let Some(home) = tuner.index.cluster.facts().webhook_namespace()
        {
            let audit = installation::is_audit_only(tuner.api, home).await;
            if audit
                .map_err(|error| format!("nothing is tuned, because the webhook cannot be read: {error}"))?
            {
                let problem = "nothing is tuned, because the chart's audit holds every namespace at audit";
                tracing::warn!("{problem}");
                return Err(problem.into());
            }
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
