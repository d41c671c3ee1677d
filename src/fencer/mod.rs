//! The fencer. It gathers the inputs for `outlive_recover::fence`, and takes the steps that are decided there.
//!
//! | Task | Job |
//! |---|---|
//! | `config_loader` | reads the configuration, and reads it again when it changes |
//! | `api_contact` | reads the state every second, from any API server that answers |
//! | `heartbeats` | watches the Nodes and the Leases |
//! | `worker` | runs once for each node: it asks for the next step, and takes it |
//! | `watchdogs` | disarms the watchdogs of nodes that have no worker |
//! | `publish` | writes the replica's report, and reads the reports of the other replicas |

pub mod api;
mod api_contact;
mod config_loader;
mod heartbeats;
mod metrics;
mod pods;
pub mod power;
mod power_reading;
mod publish;
mod replica;
mod watchdogs;
mod worker;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use config_loader::ConfigLoader;
use outlive_kube::ApiServers;
use replica::FencerReplica;

use super::runtime::{Exporter, Runtime};

pub struct FencerOptions {
    pub config: PathBuf,
    /// If the file is missing or bad, the replica still starts, with the last good configuration.
    pub use_last_good: bool,
    pub power: power::PowerClient,
    pub namespace: String,
    pub own_node: Option<String>,
    pub probe_listen: Option<SocketAddr>,
}

pub async fn run(options: FencerOptions, servers: ApiServers) -> Result<()> {
    let mut exporter = Exporter::default();
    let events = metrics::register_events(&mut exporter);
    let replica =
        Arc::new(FencerReplica::new(servers, options.namespace, options.own_node, options.power, events));
    let config_loader = ConfigLoader::start(&replica, options.config, options.use_last_good)?;
    metrics::register_gauges(&mut exporter, replica.clone());
    let Runtime { readiness, shutdown } = Runtime::start(options.probe_listen, exporter, Router::new())?;

    let work = async {
        heartbeats::await_first_lists(&replica).await;
        tokio::select! {
            failure = worker::run_one_for_each_node(&replica) => failure,
            () = watchdogs::disarm_nodes_without_a_worker(&replica) => Ok(()),
            () = publish::run(&replica, &readiness) => Ok(()),
        }
    };
    // A replica may stop at any step, so a shutdown has nothing to finish. A panic in any task ends the process.
    tokio::select! {
        () = config_loader.follow(&replica) => {}
        () = api_contact::poll_state(&replica) => {}
        () = api_contact::poll_servers_and_permissions(&replica) => {}
        () = heartbeats::run(&replica) => {}
        failure = work => failure?,
        _ = shutdown.requested() => {}
    }
    publish::withdraw(&replica).await;
    Ok(())
}
