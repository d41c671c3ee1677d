//! `outlive release` sets the out-of-service taint on a node that a person has confirmed to be powered off.

mod follow;
mod set_taint;
mod undo;

use anyhow::{Result, bail, ensure};
use outlive_model::cluster::Cluster;
use outlive_model::object::node::Node;
use outlive_model::text::{did_you_mean, quoted};

use super::connection::ConnectionFlags;
use super::forecasting::seconds;
use super::output::print;
use super::{ExitStatus, NamespaceFlags};
use crate::cluster;
use crate::report::forecast::paragraph;

/// A patch of the taints fails if the Node has changed since it was read. The command tries this many times.
const PATCH_ATTEMPTS: usize = 5;
const NODE_KEEPS_CHANGING: &str =
    "the Node keeps changing, so the machine may still be running; nothing was changed";
const NODE_IS_GONE: &str = "the Node has been deleted";

/// Free the Pods and volumes of a node that is powered off
#[derive(clap::Args)]
#[command(
    after_help = "DANGER: If the machine is still running, a release lets two Pods write to one volume, which corrupts
data. A machine that does not answer may still be running. Check its power switch or its BMC first.
A release frees the Pods of every namespace, so it refuses -n.

Examples:
  outlive release edge-1 --dry-run
  outlive release edge-1 --powered-off
  outlive release edge-1 --undo"
)]
pub struct Args {
    /// The node that is not Ready
    node: String,
    /// Your confirmation that the machine is off, and will stay off until its Pods are gone
    #[arg(long)]
    powered_off: bool,
    /// Undo the release, after the old Pods and volume attachments are gone
    #[arg(long)]
    undo: bool,
    /// Run the checks and show the effects, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask for confirmation on a terminal
    #[arg(long, short)]
    yes: bool,
    /// How long to wait for the workloads to be Ready; 0 returns at once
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
            "if the machine is still running, a release can corrupt the data on its volumes. Check at its power switch \
             or its BMC that it is off, then add --powered-off"
        );
        ensure!(self.scope.namespace.is_none(), "a release frees the Pods of every namespace; leave out -n");
        let api = self.connection.open().await?;
        let cluster = cluster::snapshot::read(&api).await?;
        let node = self.find_node(&cluster)?;
        if self.undo {
            undo::run(&api, &cluster, node, self.dry_run).await
        } else {
            set_taint::run(&self, &api, &cluster, node).await
        }
    }

    /// For a mistyped name, the error suggests only nodes that the command could act on.
    fn find_node<'a>(&self, cluster: &'a Cluster) -> Result<&'a Node> {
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
}

fn say(text: &str) {
    show(&paragraph("", text));
}

/// A failed write is ignored, because a release that has begun must go on even if nobody reads its output.
fn show(text: &str) {
    let _ = print(text);
}
