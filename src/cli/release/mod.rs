//! `outlive release`

mod follow;
mod node;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use self::node::Target;
use super::forecasting::seconds;
use super::output::{print, tell};
use super::{Scope, Status};
use crate::api::{self, Connection};
use crate::model::ObjectKind;
use crate::model::cluster::Cluster;
use crate::model::object::node::{Node, OUT_OF_SERVICE};
use crate::predict::{Index, Outcome, Row, Timers, ongoing};
use crate::recover::awaited::Awaited;
use crate::recover::effects;
use crate::report::forecast::paragraph;
use crate::text::{count, did_you_mean, printable, quoted};

/// Free the Pods and volumes of a node that is powered off
#[derive(clap::Args)]
#[command(
    after_help = "Releasing a machine that still runs lets two Pods write to one volume, which corrupts data.

Examples:
  outlive release edge-1 --dry-run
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
            self.powered_off || self.undo || self.dry_run,
            "releasing a machine that still runs can corrupt its volumes. Make sure that it is off, then add --powered-off"
        );
        ensure!(self.scope.namespace.is_none(), "a release frees the Pods of every namespace; leave out -n");
        let api = self.connection.open().await?;
        let cluster = api::cluster::read(&api).await?;
        let node = self.find(&cluster)?;
        let target = Target { api: &api, name: &self.node, dry_run: self.dry_run };
        if self.undo {
            return self.undo(&target, &cluster, node).await;
        }
        let watch = target.start_watching(&cluster).await?;
        if !watch.sees_pods_leases() {
            say(
                "warning: ",
                "leases may not be listed, so only the kubelet is listened for, and not the node's Pods",
            );
        }
        cluster.unread.iter().for_each(|gap| say("warning: ", gap.to_string()));
        let index = Index::new(&cluster);
        let timers = Timers::of_version(&api.version().await);
        let mut rows = ongoing::why(&index, timers, Timestamp::now(), "").workloads;
        rows.retain(|row| row.node == self.node);
        self.show(&cluster, &rows);
        if node.taint(OUT_OF_SERVICE, "NoExecute").is_some() {
            say("", format!("{} is released already.", self.node));
        } else {
            ensure!(self.dry_run || self.confirmed(&rows)?, "not confirmed; nothing was changed");
            if let Some(left) = watch.time_left() {
                say(
                    "",
                    format!(
                        "Listening for a heartbeat of {} for {:.0} s.",
                        self.node,
                        left.as_secs_f64().ceil()
                    ),
                );
            }
            target.release(&watch).await?;
            if self.dry_run {
                say("", "Dry run: the API server would take the taint. Nothing was changed.");
            } else {
                say("", format!("Released {}.", self.node));
            }
        }
        if self.dry_run || self.timeout == 0 {
            return Ok(Status::Clean);
        }
        let timeout = Duration::from_secs(self.timeout.unsigned_abs());
        follow::follow(&target, &watch, Awaited::all(&index, &rows), &rows, timeout).await
    }

    /// A guess at a mistyped name is offered only among the nodes that the command could act on.
    fn find<'a>(&self, cluster: &'a Cluster) -> Result<&'a Node> {
        if let Some(node) = cluster.node(&self.node) {
            return Ok(node);
        }
        let is_candidate = |node: &&Node| if self.undo { node.is_released() } else { !node.is_ready() };
        let candidates = cluster.nodes.iter().filter(is_candidate).map(Node::name);
        let mut hint = did_you_mean(&self.node, candidates);
        if hint.is_empty() {
            hint = "; outlive why names the nodes that are down".into();
        }
        bail!("there is no node {}{hint}", quoted(&self.node))
    }

    fn show(&self, cluster: &Cluster, rows: &[Row]) {
        let volumes = effects::volumes(cluster, &self.node);
        let detaches = match (volumes.is_empty(), cluster.unread(ObjectKind::VolumeAttachment).is_some()) {
            (true, false) => "no volume.",
            (true, true) => "its volumes, which could not be listed.",
            (false, false) => "these volumes:",
            (false, true) => "at least these volumes:",
        };
        say("", format!("Releasing {} removes its Pods and detaches {detaches}", self.node));
        volumes.iter().for_each(|volume| say("  ", volume));
        for row in rows.iter().filter(|row| row.fate.outcome == Outcome::Stuck) {
            say("frees: ", title(row));
        }
        // The worst comes last, right above the question.
        for (outcome, lead) in
            [(Outcome::Stranded, "stays down: "), (Outcome::Unknown, "at risk: "), (Outcome::Lost, "loses: ")]
        {
            for row in rows.iter().filter(|row| row.fate.outcome == outcome) {
                say(lead, format!("{}: {}", title(row), row.fate.causes.last().map_or("", String::as_str)));
            }
        }
        if rows.iter().any(|row| row.fate.outcome == Outcome::Unknown) {
            say(
                "",
                "What is at risk may start elsewhere within seconds. To prevent that, scale it to 0 first.",
            );
        }
    }

    fn confirmed(&self, rows: &[Row]) -> Result<bool> {
        if self.yes || !std::io::stdin().is_terminal() {
            return Ok(true);
        }
        let with = |outcome| rows.iter().filter(move |row| row.fate.outcome == outcome).map(title);
        let lost: Vec<_> = with(Outcome::Lost).collect();
        if !lost.is_empty() {
            tell(printable(&format!("This loses for good: {}.", lost.join(", "))));
        }
        if let at_risk @ 1.. = with(Outcome::Unknown).count() {
            tell(format_args!("It puts {} at risk.", count(at_risk, "workload")));
        }
        let node = printable(&self.node);
        tell(format_args!("If {node} still runs, this can corrupt data. Is it powered off? [y/N]"));
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    async fn undo(&self, target: &Target<'_>, cluster: &Cluster, node: &Node) -> Result<Status> {
        if let Some(gap) = cluster.unread(ObjectKind::VolumeAttachment) {
            bail!("cannot tell whether volumes are still attached: {gap}");
        }
        if !node.is_released() {
            say("", format!("{} is not released; nothing to undo.", self.node));
            return Ok(Status::Clean);
        }
        let leftovers = effects::leftovers(cluster, &self.node);
        ensure!(
            leftovers.is_empty(),
            "not yet: these would run there again beside their replacements: {}",
            leftovers.join(", ")
        );
        target.undo().await?;
        if let Some(danger) = node.ran_through_its_release() {
            say("DANGER: ", danger);
        }
        if self.dry_run {
            say("", "Dry run: the taint would be removed. Nothing was changed.");
        } else if !node.is_ready() {
            say(
                "",
                format!(
                    "The release is taken back, but {} is still not Ready: nothing runs there until it is.",
                    self.node
                ),
            );
        } else if node.spec.unschedulable {
            say(
                "",
                format!(
                    "The release is taken back, but {0} is cordoned; run: kubectl uncordon {0}",
                    self.node
                ),
            );
        } else {
            say("", format!("{} is in service again.", self.node));
        }
        Ok(Status::Clean)
    }
}

fn title(row: &Row) -> String {
    format!("{} {}/{}", row.kind, row.namespace, row.name)
}
