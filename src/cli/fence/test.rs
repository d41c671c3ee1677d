//! `outlive fence test`. It asks the fencer for the test, and follows it.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use jiff::SignedDuration;
use outlive_recover::fence::decide::wait_reason::WaitCode;
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::{FenceTest, HistoryEntry, WatchdogTest};
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::NodeState;

use super::store::{POLL, agreed_wiring, configured_node, edit_state, overview};
use crate::cli::ExitStatus;
use crate::cli::connection::{ConnectionFlags, FencerNamespaceFlag};
use crate::cli::output::print;
use crate::fencer::api::FencerStore;
use crate::report::forecast::paragraph;

const TIME_TO_BEGIN: SignedDuration = SignedDuration::from_secs(30);
/// A test of a server can take the API server down for a while.
const LONGEST_GAP: Duration = Duration::from_secs(120);

/// Prove that a drained node can be fenced: switch it off and on, or let its watchdog reset it
#[derive(clap::Args)]
#[command(
    after_help = "This cuts the node's power, or resets it, also under mode: observe. A node with both a device and a
watchdog goes down twice. The fencer runs the test, and ends it even if this command is stopped.

If the plugs are swapped, the test powers off the wrong machine. The fencer powers it on again
within a minute. If the only fencer Pod ran on that machine, you must power it on yourself.

Exit status: 0 passed, 1 failed, 2 not begun, or its end was not seen.

Example:
  kubectl drain edge-1 --ignore-daemonsets --delete-emptydir-data
  outlive fence test edge-1
  kubectl uncordon edge-1"
)]
pub struct Args {
    /// The node to test
    node: String,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let api = self.connection.open().await?;
        let store = self.fencer.store(&api);
        let before = overview(&store).await?;
        let wiring = self.check(&before)?;
        let asked =
            FenceTest::Asked { until: before.clock + TIME_TO_BEGIN, by: api.user_name().await, wiring };
        edit_state(&store, |state| {
            // A test that is under way is followed, and not begun again.
            let record = state.record_mut(&self.node);
            if record.running_test().is_none() {
                record.test = Some(asked.clone());
            }
            Ok(())
        })
        .await?;
        self.follow(&store, before.state.history).await
    }

    /// Returns the wiring to test.
    fn check(&self, overview: &FencerOverview) -> Result<String> {
        let name = &self.node;
        let node = configured_node(overview, name)?;
        let is_alone = node.is_ruled_out_by(WaitCode::NoOtherReplica);
        ensure!(!is_alone, "no replica of the fencer runs on another node than {name}");
        agreed_wiring(overview, name)
    }

    async fn follow(&self, store: &FencerStore<'_>, earlier: Vec<HistoryEntry>) -> Result<ExitStatus> {
        let name = &self.node;
        let mut last_seen = Instant::now();
        let mut printed = Vec::new();
        let shown_reasons = [EventReason::TestStarted, EventReason::SwitchFailed].map(EventReason::name);
        loop {
            ensure!(
                last_seen.elapsed() < LONGEST_GAP,
                "the fencer is out of reach, and {name} may be left off; see: outlive fence status"
            );
            tokio::time::sleep(POLL).await;
            let Ok(overview) = overview(store).await else { continue };
            if !overview.replicas.is_empty() {
                last_seen = Instant::now();
            }
            let is_news = |entry: &&HistoryEntry| {
                entry.node == *name && shown_reasons.contains(&entry.reason) && !earlier.contains(entry)
            };
            let news = overview.state.history.iter().filter(is_news).map(|entry| entry.message.clone());
            let (line, status) = match &overview.state.record(name).test {
                Some(FenceTest::Asked { .. }) => continue,
                Some(FenceTest::SwitchedOff { .. }) => (format!("Waiting until {name} is silent."), None),
                Some(FenceTest::SwitchedOn { .. }) => {
                    (format!("Switching on again, and waiting until {name} is back."), None)
                }
                Some(FenceTest::Resetting(WatchdogTest { boot: None, .. })) => {
                    (format!("Waiting for the watchdog agent of {name}."), None)
                }
                Some(FenceTest::Resetting(_)) => (format!("Waiting until {name} is reset, and back."), None),
                Some(FenceTest::Passed) => (
                    format!("Passed: it is trusted. Now run: kubectl uncordon {name}"),
                    Some(ExitStatus::Clean),
                ),
                Some(FenceTest::Failed { cause }) => (format!("Failed: {cause}."), Some(ExitStatus::Found)),
                Some(FenceTest::Refused { cause }) => bail!("{name} was not tested: {cause}"),
                None => bail!("the fencer's state was deleted, and {name} may be left off"),
            };
            for line in news.chain([line]) {
                if !printed.contains(&line) {
                    print(paragraph("", &line))?;
                    printed.push(line);
                }
            }
            // The command ends only once the reports show the end, so that a `fence status` right after it agrees.
            let is_reported =
                overview.nodes().get(name.as_str()).is_none_or(|node| node.phase != NodeState::Testing);
            if is_reported && let Some(status) = status {
                return Ok(status);
            }
        }
    }
}
