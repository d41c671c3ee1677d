//! `outlive release`

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::forecasting::{find_node, seconds};
use super::output::{has_colour, print, tell};
use super::{Scope, Status};
use crate::cluster::resource::{ATTACHMENTS, LEASES, NODES, Resource};
use crate::cluster::{self, Api, Connection};
use crate::forecast::release::{self, Awaited};
use crate::forecast::{Index, Outcome, Row, Snapshot, Timers, present};
use crate::object::node::{Node, OUT_OF_SERVICE};
use crate::report::forecast::{paragraph, row};
use crate::text::printable;

const POLL: Duration = Duration::from_secs(2);
const ATTEMPTS: usize = 5;

/// Free the Pods and volumes of a node that is powered off
#[derive(clap::Args)]
#[command(
    after_help = "Releasing a machine that still runs lets two Pods write to one volume, which corrupts data.

Examples:
  outlive release edge-1 --powered-off --dry-run
  outlive release edge-1 --powered-off
  outlive release edge-1 --undo"
)]
pub struct Args {
    /// The node that is not Ready
    node: String,
    /// Your word that the machine is off, and stays off until its Pods are gone
    #[arg(long)]
    powered_off: bool,
    /// Take the release back, once the old Pods and attachments are gone
    #[arg(long)]
    undo: bool,
    /// Check and show, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask on a terminal
    #[arg(long, short)]
    yes: bool,
    /// How long to follow the Pods and volumes; 0 returns at once
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: i64,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    scope: Scope,
}

fn say(lead: &str, text: impl AsRef<str>) {
    // A release that has begun is followed through, whoever still reads.
    let _ = print(paragraph(lead, text.as_ref()));
}

impl Args {
    pub async fn run(self) -> Result<Status> {
        ensure!(
            self.powered_off || self.undo,
            "releasing a machine that still runs can corrupt its volumes. Make sure that it is off, then add --powered-off"
        );
        ensure!(self.scope.namespace.is_none(), "a release frees the Pods of every namespace; leave out -n");
        let api = self.connection.open().await?;
        let (snapshot, gaps) = cluster::snapshot::read(&api).await?;
        let node = &snapshot.nodes[find_node(&snapshot, &self.node)?];
        if self.undo {
            if let Some(gap) = gaps.iter().find(|gap| gap.resource == ATTACHMENTS) {
                bail!("cannot tell whether volumes are still attached: {gap}");
            }
            return self.undo(&api, &snapshot, node).await;
        }
        self.check_silent(&api, node).await?;
        gaps.iter().for_each(|gap| say("warning: ", gap.to_string()));
        let index = Index::new(&snapshot);
        let mut rows =
            present::why(&index, Timers::of_version(&api.version().await), Timestamp::now(), "").workloads;
        rows.retain(|row| row.node == self.node);
        self.show(&snapshot, &rows);
        if node.taint(OUT_OF_SERVICE, "NoExecute").is_some() {
            say("", format!("{} is released already.", self.node));
        } else {
            ensure!(self.dry_run || self.confirmed()?, "not confirmed; nothing was changed");
            self.write(&api, Some(&api.user_name().await)).await?;
            say(
                "",
                if self.dry_run {
                    "Dry run: the API server would take the taint. Nothing was changed.".into()
                } else {
                    format!("Released {}.", self.node)
                },
            );
        }
        if self.dry_run || self.timeout == 0 {
            return Ok(Status::Clean);
        }
        self.follow(&api, Awaited::all(&index, &rows), &rows).await
    }

    async fn check_silent(&self, api: &Api, node: &Node) -> Result<()> {
        let lease = api
            .get(&LEASES.object_path("kube-node-lease", &self.node))
            .await
            .context("cannot read the node's lease")?;
        release::check_silent(node, lease.as_ref(), Timestamp::now())
            .with_context(|| format!("not releasing {}, which may still run", self.node))
    }

    fn show(&self, snapshot: &Snapshot, rows: &[Row]) {
        let volumes = release::volumes(snapshot, &self.node);
        say(
            "",
            format!(
                "Releasing {} removes its Pods and detaches {}",
                self.node,
                if volumes.is_empty() { "no volume." } else { "these volumes:" }
            ),
        );
        volumes.iter().for_each(|volume| say("  ", volume));
        for row in rows.iter().filter(|row| row.fate.outcome == Outcome::Stuck) {
            say("frees: ", format!("{} {}/{}", row.kind, row.namespace, row.name));
        }
    }

    fn confirmed(&self) -> Result<bool> {
        if self.yes || !std::io::stdin().is_terminal() {
            return Ok(true);
        }
        tell(format_args!(
            "If {} still runs, this can corrupt data. Is it powered off? [y/N]",
            printable(&self.node)
        ));
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    /// Reads the Node afresh for each attempt: it may have come back while the question stood.
    async fn write(&self, api: &Api, user: Option<&str>) -> Result<()> {
        let path = NODES.object_path("", &self.node);
        for _ in 0..ATTEMPTS {
            let node: Value = api.get(&path).await?.context("the Node is gone")?;
            if user.is_some() {
                self.check_silent(api, &Node::deserialize(&node)?).await?;
            }
            let url = format!("{path}{}", if self.dry_run { "?dryRun=All" } else { "" });
            match api.patch(&url, &release::patch(&node, user, Timestamp::now())).await {
                Err(error) if error.has_code(409) => {}
                other => return other.context("cannot change the node's taints"),
            }
        }
        bail!("the Node keeps changing, so something may still run there; nothing was changed")
    }

    async fn follow(&self, api: &Api, mut awaited: Vec<Awaited>, rows: &[Row]) -> Result<Status> {
        let started = Instant::now();
        let leftovers = loop {
            let (snapshot, _) = cluster::snapshot::read(api)
                .await
                .context("the node is released, but following it failed; run outlive why")?;
            let (index, leftovers) = (Index::new(&snapshot), leftovers(&snapshot, &self.node));
            for each in &awaited {
                if let Some(((kind, name), patch)) = each.nudge(&index, Timestamp::now()) {
                    // Without the right to, the controller still retries in its own time.
                    let _ =
                        api.patch(&Resource::of(*kind).object_path(&each.row.namespace, name), &patch).await;
                }
            }
            let timed_out = started.elapsed().as_secs() as i64 >= self.timeout;
            // A replacement can be scheduled long before its volume is let go.
            for Awaited { row, .. } in
                awaited.extract_if(.., |each| (leftovers.is_empty() || timed_out) && each.is_placed(&index))
            {
                say(
                    &format!("{:>4} s  ", started.elapsed().as_secs()),
                    format!("{} {}/{} is placed", row.kind, row.namespace, row.name),
                );
            }
            if timed_out || (awaited.is_empty() && leftovers.is_empty()) {
                break leftovers;
            }
            tokio::time::sleep(POLL).await;
        };
        leftovers.iter().for_each(|each| {
            say("remains: ", format!("{each} is not gone yet; Kubernetes goes on by itself"))
        });
        for Awaited { row, .. } in &awaited {
            say(
                "remains: ",
                format!(
                    "{} {}/{} is not placed yet; see kubectl get events -n {1}",
                    row.kind, row.namespace, row.name
                ),
            );
        }
        let beyond_help: Vec<_> = rows
            .iter()
            .filter(|row| {
                row.fate.outcome.level() >= crate::finding::Level::Warn && row.fate.outcome != Outcome::Stuck
            })
            .collect();
        if !beyond_help.is_empty() {
            say("", "A release may not bring these back:");
            print(
                beyond_help
                    .iter()
                    .map(|each| format!("\n{}", row(each, has_colour(&std::io::stdout()))))
                    .collect::<String>()
                    + "\n",
            )?;
        }
        say("", format!("When the machine is repaired: outlive release {} --undo", self.node));
        Ok(if leftovers.is_empty() && awaited.is_empty() && beyond_help.is_empty() {
            Status::Clean
        } else {
            Status::Found
        })
    }

    async fn undo(&self, api: &Api, snapshot: &Snapshot, node: &Node) -> Result<Status> {
        if !node.is_released() {
            say("", format!("{} is not released; nothing to undo.", self.node));
            return Ok(Status::Clean);
        }
        let leftovers = leftovers(snapshot, &self.node);
        ensure!(
            leftovers.is_empty(),
            "not yet: these would run there again beside their replacements: {}",
            leftovers.join(", ")
        );
        self.write(api, None).await?;
        say(
            "",
            if self.dry_run {
                "Dry run: the taint would be removed. Nothing was changed.".into()
            } else {
                format!("{} is in service again.", self.node)
            },
        );
        Ok(Status::Clean)
    }
}

fn leftovers(snapshot: &Snapshot, node: &str) -> Vec<String> {
    let since = snapshot.node(node).and_then(|node| node.taint(OUT_OF_SERVICE, "NoExecute")?.time_added);
    release::leftovers(snapshot, node, since)
}
