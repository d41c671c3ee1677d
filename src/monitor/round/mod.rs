//! Runs the monitor's rounds. A round assesses the cluster, records what has happened, queues messages, and tunes Pods.

mod webhook_watch;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use outlive_kube::Api;
use outlive_model::drill::drilled_nodes;
use outlive_predict::{ClusterIndex, ReleaseSchedule, Timers};
use outlive_prevent::resolver::PolicyResolver;
use outlive_recover::fence::state::{FencerState, HistoryEntry};
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::FencerReport;

use self::webhook_watch::WebhookWatch;
use super::decide::lasting_problems::ProblemTimers;
use super::decide::outage_events::ClusterView;
use super::decide::site_reading::SiteReading;
use super::decide::{Assessment, AssessmentSources};
use super::latest_report::{LatestReport, RoundReport};
use super::metrics::CounterByResult;
use super::mirror::{ClusterMirror, MirrorSnapshot, STALE_AFTER};
use super::record_keeper::RecordKeeper;
use super::{silent_nodes, tuning};
use crate::fencer::api::FencerStore;
use crate::report::notice::{self, FencerHistory};
use crate::runtime::Readiness;
use crate::tune::apply::Tuner;
use crate::tune::decide::TuneGoal;

/// An exemption can expire even if nothing in the cluster changes.
const ASSESS_AT_LEAST_EVERY: Duration = Duration::from_secs(3600);
/// A long `--interval` must not delay the fencer's messages, the messages that another replica has stored, or the
/// account of an outage.
const ROUND_AT_LEAST_EVERY: Duration = Duration::from_secs(15);
const FIRST_LIST_POLL: Duration = Duration::from_millis(100);
/// The monitor waits this long after a node becomes unreachable, so that one round sees all nodes that fail together.
const WAIT_FOR_MORE_NODES: Duration = Duration::from_secs(1);
/// A call that hangs must not hold up a round for long.
const API_TIME_LIMIT: Duration = Duration::from_secs(5);

pub struct Rounds {
    pub api: Api,
    pub mirror: Arc<ClusterMirror>,
    pub latest: Arc<LatestReport>,
    pub keeper: Arc<RecordKeeper>,
    pub fence_namespace: String,
    pub timers_of_version: Box<dyn Fn(&str) -> Timers>,
    pub within_seconds: i64,
    /// A change of the verdict, or of whether a power device answers, is posted once it has lasted this long.
    pub notify_after: Duration,
    /// This is true with `--tune`.
    pub tunes: bool,
    pub tuned_pods: CounterByResult,
    pub previous: PreviousRound,
}

#[derive(Default)]
pub struct PreviousRound {
    /// This says what the nodes were last ranked from, and when.
    ranked: Option<(AssessmentInputs, Instant)>,
    /// This says what the fencer reported for the last verdict.
    fencer: Option<FencerFingerprint>,
    webhook: WebhookWatch,
    problem_timers: ProblemTimers,
    kubernetes_version: String,
    tuning_problem: Option<String>,
}

/// What an assessment was made from.
#[derive(PartialEq)]
struct AssessmentInputs {
    mirror_generation: u64,
    releases: ReleaseSchedule,
    is_every_node_fenced: bool,
}

/// What the fencer reports, without the times at which its replicas last wrote it.
#[derive(PartialEq)]
struct FencerFingerprint {
    state: FencerState,
    is_paused: bool,
    problems: Vec<String>,
    sorted_reports: Vec<String>,
}

impl FencerFingerprint {
    fn of(fencer: &FencerOverview) -> FencerFingerprint {
        let mut sorted_reports = Vec::new();
        for report in &fencer.replicas {
            let report = FencerReport { at: Timestamp::UNIX_EPOCH, ..report.clone() };
            sorted_reports.push(serde_json::to_string(&report).expect("all keys in a report are strings"));
        }
        sorted_reports.sort();
        FencerFingerprint {
            state: fencer.state.clone(),
            is_paused: fencer.pause().is_some(),
            problems: fencer.problems.clone(),
            sorted_reports,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum RoundKind {
    Full,
    /// The round only syncs the record and reads the fencer's history.
    MessagesOnly,
}

impl Rounds {
    /// Runs for ever.
    pub async fn run(&mut self, interval: Duration, readiness: &Readiness) {
        self.previous.webhook = WebhookWatch::new(interval);
        let mut next_full_round = Instant::now();
        loop {
            let started = Instant::now();
            let has_the_cluster = self.mirror.age().is_some();
            if has_the_cluster && started >= next_full_round {
                self.run_one(RoundKind::Full).await;
                let workloads_wait =
                    self.keeper.lock().record.history.outages.iter().any(|outage| outage.ended.is_none());
                next_full_round =
                    started + if workloads_wait { interval.min(ROUND_AT_LEAST_EVERY) } else { interval };
                readiness.set_ready();
            } else {
                self.run_one(RoundKind::MessagesOnly).await;
            }
            let mut next_round = started + ROUND_AT_LEAST_EVERY;
            if has_the_cluster {
                next_round = next_round.min(next_full_round);
            }
            tokio::select! {
                () = tokio::time::sleep_until(next_round.into()) => {}
                () = self.wait_for_the_first_lists(), if !has_the_cluster => {}
                // Without this, the monitor would miss an outage or a drill that is shorter than the interval.
                () = self.mirror.wait_for_an_outage_or_a_drill() => {
                    tokio::time::sleep(WAIT_FOR_MORE_NODES).await;
                    next_full_round = Instant::now();
                }
            }
        }
    }

    async fn wait_for_the_first_lists(&self) {
        while self.mirror.age().is_none() {
            tokio::time::sleep(FIRST_LIST_POLL).await;
        }
    }

    async fn run_one(&mut self, kind: RoundKind) {
        let api = self.api.with_time_limit(API_TIME_LIMIT);
        self.keeper.sync().await;
        let store = FencerStore { api: &api, namespace: &self.fence_namespace };
        let (overview, entries, clock) =
            tokio::join!(store.overview(), self.read_fencer_history(&store), api.clock());
        // The times in Nodes and Pods follow the cluster's clock, which may differ from this machine's.
        let now = clock.unwrap_or_else(|_| Timestamp::now());
        let monitor_started = now - self.keeper.uptime() + self.keeper.lock().outbox_opened_at;
        let fencer_history = entries.as_deref().map(|entries| FencerHistory { entries, monitor_started });

        // The monitor decides nothing about outages from a stale mirror. It has just read the fencer's history from
        // the API server, so it can still post that.
        let is_current = self.mirror.age().is_some_and(|age| age <= STALE_AFTER);
        if kind == RoundKind::Full && is_current {
            self.assess(&api, overview.ok().flatten(), fencer_history, now).await;
        } else if self.latest.get().is_some() || self.keeper.uptime() > STALE_AFTER {
            // Just after its start, the monitor waits for the first assessment. That says which nodes are down, and so
            // which older entries of the fencer's history are still worth a message.
            self.update_record(None, fencer_history).await;
        }
        if kind == RoundKind::Full || !is_current {
            self.post_a_lasting_problem().await;
        }
        if let Some(report) = self.latest.get() {
            self.publish(report.assessment, report.confirmed_at);
        }
    }

    async fn post_a_lasting_problem(&mut self) {
        let Some(RoundReport { assessment, history, .. }) = self.latest.get() else { return };
        let is_stale = self.latest.why_stale().is_some();
        let reading = if is_stale { SiteReading::default() } else { SiteReading::of(&assessment, &history) };
        let has_changed = {
            let mut state = self.keeper.lock();
            let record = &mut state.record;
            let before = record.problems.clone();
            let post = self.previous.problem_timers.update(
                &mut record.problems,
                record.outbox.as_ref(),
                &reading,
                self.keeper.uptime(),
                self.notify_after,
            );
            if let Some(post) = post {
                state.queue(notice::problem_message(post, &assessment.verdict, &reading, Timestamp::now()));
            }
            state.record.problems != before
        };
        if has_changed {
            self.keeper.sync().await;
        }
    }

    /// Returns an empty list if no fencer runs, and `None` if its state cannot be read.
    async fn read_fencer_history(&self, store: &FencerStore<'_>) -> Option<Vec<HistoryEntry>> {
        let state = store.state().await.map_err(|error| error.to_string()).and_then(|stored| stored.state());
        self.keeper.lock().fencer_problem = state.as_ref().err().cloned();
        state.ok().map(|state| state.history)
    }

    async fn assess(
        &mut self,
        api: &Api,
        fencer: Option<FencerOverview>,
        fencer_history: Option<FencerHistory<'_>>,
        now: Timestamp,
    ) {
        let inputs = AssessmentInputs {
            mirror_generation: self.mirror.generation(),
            releases: fencer.as_ref().map(FencerOverview::releases).unwrap_or_default(),
            is_every_node_fenced: fencer.as_ref().is_some_and(FencerOverview::covers_every_node),
        };
        let fingerprint = fencer.as_ref().map(FencerFingerprint::of);
        let is_the_same_fencer = fingerprint == self.previous.fencer;
        self.previous.fencer = fingerprint;
        let is_unchanged = self
            .previous
            .ranked
            .as_ref()
            .is_some_and(|(earlier, at)| *earlier == inputs && at.elapsed() < ASSESS_AT_LEAST_EVERY);
        let silent = silent_nodes::read(api, fencer.as_ref(), now).await;
        let earlier_webhook = self.previous.webhook.latest.clone();
        let earlier = self.latest.get().map(|report| report.assessment);
        if let Some(earlier) = &earlier
            && is_unchanged
            && is_the_same_fencer
            && silent.is_empty()
            && !self.has_work_without_a_change(earlier)
            && *self.previous.webhook.refresh(api, now).await == earlier_webhook
        {
            self.update_record(None, fencer_history).await;
            self.publish(earlier.clone(), Instant::now());
            return;
        }

        let MirrorSnapshot { mut cluster, policies } = self.mirror.snapshot();
        cluster.set_every_node_fenced(inputs.is_every_node_fenced);
        if self.previous.kubernetes_version.is_empty() {
            self.previous.kubernetes_version = api.version().await;
        }
        self.previous.webhook.follow(&cluster);
        // While a node is down, the site is not ready anyway, and a call to a dead replica would delay the alarm.
        if silent.is_empty() && cluster.nodes.iter().all(|node| node.is_ready()) {
            self.previous.webhook.refresh(api, now).await;
        }
        let webhook = &self.previous.webhook.latest;
        let timers = (self.timers_of_version)(&self.previous.kubernetes_version);
        let mut index = ClusterIndex::new(&cluster);
        index.releases = inputs.releases.clone();
        index.silent_nodes = silent.keys().cloned().collect();
        index.drilled_nodes = drilled_nodes(&cluster.nodes, now);
        let resolver = PolicyResolver::new(&cluster, &policies, now);
        let sources = AssessmentSources {
            index: &index,
            resolver: &resolver,
            timers,
            fencer: fencer.map(Arc::new),
            within_seconds: self.within_seconds,
            now,
        };
        let (losses, verdict) = if is_unchanged && let Some(earlier) = &earlier {
            let verdict = if is_the_same_fencer && *webhook == earlier_webhook {
                earlier.verdict.clone()
            } else {
                sources.verdict(&earlier.losses, webhook)
            };
            (earlier.losses.clone(), verdict)
        } else {
            self.previous.ranked = Some((inputs, Instant::now()));
            let losses = sources.rank_nodes();
            let verdict = sources.verdict(&losses, webhook);
            (losses, verdict)
        };
        let mut assessment = Assessment::new(sources, losses, verdict);
        assessment.add_the_reboot_gate(&index, timers, earlier.as_deref());
        let site = self.keeper.lock().record.history.site.clone();
        silent_nodes::add_to(&mut assessment, &index, &silent, &site, timers);
        let assessment = Arc::new(assessment);

        if assessment.unread_nodes_or_pods().is_some() {
            // Without Nodes or Pods, an open outage would look as if it had ended.
            self.update_record(None, fencer_history).await;
        } else {
            let earlier_forecast = earlier.as_ref().map(|earlier| &*earlier.losses);
            let view = ClusterView { index: &index, timers, assessment: &assessment, earlier_forecast };
            self.update_record(Some(&view), fencer_history).await;
        }
        // The old assessment is large, and tuning can take a while.
        drop(earlier);
        self.publish(assessment.clone(), Instant::now());

        if self.tunes {
            let tuner =
                Tuner { api, index: &index, resolver: &resolver, goal: TuneGoal::Tune, dry_run: false };
            self.previous.tuning_problem =
                tuning::tune(&tuner, &assessment.pods_to_tune, &self.tuned_pods).await.err();
        }
    }

    /// During an outage or a drill, and while a node is out of service, time alone can make a message due. After a
    /// problem, the next round has to tune again.
    fn has_work_without_a_change(&self, earlier: &Assessment) -> bool {
        let history = &self.keeper.lock().record.history;
        earlier.changes_with_time()
            || !earlier.out_of_service.is_empty()
            || self.previous.tuning_problem.is_some()
            || history.has_an_open_outage()
            || history.site.drills.running(earlier.at).next().is_some()
    }

    /// The record changes in memory first, so nothing is lost if the write fails or is cut short.
    async fn update_record(&self, view: Option<&ClusterView<'_>>, fencer_history: Option<FencerHistory<'_>>) {
        let has_changed = {
            let mut state = self.keeper.lock();
            let before = state.record.clone();
            for message in notice::new_messages(&mut state.record, view, fencer_history, Timestamp::now()) {
                state.queue(message);
            }
            state.record != before
        };
        if has_changed {
            self.keeper.sync().await;
        }
    }

    /// Hands the result to the page and the metrics.
    fn publish(&self, assessment: Arc<Assessment>, confirmed_at: Instant) {
        let state = self.keeper.lock();
        let history = Arc::new(state.record.history.clone());
        let mut problems = state.problems();
        problems.extend(self.previous.tuning_problem.clone());
        self.latest.set(RoundReport { assessment, history, problems, confirmed_at });
    }
}
