//! The fencer. It gathers what `recover/fence` decides on, and carries out each step.
//!
//! | Task | Job |
//! |---|---|
//! | `settings` | reads the configuration |
//! | `contact` | reads the state every second, from any API server that answers |
//! | `listen` | watches the Nodes and the Leases |
//! | `worker` | one for each node: asks for the next step, and takes it |
//! | `orders` | disarms the watchdogs of nodes that have no worker |
//! | `publish` | writes the replica's report, and reads the others' |

pub mod api;
mod api_contact;
mod heartbeats;
mod metrics;
mod pods;
pub mod power;
mod power_reading;
mod publish;
mod replica;
mod settings;
mod watchdogs;
mod worker;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use outlive_kube::ApiServers;
use replica::FencerReplica;
use settings::ConfigLoader;

use super::runtime::{Exporter, Runtime};

pub struct FencerOptions {
    pub config: PathBuf,
    /// A file that is missing or bad does not stop it from starting.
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
    let settings = ConfigLoader::start(&replica, options.config, options.use_last_good)?;
    metrics::register_gauges(&mut exporter, replica.clone());
    let Runtime { readiness, shutdown } = Runtime::start(options.probe_listen, exporter, Router::new())?;

    let work = async {
        heartbeats::first_lists(&replica).await;
        tokio::select! {
            failure = worker::run_one_for_each_node(&replica) => failure,
            () = watchdogs::take_back_strays(&replica) => Ok(()),
            () = publish::run(&replica, &readiness) => Ok(()),
        }
    };
    // It may stop at any step, so there is nothing to finish. A panic in any of these ends the process.
    tokio::select! {
        () = settings.follow(&replica) => {}
        () = api_contact::keep(&replica) => {}
        () = api_contact::keep_up_to_date(&replica) => {}
        () = heartbeats::run(&replica) => {}
        failure = work => failure?,
        _ = shutdown.requested() => {}
    }
    publish::withdraw(&replica).await;
    Ok(())
}
