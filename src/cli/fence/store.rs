//! How the commands talk to the fencer: they read its replicas' reports, and write to its state.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use outlive_recover::fence::state::FencerState;
use outlive_recover::fence::status::overview::FencerOverview;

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
