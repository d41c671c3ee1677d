//! Asks the fencer for the test of one node, and follows it. The fencer ends a test without this command.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::{FenceTest, HistoryEntry, WatchdogTest};
use outlive_recover::fence::status::report::NodeState;

use super::connection::TestConnection;
use super::say;
use crate::cli::fence::store::{POLL, edit_state, overview};

const TIME_TO_BEGIN: SignedDuration = SignedDuration::from_secs(30);
/// The replicas cannot report while the test of a server keeps them from an API server.
const LONGEST_GAP: Duration = Duration::from_secs(120);

pub enum TestEnd {
    Passed,
    Failed {
        cause: String,
    },
    /// The fencer switched nothing.
    Refused {
        cause: String,
    },
}

pub async fn run(connection: &TestConnection, node: &str, wiring: &str) -> Result<TestEnd> {
    let earlier = connection.retry(async |api| {
        let store = connection.store(api);
        let before = overview(&store).await?;
        let until = before.clock + TIME_TO_BEGIN;
        let asked = FenceTest::Asked { until, by: api.user_name().await, wiring: wiring.into() };
        edit_state(&store, |state| {
            // A test that is under way is followed, and not begun again.
            let record = state.record_mut(node);
            if record.running_test().is_none() {
                record.test = Some(asked.clone());
            }
            Ok(())
        })
        .await?;
        Ok(before.state.history)
    });
    follow(connection, node, &earlier.await?).await
}

/// Takes back a request that the fencer has not begun, or waits for the end of a test that it has begun.
pub async fn withdraw_or_finish(connection: &TestConnection, node: &str) -> Result<()> {
    let withdrawn = connection.retry(async |api| {
        let store = connection.store(api);
        // This always writes, so a request that is still on its way fails with a conflict.
        edit_state(&store, |state| {
            let record = state.record_mut(node);
            if let Some(FenceTest::Asked { .. }) = record.test {
                record.test = Some(FenceTest::Refused { cause: "the command was stopped".into() });
            }
            Ok(())
        })
        .await?;
        Ok(overview(&store).await?.state)
    });
    let state = withdrawn.await?;
    if state.record(node).running_test().is_none() {
        return Ok(());
    }
    say(&format!("The fencer is still testing {node}, which stays cordoned until that test ends."));
    match follow(connection, node, &state.history).await? {
        TestEnd::Passed => say(&format!("{node} passed, and is trusted.")),
        TestEnd::Failed { cause } | TestEnd::Refused { cause } => say(&format!("Failed: {cause}.")),
    }
    Ok(())
}

/// `earlier` is the fencer's history from before the test.
async fn follow(connection: &TestConnection, name: &str, earlier: &[HistoryEntry]) -> Result<TestEnd> {
    let out_of_reach =
        format!("the fencer is out of reach, and {name} may be left off; see: outlive fence status");
    let mut silent_since = None;
    let mut printed = Vec::new();
    let shown_reasons = [EventReason::TestStarted, EventReason::SwitchFailed].map(EventReason::name);
    loop {
        tokio::time::sleep(POLL).await;
        let overview = connection.retry(async |api| overview(&connection.store(api)).await).await;
        let overview = overview.with_context(|| out_of_reach.clone())?;
        if overview.replicas.is_empty() {
            ensure!(silent_since.get_or_insert_with(Instant::now).elapsed() < LONGEST_GAP, "{out_of_reach}");
        } else {
            silent_since = None;
        }
        let is_news = |entry: &&HistoryEntry| {
            entry.node == name && shown_reasons.contains(&entry.reason) && !earlier.contains(entry)
        };
        let mut lines: Vec<_> =
            overview.state.history.iter().filter(is_news).map(|entry| entry.message.clone()).collect();
        let mut end = None;
        match &overview.state.record(name).test {
            Some(FenceTest::Asked { .. }) => continue,
            Some(FenceTest::SwitchedOff { .. }) => lines.push(format!("Waiting until {name} is silent.")),
            Some(FenceTest::SwitchedOn { .. }) => {
                lines.push(format!("Switching on again, and waiting until {name} is back."))
            }
            Some(FenceTest::Resetting(WatchdogTest { boot: None, .. })) => {
                lines.push(format!("Waiting for the watchdog agent of {name}."))
            }
            Some(FenceTest::Resetting(_)) => lines.push(format!("Waiting until {name} is reset, and back.")),
            Some(FenceTest::Passed) => end = Some(TestEnd::Passed),
            Some(FenceTest::Failed { cause }) => end = Some(TestEnd::Failed { cause: cause.clone() }),
            Some(FenceTest::Refused { cause }) => return Ok(TestEnd::Refused { cause: cause.clone() }),
            None => bail!("the fencer's state was deleted, and {name} may be left off"),
        }
        for line in lines {
            if !printed.contains(&line) {
                say(&line);
                printed.push(line);
            }
        }
        // The command ends only once the reports show the end, so that a `fence status` right after it agrees.
        let is_reported = overview.nodes().get(name).is_none_or(|node| node.phase != NodeState::Testing);
        if is_reported && let Some(end) = end {
            return Ok(end);
        }
    }
}
