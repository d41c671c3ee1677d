//! Drains, tests and uncordons each node in turn, and stops at the first failure.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::connection::{Progress, TestConnection};
use super::cordon::Cordon;
use super::gate::{self, Stage};
use super::plan::{self, TestPlan};
use super::prepare::{self, TIME_FOR_THE_FENCER};
use super::request::{self, TestEnd};
use super::signals::StopSignals;
use super::{Args, confirm, drain, say, settle};
use crate::cli::ExitStatus;
use crate::cli::fence::store::{agreed_wiring, overview};

/// If the plugs are swapped, a second replica switches the machine of the first one on again.
const SAFE_REPLICAS: usize = 2;
const TIME_FOR_A_SECOND_REPLICA: Duration = Duration::from_secs(30);
/// The fencer refuses if a Pod came just before the cordon, or if a replica has seen no heartbeats since it was moved.
const TRIES: usize = 3;
const BETWEEN_TRIES: Duration = Duration::from_secs(12);
/// A second press of Ctrl-C that came with the first must not prevent the uncordon.
const TIME_TO_UNCORDON: Duration = Duration::from_secs(5);

struct Rounds<'a> {
    connection: &'a TestConnection,
    limit: Duration,
    run: u32,
    user: String,
}

pub async fn run(args: &Args, connection: &TestConnection) -> Result<ExitStatus> {
    let limit = Duration::from_secs(args.timeout.unsigned_abs());
    prepare::check_permissions(&connection.api(), &args.fencer.namespace).await?;
    prepare::finish_earlier_runs(connection, args.yes).await?;
    let plan = prepare::make_plan(connection, &args.nodes, limit).await.context("no node was drained")?;
    for (node, reason) in &plan.skipped {
        say(&format!("Skipping {node}: {reason}."));
    }
    let names: Vec<_> = plan.nodes.iter().map(String::as_str).collect();
    if names.is_empty() {
        ensure!(plan.skipped.iter().any(|(_, reason)| reason.is_trusted()), "no node can be tested");
        say("No node is left to test.");
        return Ok(ExitStatus::Clean);
    }
    let down =
        gate::pass(connection, &names, Stage::BeforeAnyChange, limit).await.context("no node was drained")?;
    say_what_will_happen(&names, &down);
    if !args.yes {
        confirm("Drain and test these nodes now?").context("no node was drained")?;
    }

    let started = connection.retry(async |api| Ok(api.clock().await?)).await?;
    let user = connection.api().user_name().await;
    let rounds = Rounds { connection, limit, run: fastrand::u32(..), user };
    let mut signals = StopSignals::listen()?;
    for (done, node) in names.iter().enumerate() {
        say(&format!("{} of {}: {node}", done + 1, names.len()));
        let end = rounds.test_in_turn(node, &mut signals).await;
        if !matches!(end, Ok(ExitStatus::Clean)) {
            say_how_far(&plan, done);
            return end;
        }
    }
    signals.unless_stopped(settle::wait(connection, &names, started, limit)).await;
    say_how_far(&plan, names.len());
    Ok(ExitStatus::Clean)
}

impl Rounds<'_> {
    async fn test_in_turn(&self, node: &str, signals: &mut StopSignals) -> Result<ExitStatus> {
        let stopped = || anyhow!("the command was stopped");
        let replicas = signals.unless_stopped(self.await_the_turn(node)).await.ok_or_else(stopped)??;

        let cordon = Cordon { connection: self.connection, node, run: self.run, by: &self.user };
        let cordoned = async {
            // A signal waits until the cordon is written, so that the cordon cannot arrive after it was lifted.
            cordon.set().await?;
            if let Some(end) = signals.unless_stopped(self.drain_and_test(node, replicas)).await {
                return end;
            }
            // Kubernetes shows a node without power as Ready for a minute, and would send Pods there.
            say("Stopping. Press Ctrl-C again to uncordon the node at once.");
            signals
                .unless_interrupted(request::withdraw_or_finish(self.connection, node))
                .await
                .transpose()?;
            Err(stopped())
        };
        let end = tokio::select! {
            end = cordoned => end,
            never = cordon.keep_renewing() => never,
        };

        let given_up = async {
            tokio::time::sleep(TIME_TO_UNCORDON).await;
            signals.unless_interrupted(std::future::pending::<()>()).await
        };
        let lifted = tokio::select! {
            lifted = cordon.lift() => lifted,
            _ = given_up => Err(anyhow!(cordon.how_to_lift())),
        };
        if let (Err(error), Err(_)) = (&end, &lifted) {
            say(&format!("The test of {node} did not end well: {error:#}."));
        }
        lifted.and(end)
    }

    /// Returns how many replicas the fencer has before the drain.
    async fn await_the_turn(&self, node: &str) -> Result<usize> {
        let replicas = self.connection.wait_until(async |api| {
            let fencer = overview(&self.connection.store(api)).await?;
            Ok(match plan::why_not_ready(&fencer, node) {
                Some(reason) => self.waiting_for_the_fencer(reason),
                None => Progress::Done(fencer.replicas.len()),
            })
        });
        let replicas = replicas.await?;
        gate::pass(self.connection, &[node], Stage::BeforeADrain, self.limit).await?;
        Ok(replicas)
    }

    async fn drain_and_test(&self, node: &str, replicas: usize) -> Result<ExitStatus> {
        say(&format!("Draining {node}."));
        let mut tries = 1;
        loop {
            drain::run(self.connection, node, self.limit).await?;
            let wiring = self.await_replicas_elsewhere(node, replicas.min(SAFE_REPLICAS)).await?;
            match request::run(self.connection, node, &wiring).await? {
                TestEnd::Passed => {
                    say(&format!("{node} passed, and is trusted."));
                    return Ok(ExitStatus::Clean);
                }
                TestEnd::Failed { cause } => {
                    say(&format!("Failed: {cause}."));
                    return Ok(ExitStatus::Found);
                }
                TestEnd::Refused { cause } if tries == TRIES => bail!("{node} was not tested: {cause}"),
                TestEnd::Refused { cause } => {
                    say(&format!("Trying again, because the fencer refused: {cause}."))
                }
            }
            tries += 1;
            tokio::time::sleep(BETWEEN_TRIES).await;
        }
    }

    /// The drain may have evicted a replica. One on another node is needed, and `wanted` are better. Returns the wiring
    /// to test.
    async fn await_replicas_elsewhere(&self, node: &str, wanted: usize) -> Result<String> {
        let started = Instant::now();
        let wiring = self.connection.wait_until(async |api| {
            let fencer = overview(&self.connection.store(api)).await?;
            let elsewhere = plan::replicas_elsewhere(&fencer, node);
            let may_have_room = fencer.nodes().len() > wanted;
            let reason = if elsewhere == 0 {
                format!("no replica of the fencer runs on another node than {node}")
            } else if elsewhere < wanted && may_have_room && started.elapsed() < TIME_FOR_A_SECOND_REPLICA {
                let reason = format!("only one replica of the fencer runs on another node than {node}");
                // The test goes ahead without the second replica, so this limit is never reached.
                return Ok(Progress::Waiting { reason, limit: TIME_FOR_A_SECOND_REPLICA });
            } else if let Some(reason) = plan::why_not_ready(&fencer, node) {
                reason
            } else {
                return Ok(Progress::Done(agreed_wiring(&fencer, node)?));
            };
            Ok(self.waiting_for_the_fencer(reason))
        });
        wiring.await
    }

    fn waiting_for_the_fencer<T>(&self, reason: String) -> Progress<T> {
        Progress::Waiting { reason, limit: self.limit.min(TIME_FOR_THE_FENCER) }
    }
}

/// `down` has an entry for each node.
fn say_what_will_happen(names: &[&str], down: &[Vec<String>]) {
    say(&format!(
        "To be drained, powered off or reset, and uncordoned, one at a time: {}.",
        names.join(", ")
    ));
    say("Their Pods restart on other nodes, and the data in each emptyDir is deleted.");
    for (node, workloads) in names.iter().zip(down).filter(|(_, workloads)| !workloads.is_empty()) {
        say(&format!("Down until {node} is back: {}.", workloads.join(", ")));
    }
    say(
        "If the plugs are swapped, a test powers off the wrong machine. The fencer cannot power it on again if it \
         needs that machine to reach the plug, as with Home Assistant. Stay within reach of the plugs.",
    );
}

/// The first `done` nodes of the plan have passed.
fn say_how_far(plan: &TestPlan, done: usize) {
    let (passed, left) = plan.nodes.split_at(done);
    if !passed.is_empty() {
        say(&format!("Passed: {}.", passed.join(", ")));
    }
    if let [node, untouched @ ..] = left {
        let untouched = if untouched.is_empty() {
            String::new()
        } else {
            format!(" Not begun: {}.", untouched.join(", "))
        };
        say(&format!("Stopped at {node}.{untouched}"));
    }
    let unfenced = plan.skipped.iter().filter(|(_, reason)| !reason.is_trusted());
    let unfenced: Vec<_> = unfenced.map(|(node, _)| node.as_str()).collect();
    if !unfenced.is_empty() {
        say(&format!("Not tested, and not fenced: {}.", unfenced.join(", ")));
    }
}
