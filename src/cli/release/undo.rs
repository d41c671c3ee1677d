//! Undoes a release, for `outlive release --undo`.

use anyhow::{Context, Result, bail};
use outlive_kube::Api;
use outlive_model::cluster::Cluster;
use outlive_model::object::node::Node;
use outlive_recover::manual::undo::{self, UndoStep};
use outlive_recover::taint;

use super::{NODE_IS_GONE, NODE_KEEPS_CHANGING, PATCH_ATTEMPTS, say, show};
use crate::cli::ExitStatus;
use crate::cluster;
use crate::report::forecast::paragraph;
use crate::report::release as report;

pub(super) async fn run(api: &Api, cluster: &Cluster, node: &Node, dry_run: bool) -> Result<ExitStatus> {
    let name = node.name();
    let UndoStep::RemoveTaint(afterwards) = undo::decide(cluster, node)? else {
        say(&format!("{name} is not released; nothing to undo."));
        return Ok(ExitStatus::Clean);
    };
    remove_taint(api, name, dry_run).await?;
    if let Some(warning) = node.never_off_warning() {
        show(&paragraph("DANGER: ", &warning));
    }
    if dry_run {
        say("Dry run: the taint would be removed. Nothing was changed.");
    } else {
        say(&report::undone(name, &afterwards));
    }
    Ok(ExitStatus::Clean)
}

async fn remove_taint(api: &Api, node: &str, dry_run: bool) -> Result<()> {
    for _ in 0..PATCH_ATTEMPTS {
        let json = cluster::node::read(api, node).await?.context(NODE_IS_GONE)?;
        if cluster::node::change(api, node, &taint::undo(&json), dry_run).await? {
            return Ok(());
        }
    }
    bail!(NODE_KEEPS_CHANGING)
}
