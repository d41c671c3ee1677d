//! Makes the fencer's edits to the watchdog Leases.

use std::time::Duration;

use outlive_kube::ApiError;
use outlive_recover::fence::decide;
use outlive_recover::fence::decide::step::LeaseEdit;
use outlive_recover::fence::observe::heartbeats::LeaseSource;
use tokio::time::sleep;

use super::api::watchdog_lease::WatchdogLeaseApi;
use super::replica::FencerReplica;

/// The first sweep comes only after this time too, so that the last good configuration has loaded by then.
const SWEEP: Duration = Duration::from_secs(10);

pub async fn edit(replica: &FencerReplica, node: &str, edit: &LeaseEdit) -> Result<(), ApiError> {
    let namespace = &replica.watchdog_namespace();
    let lease = WatchdogLeaseApi { api: &replica.api(), namespace, node }.edit(edit).await?;
    let heartbeats = &mut replica.data().site.heartbeats;
    match lease {
        Some(lease) => drop(heartbeats.see_lease(lease, LeaseSource::Read, replica.now())),
        None => heartbeats.retain_leases(|each_namespace, each| each != node || each_namespace != namespace),
    }
    Ok(())
}

pub async fn disarm_nodes_without_a_worker(replica: &FencerReplica) {
    loop {
        sleep(SWEEP).await;
        let edits = decide::disarm_nodes_without_a_worker(&replica.data().site, replica.now());
        for (node, disarm) in edits {
            if let Err(error) = edit(replica, &node, &disarm).await {
                tracing::warn!(node, %error, "cannot tell its watchdog to disarm; retrying");
            }
        }
    }
}
