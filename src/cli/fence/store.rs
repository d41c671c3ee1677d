//! How the commands talk to the fencer: they read its replicas' reports, and write to its state.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use outlive_model::text::{did_you_mean, quoted};
use outlive_recover::fence::state::FencerState;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{FencerFeature, FencerReport, NodeReport, NodeState};

use crate::fencer::api::FencerStore;

pub const POLL: Duration = Duration::from_millis(500);
const TRIES: usize = 20;

pub async fn overview(store: &FencerStore<'_>) -> Result<FencerOverview> {
    let overview = store.overview().await.context("cannot read the fencer's reports")?;
    overview.with_context(|| {
        format!(
            "no fencer has reported in namespace {0}. Apply manifests/fence.yaml, or see: kubectl get pods -n {0}",
            store.namespace
        )
    })
}

/// The report of a node that the cluster has, and that the configuration gives a device.
pub fn configured_node(overview: &FencerOverview, name: &str) -> Result<NodeReport> {
    ensure!(!overview.replicas.is_empty(), "no replica of the fencer runs");
    let mut nodes = overview.nodes();
    nodes.retain(|_, node| node.phase != NodeState::Missing);
    let Some(node) = nodes.remove(name) else {
        bail!(no_such_node(name, nodes.keys().copied()));
    };
    ensure!(node.has_a_device(), "the configuration gives {name} no device");
    Ok(node)
}

pub fn no_such_node<'a>(name: &str, nodes: impl IntoIterator<Item = &'a str>) -> String {
    format!("the cluster has no node {}{}", quoted(name), did_you_mean(name, nodes))
}

/// The node's wiring, if every replica has the same one.
pub fn agreed_wiring(overview: &FencerOverview, name: &str) -> Result<String> {
    let wiring_of = |replica: &FencerReport| replica.nodes.get(name).and_then(|node| node.wiring.clone());
    let first = overview.replicas.first().and_then(wiring_of);
    let is_agreed = overview.replicas.iter().all(|replica| wiring_of(replica) == first);
    match first {
        Some(wiring) if is_agreed => Ok(wiring),
        _ => bail!("the new configuration has not reached every replica; try again in a minute"),
    }
}

pub fn check_every_replica_knows(overview: &FencerOverview, feature: FencerFeature) -> Result<()> {
    let what = match feature {
        FencerFeature::Drills => "drills",
        FencerFeature::NodePauses => "the pause of one node",
    };
    ensure!(
        overview.replicas.iter().all(|replica| replica.has_feature(feature)),
        "a running replica of the fencer is too old to know {what}; upgrade the fencer, and wait until its old Pods \
         are gone"
    );
    Ok(())
}

/// `edit` is called again if a replica writes in between.
pub async fn edit_state(
    store: &FencerStore<'_>,
    edit: impl Fn(&mut FencerState) -> Result<()>,
) -> Result<()> {
    for _ in 0..TRIES {
        let stored = store.state().await.context("cannot read the fencer's state")?;
        let mut state =
            stored.state().map_err(|cause| anyhow!("the fencer's state cannot be read: {cause}"))?;
        edit(&mut state)?;
        state.writes += 1;
        let written = store.write_state(stored.version.as_deref(), &state).await;
        if written.context("cannot write the fencer's state")?.is_some() {
            return Ok(());
        }
    }
    bail!("the fencer's state keeps changing; try again")
}
