//! Runs a drill that has been confirmed: it marks the Node, has the power cut, and reads the cluster until the end.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use outlive_model::cluster::Cluster;
use outlive_model::drill::{DRILL, DrillInProgress, DrillResult, LONGEST_DRILL};
use outlive_predict::drill::{Drill, DrillEnd, DrilledNode, Target};
use outlive_recover::fence::state::FenceDrill;
use tokio::signal::unix::{SignalKind, signal};

use super::check::{CheckedDrill, why_no_longer};
use super::connection::DrillConnection;
use super::{Args, mark};
use crate::cli::fence::drill::{ask_for_drill, end_drill};
use crate::cli::output::print_stderr;
use crate::report::drill as report;
use crate::report::forecast::paragraph;

const POLL: Duration = Duration::from_secs(1);
const TIME_TO_PULL_THE_PLUG: SignedDuration = SignedDuration::from_mins(5);
/// A kubelet that runs sends a heartbeat every 10 s.
const RECENT_HEARTBEAT: SignedDuration = SignedDuration::from_secs(12);
/// Once it has power again, the node has this long to boot and to return to service.
const TIME_TO_RETURN: SignedDuration = SignedDuration::from_mins(10);

struct DrillFollower<'a> {
    args: &'a Args,
    connection: &'a DrillConnection,
    mark: DrillInProgress,
    /// This is the cluster before the drill.
    cluster: Cluster,
    drill: Drill,
    /// The fencer has said why this drill shows nothing about a failover.
    problem: Option<String>,
    said: Vec<String>,
}

/// Returns a drill that has run to its end. Any other is an error, and leaves no result on the Node.
pub(super) async fn run(
    args: &Args,
    connection: &DrillConnection,
    checked: CheckedDrill,
    node: DrilledNode,
) -> Result<Drill> {
    let by = connection.patient_api().user_name().await;
    let started = connection.now();
    let mark =
        DrillInProgress { started, until: started + longest_time(args, &checked), by, by_hand: args.by_hand };
    let drill = Drill::new(node, checked.targets, started, mark.until);
    let mut follower = DrillFollower {
        args,
        connection,
        mark,
        cluster: checked.cluster,
        drill,
        problem: None,
        said: Vec::new(),
    };

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // A signal waits until the request is written, so that the request cannot arrive after it was taken back.
    follower.begin().await?;
    let followed = tokio::select! {
        followed = follower.follow() => Some(followed),
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
    };
    match followed {
        Some(Ok(())) => {
            follower.store_the_result().await;
            Ok(follower.drill)
        }
        Some(Err(error)) => {
            follower.remove_the_mark().await;
            Err(error)
        }
        None => Err(follower.stop().await),
    }
}

fn longest_time(args: &Args, checked: &CheckedDrill) -> SignedDuration {
    let counted = checked.targets.iter().filter(|target| !target.accepted);
    let failover = SignedDuration::from_secs(counted.filter_map(Target::limit_seconds).max().unwrap_or(0));
    let without_power =
        if args.by_hand { TIME_TO_PULL_THE_PLUG + failover } else { checked.longest_power_cut.max(failover) };
    LONGEST_DRILL.min(without_power + TIME_TO_RETURN)
}

impl DrillFollower<'_> {
    async fn begin(&mut self) -> Result<()> {
        let name = &self.args.node;
        let marked = mark::set(self.connection, &self.mark).await;
        marked.context("cannot mark the Node, so no power was cut")?;
        if self.args.by_hand {
            self.args.say(&format!("Pull the plug of {name} now. Do not shut it down first."));
            return Ok(());
        }
        let api = self.connection.patient_api();
        let store = self.args.fencer.store(&api);
        if let Err(error) = ask_for_drill(&store, name, &self.mark.by).await {
            // The request may have been stored although its answer was lost.
            if let Some(FenceDrill::Asked { .. }) = self.read_the_fencers_part().await {
                let _ = end_drill(&store, name, "its request failed").await;
            }
            self.remove_the_mark().await;
            return Err(error.context("cannot ask the fencer for the drill"));
        }
        self.args.say(&format!("Asked the fencer to cut the power of {name}."));
        Ok(())
    }

    async fn follow(&mut self) -> Result<()> {
        let name = &self.args.node;
        let mut is_out_of_reach = false;
        loop {
            let reading = self.connection.read_again(&self.cluster).await;
            let now = self.connection.now();
            match reading {
                Ok((cluster, renewed)) => {
                    if std::mem::take(&mut is_out_of_reach) {
                        self.args.say("An API server answers again.");
                    }
                    for event in self.drill.observe(&cluster, renewed, now) {
                        self.args.show(&report::event(name, &event));
                    }
                    if self.args.by_hand {
                        self.guide_the_person(&cluster, now).await?;
                    } else {
                        self.follow_the_fencer().await?;
                    }
                    if self.drill.is_over() || now >= self.mark.until {
                        break;
                    }
                }
                Err(error) if now >= self.mark.until => {
                    return Err(
                        error.context(format!("the drill's end was not seen. Check that {name} has power"))
                    );
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_out_of_reach, true) {
                        self.args.say(&report::out_of_reach(name, &format!("{error:#}"), self.args.by_hand));
                    }
                    self.connection.fail_over().await;
                }
            }
            tokio::time::sleep(POLL).await;
        }
        if let Some(problem) = &self.problem {
            bail!("the drill proves nothing: {problem}");
        }
        ensure!(self.drill.node.went_silent(), "{name} never stopped, so the drill proves nothing");
        Ok(())
    }

    async fn guide_the_person(&mut self, cluster: &Cluster, now: Timestamp) -> Result<()> {
        let name = &self.args.node;
        let node = &self.drill.node;
        ensure!(
            node.went_silent() || now < self.mark.started + TIME_TO_PULL_THE_PLUG,
            "{name} still sends heartbeats, so the drill has ended. Do not pull its plug now. If you have pulled one, \
             it may be another machine's: plug it in again"
        );
        // Once the plug is out, other nodes may seem silent only because they used this node's API server.
        let still_runs = !node.went_silent() && now.duration_since(node.last_heartbeat()) < RECENT_HEARTBEAT;
        if still_runs && let Some(cause) = why_no_longer(self.connection, cluster, name).await? {
            bail!(
                "do not pull the plug of {name}, because {cause}. If you have pulled it, plug it in again now"
            );
        }
        if self.drill.has_seen_the_failover() && !node.has_returned() {
            self.say_once(format!("Plug {name} in again now, and switch it on."));
        }
        Ok(())
    }

    async fn follow_the_fencer(&mut self) -> Result<()> {
        let name = &self.args.node;
        match self.read_the_fencers_part().await {
            Some(FenceDrill::Refused { cause }) => {
                bail!("the fencer did not cut the power of {name}: {cause}")
            }
            Some(FenceDrill::Running(running)) if running.went_off => {
                let seconds = running.power_on_by.duration_since(running.cut_at).as_secs();
                self.say_once(format!(
                    "The fencer has cut the power. It switches it on again within {seconds} s, even if this command is stopped."
                ));
            }
            Some(FenceDrill::Ended { problem: Some(problem), .. }) => {
                ensure!(self.drill.node.went_silent(), "the drill proves nothing: {problem}");
                self.say_once(format!(
                    "The fencer has ended the drill: {problem}. Waiting until {name} is back."
                ));
                self.problem = Some(problem);
            }
            Some(FenceDrill::Ended { problem: None, .. }) => {
                self.say_once(format!("The fencer has switched {name} on again."));
            }
            Some(FenceDrill::Asked { until, .. }) => {
                // A replica refuses an expired request, so one that stays has found no replica.
                let is_ignored = self.connection.now() > until + SignedDuration::from_secs(30);
                ensure!(!is_ignored, "no replica of the fencer took the request; see: outlive fence status");
            }
            Some(FenceDrill::Running(_)) | None => {}
        }
        Ok(())
    }

    /// Returns `None` if the fencer's state cannot be read now. The measurement does not depend on it.
    async fn read_the_fencers_part(&self) -> Option<FenceDrill> {
        let api = self.connection.api();
        let state = self.args.fencer.store(&api).state().await.ok()?.state().ok()?;
        state.record(&self.args.node).drill.clone()
    }

    /// Ends the drill after a signal, and returns the error that says what happens next.
    async fn stop(&self) -> anyhow::Error {
        let name = &self.args.node;
        // The mark stays while the node may be away, so that its return wakes nobody. It expires by itself.
        if self.args.by_hand {
            if !self.drill.node.went_silent() {
                self.remove_the_mark().await;
            }
            return anyhow!("the drill was stopped. If {name} has no power, plug it in again now");
        }
        self.args.say("Stopping. Asking the fencer to switch the power on.");
        self.connection.fail_over().await;
        let api = self.connection.api();
        let cause = format!("{} stopped it", self.mark.by);
        if let Err(error) = end_drill(&self.args.fencer.store(&api), name, &cause).await {
            return error.context("the drill was stopped");
        }
        if let Some(FenceDrill::Refused { .. }) = self.read_the_fencers_part().await {
            self.remove_the_mark().await;
            return anyhow!("the drill was stopped before any power was cut");
        }
        anyhow!(
            "the drill was stopped. The fencer switches {name} on, and returns it to service; see: outlive fence status"
        )
    }

    async fn store_the_result(&self) {
        let result = DrillResult {
            at: self.connection.now(),
            passed: self.drill.end() == DrillEnd::Passed,
            seconds: self.drill.slowest_seconds(),
            by_hand: self.args.by_hand,
        };
        if self.drill.end() == DrillEnd::NotProven {
            return self.remove_the_mark().await;
        }
        if let Err(error) = mark::remove(self.connection, &self.mark, Some(&result)).await {
            warn(&format!(
                "the result was not stored on the Node, so outlive doctor does not know it: {error}"
            ));
        }
    }

    async fn remove_the_mark(&self) {
        if let Err(error) = mark::remove(self.connection, &self.mark, None).await {
            warn(&format!("the Node keeps its annotation {DRILL}, which expires by itself: {error}"));
        }
    }

    fn say_once(&mut self, text: String) {
        if !self.said.contains(&text) {
            self.args.say(&text);
            self.said.push(text);
        }
    }
}

fn warn(text: &str) {
    print_stderr(paragraph("warning: ", text).trim_end());
}
