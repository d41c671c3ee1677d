//! `outlive fence test`. It asks the fencer for the test, and follows it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;

use super::edit::{POLL, edit_state, overview};
use crate::api::fence::Store;
use crate::cli::Status;
use crate::cli::connection::{Connection, FencerHome};
use crate::cli::output::print;
use crate::recover::fence::overview::{Overview, has_a_device};
use crate::recover::fence::standing::{NO_OTHER_REPLICA, Phase};
use crate::recover::fence::state::{Entry, Test};
use crate::report::forecast::paragraph;
use crate::text::{did_you_mean, quoted};

const TIME_TO_BEGIN: SignedDuration = SignedDuration::from_secs(30);
/// A test of a server can take the API server along for a while.
const LONGEST_GAP: Duration = Duration::from_secs(120);

/// Prove a drained node's wiring: switch it off, see it fall silent, switch it on, see it return
#[derive(clap::Args)]
#[command(
    after_help = "This cuts the node's power, under observe too. The fencer runs the test, and ends it even if this
command is stopped. With wrong wiring it cuts another machine's power for about half a minute.
Exit status: 0 passed, 1 failed, 2 not begun, or its end was not seen.

Example:
  kubectl drain edge-1 --ignore-daemonsets --delete-emptydir-data
  outlive fence test edge-1
  kubectl uncordon edge-1"
)]
pub struct Args {
    /// The node to switch off and on
    node: String,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    fencer: FencerHome,
}

impl Args {
    pub async fn run(self) -> Result<Status> {
        let api = self.connection.open().await?;
        let store = self.fencer.store(&api);
        let before = overview(&store).await?;
        self.check(&before)?;
        let asked = Test::Asked { until: before.clock + TIME_TO_BEGIN, by: api.user_name().await };
        edit_state(&store, |state| {
            // A test that is under way is followed, and not begun again.
            let record = state.record_mut(&self.node);
            if !matches!(record.test, Some(Test::SwitchedOff { .. } | Test::SwitchedOn { .. })) {
                record.test = Some(asked.clone());
            }
            Ok(())
        })
        .await?;
        self.follow(&store, before.state.history).await
    }

    fn check(&self, overview: &Overview) -> Result<()> {
        ensure!(!overview.replicas.is_empty(), "no replica of the fencer runs");
        let name = &self.node;
        let nodes = overview.nodes();
        let unknown =
            || format!("there is no node {}{}", quoted(name), did_you_mean(name, nodes.keys().copied()));
        let node =
            nodes.get(name.as_str()).filter(|node| node.phase != Phase::Missing).with_context(unknown)?;
        ensure!(has_a_device(node), "the configuration gives {name} no device");
        let is_alone = node.no_release.as_ref().is_some_and(|why| why.code == NO_OTHER_REPLICA);
        ensure!(!is_alone, "no replica of the fencer runs on another node than {name}");
        Ok(())
    }

    async fn follow(&self, store: &Store<'_>, earlier: Vec<Entry>) -> Result<Status> {
        let name = &self.node;
        let mut last_seen = Instant::now();
        let mut told = Vec::new();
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
            let is_news = |entry: &&Entry| {
                entry.node == *name && entry.reason == "SwitchFailed" && !earlier.contains(entry)
            };
            let failures = overview.state.history.iter().filter(is_news).map(|entry| entry.message.clone());
            let (line, status) = match &overview.state.record(name).test {
                Some(Test::Asked { .. }) => continue,
                Some(Test::SwitchedOff { .. }) => {
                    (format!("Switching {name} off, and waiting until it is silent."), None)
                }
                Some(Test::SwitchedOn { .. }) => {
                    (format!("Switching {name} on, and waiting until it is back."), None)
                }
                Some(Test::Passed) => (
                    format!("Passed: its wiring is trusted. Now run: kubectl uncordon {name}"),
                    Some(Status::Clean),
                ),
                Some(Test::Failed { cause }) => {
                    (format!("Failed: {cause}. {name} is not fenced."), Some(Status::Found))
                }
                Some(Test::Refused { cause }) => bail!("{name} was not switched: {cause}"),
                None => bail!("the fencer's state was deleted, and {name} may be left off"),
            };
            for line in failures.chain([line]) {
                if !told.contains(&line) {
                    print(paragraph("", &line))?;
                    told.push(line);
                }
            }
            if let Some(status) = status {
                return Ok(status);
            }
        }
    }
}
