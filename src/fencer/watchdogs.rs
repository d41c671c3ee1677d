//! Writes on the watchdog Leases.

use std::time::Duration;

use outlive_kube::Error;
use outlive_recover::fence::decide::arming;
use outlive_recover::fence::decide::step::LeaseEdit;
use outlive_recover::fence::observe::heartbeats::Source;
use tokio::time::sleep;

use super::api::watchdog_lease::NodeLease;
use super::replica::Replica;

/// The first wait lets the last good configuration load.
const SWEEP: Duration = Duration::from_secs(10);

pub async fn edit(replica: &Replica, node: &str, edit: &LeaseEdit) -> Result<(), Error> {
    let namespace = &replica.watchdog_namespace;
    let lease = NodeLease { api: &replica.api(), namespace, node }.edit(edit).await?;
    let hearing = &mut replica.known().memory.hearing;
    match lease {
        Some(lease) => drop(hearing.see_lease(lease, Source::Read, replica.now())),
        None => hearing.keep_leases(|each_namespace, each| each != node || each_namespace != namespace),
    }
    Ok(())
}

/// Disarms the nodes that have no worker.
pub async fn take_back_strays(replica: &Replica) {
    loop {
        sleep(SWEEP).await;
        let strays = arming::stray_orders(&replica.known().memory, replica.now());
        for (node, order) in strays {
            if let Err(error) = edit(replica, &node, &order).await {
                tracing::warn!(node, %error, "cannot tell its watchdog to disarm; retrying");
            }
        }
    }
}
