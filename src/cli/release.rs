//! `outlive release`

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use outlive_kube::Api;
use outlive_model::cluster::Cluster;
use outlive_model::object::node::{Node, OUT_OF_SERVICE};
use outlive_model::text::{did_you_mean, quoted};
use outlive_predict::{ClusterIndex, Timers, WorkloadForecast, ongoing};
use outlive_recover::manual::follow::ReleaseFollower;
use outlive_recover::manual::release::{ManualRelease, ReleaseStep};
use outlive_recover::manual::undo::{self, UndoStep};
use outlive_recover::taint;

use super::connection::ConnectionFlags;
use super::forecasting::seconds;
use super::output::{print, print_stderr};
use super::{ExitStatus, NamespaceFlags};
use crate::cluster;
use crate::report::forecast::{paragraph, warnings_and_notes};
use crate::report::release as report;

const POLL: Duration = Duration::from_secs(2);
const ATTEMPTS: usize = 5;
const KEEPS_CHANGING: &str = "the Node keeps changing, so something may still run there; nothing was changed";
const GONE: &str = "the Node is gone";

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
    /// How long to follow the workloads until they are Ready; 0 returns at once
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: i64,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    scope: NamespaceFlags,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        ensure!(
            self.powered_off || self.undo || self.dry_run,
            "releasing a machine that still runs can corrupt its volumes. Make sure that it is off, then add --powered-off"
        );
        ensure!(self.scope.namespace.is_none(), "a release frees the Pods of every namespace; leave out -n");
        let api = self.connection.open().await?;
        let cluster = cluster::snapshot::read(&api).await?;
        let node = self.find(&cluster)?;
        if self.undo {
            self.undo(&api, &cluster, node).await
        } else {
            self.release(&api, &cluster, node).await
        }
    }

    /// A guess at a mistyped name is offered only among the nodes that the command could act on.
    fn find<'a>(&self, cluster: &'a Cluster) -> Result<&'a Node> {
        if let Some(node) = cluster.node(&self.node) {
            return Ok(node);
        }
        let is_candidate = |node: &&Node| if self.undo { node.is_released() } else { !node.is_ready() };
        let mut hint = did_you_mean(&self.node, cluster.nodes.iter().filter(is_candidate).map(Node::name));
        if hint.is_empty() {
            hint = "; outlive why names the nodes that are down".into();
        }
        bail!("there is no node {}{hint}", quoted(&self.node))
    }

    async fn release(&self, api: &Api, cluster: &Cluster, node: &Node) -> Result<ExitStatus> {
        let name = &self.node;
        let (_, first) = cluster::node::observe(api, name).await?.context(GONE)?;
        let release = ManualRelease::begin(cluster, first).with_context(|| refusal(name))?;
        let began = Instant::now();
        if !release.hears_pods() {
            say(
                "warning: ",
                "leases may not be listed, so only the kubelet is listened for, and not the node's Pods",
            );
        }
        let index = ClusterIndex::new(cluster);
        let mut forecast =
            ongoing::why(&index, Timers::of_version(&api.version().await), Timestamp::now(), "")
                .for_node(name);
        forecast.warnings = ongoing::control_plane_warning(&index).into_iter().collect();
        show(&warnings_and_notes(&forecast));
        let rows = forecast.workloads;
        show(&report::preview(cluster, name, &rows));

        // The usual taint takes the place of the fencer's, and evicts the Pods that it has kept.
        let has_kept_pods = cluster.all_pods().any(|pod| pod.node() == name && cluster.is_kept(pod));
        if node.taint(OUT_OF_SERVICE, "NoExecute").is_some() && !has_kept_pods {
            say("", &format!("{name} is released already."));
        } else if self.dry_run {
            set_taint(api, name, &release, began, true).await?;
            say("", "Dry run: the API server would take the taint. Nothing was changed.");
        } else {
            ensure!(self.yes || is_confirmed(name, &rows)?, "not confirmed; nothing was changed");
            set_taint(api, name, &release, began, false).await?;
            say("", &format!("Released {name}."));
        }
        if self.dry_run || self.timeout == 0 {
            return Ok(ExitStatus::Clean);
        }
        let timeout = Duration::from_secs(self.timeout.unsigned_abs());
        let followed = follow(api, name, &release, ReleaseFollower::new(&index, name, &rows), timeout).await;
        followed.context("the node is released, but following it failed; run outlive why")
    }

    async fn undo(&self, api: &Api, cluster: &Cluster, node: &Node) -> Result<ExitStatus> {
        let UndoStep::RemoveTaint(afterwards) = undo::decide(cluster, node)? else {
            say("", &format!("{} is not released; nothing to undo.", self.node));
            return Ok(ExitStatus::Clean);
        };
        remove_taint(api, &self.node, self.dry_run).await?;
        if let Some(danger) = node.never_off_warning() {
            say("DANGER: ", &danger);
        }
        if self.dry_run {
            say("", "Dry run: the taint would be removed. Nothing was changed.");
        } else {
            say("", &report::undone(&self.node, &afterwards));
        }
        Ok(ExitStatus::Clean)
    }
}

fn is_confirmed(node: &str, rows: &[WorkloadForecast]) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    print_stderr(report::question(node, rows));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

async fn set_taint(
    api: &Api,
    node: &str,
    release: &ManualRelease,
    began: Instant,
    dry_run: bool,
) -> Result<()> {
    let user = api.user_name().await;
    let mut announced = false;
    let mut attempts = 0;
    while attempts < ATTEMPTS {
        let elapsed = began.elapsed();
        let (json, now) = cluster::node::observe(api, node).await?.context(GONE)?;
        match release.next_step(&now, elapsed) {
            ReleaseStep::Refuse(alive) => return Err(alive).with_context(|| refusal(node)),
            ReleaseStep::Listen(left) => {
                if !announced {
                    say(
                        "",
                        &format!("Listening for a heartbeat of {node} for {} s.", left.as_secs_f64().ceil()),
                    );
                    announced = true;
                }
                tokio::time::sleep(left.min(POLL)).await;
            }
            ReleaseStep::Taint => {
                if cluster::node::change(api, node, &taint::release(&json, &user, Timestamp::now()), dry_run)
                    .await?
                {
                    return Ok(());
                }
                attempts += 1;
            }
        }
    }
    bail!(KEEPS_CHANGING)
}

async fn remove_taint(api: &Api, node: &str, dry_run: bool) -> Result<()> {
    for _ in 0..ATTEMPTS {
        let json = cluster::node::read(api, node).await?.context(GONE)?;
        if cluster::node::change(api, node, &taint::undo(&json), dry_run).await? {
            return Ok(());
        }
    }
    bail!(KEEPS_CHANGING)
}

async fn follow(
    api: &Api,
    node: &str,
    release: &ManualRelease,
    mut follow: ReleaseFollower,
    timeout: Duration,
) -> Result<ExitStatus> {
    let started = Instant::now();
    loop {
        // Where the user may not delete Pods, Kubernetes removes them within 20 s.
        let _ = cluster::evictions::finish(api, node).await;
        let cluster = cluster::snapshot::read(api).await?;
        let sign_of_life =
            cluster::node::observe(api, node).await?.and_then(|(_, now)| release.sign_of_life(&now));
        let progress = follow.look(&ClusterIndex::new(&cluster), sign_of_life, started.elapsed() >= timeout);
        for sleeper in &progress.to_wake {
            // Without the right to, the controller still retries in its own time.
            let _ = api
                .patch(
                    &sleeper.kind.object_path(&sleeper.namespace, &sleeper.name),
                    &taint::end_back_off(Timestamp::now()),
                )
                .await;
        }
        for row in &progress.back {
            show(&report::back(row, started.elapsed()));
        }
        if let Some(end) = progress.end {
            show(&report::end(node, &end));
            return Ok(if end.is_all_clear() { ExitStatus::Clean } else { ExitStatus::Found });
        }
        tokio::time::sleep(POLL).await;
    }
}

fn refusal(node: &str) -> String {
    format!("not releasing {node}, which may still run")
}

fn say(lead: &str, text: &str) {
    show(&paragraph(lead, text));
}

/// A release that has begun is followed through, whoever still reads.
fn show(text: &str) {
    let _ = print(text);
}
