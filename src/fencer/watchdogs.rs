//! Writes on the watchdog Leases.

use std::time::Duration;

use outlive_kube::ApiError;
use outlive_recover::fence::decide::arming;
use outlive_recover::fence::decide::step::LeaseEdit;
use outlive_recover::fence::observe::heartbeats::LeaseSource;
use tokio::time::sleep;

use super::api::watchdog_lease::WatchdogLeaseApi;
use super::replica::FencerReplica;

/// The first wait lets the last good configuration load.
const SWEEP: Duration = Duration::from_secs(10);

pub async fn edit(replica: &FencerReplica, node: &str, edit: &LeaseEdit) -> Result<(), ApiError> {
    let namespace = &replica.watchdog_namespace;
    let lease = WatchdogLeaseApi { api: &replica.api(), namespace, node }.edit(edit).await?;
    let hearing = &mut replica.data().site.heartbeats;
    match lease {
        Some(lease) => drop(hearing.see_lease(lease, LeaseSource::Read, replica.now())),
        None => hearing.retain_leases(|each_namespace, each| each != node || each_namespace != namespace),
    }
    Ok(())
}

/// Disarms the nodes that have no worker.
pub async fn take_back_strays(replica: &FencerReplica) {
    loop {
        sleep(SWEEP).await;
        let strays = arming::stray_orders(&replica.data().site, replica.now());
        for (node, order) in strays {
            if let Err(error) = edit(replica, &node, &order).await {
                tracing::warn!(node, %error, "cannot tell its watchdog to disarm; retrying");
            }
        }
    }
}
