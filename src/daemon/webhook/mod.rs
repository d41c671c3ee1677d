//! The webhook server: it starts the watches, and serves reviews from their first sync until the shutdown.

mod answer;
mod body;
mod lookup;
mod metrics;
mod routes;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;

use super::runtime::{self, Exporter, Readiness, Runtime, Signal, listener};
use crate::api::Api;
use crate::api::cache::Cache;
use crate::api::events::Recorder;
use crate::prevent::admission::Settings;

pub struct Options {
    pub listen: SocketAddr,
    pub probe_listen: SocketAddr,
    pub tls_dir: PathBuf,
    /// How long to keep serving after SIGTERM.
    pub shutdown_delay: Duration,
    pub settings: Settings,
}

/// What every request shares.
struct Server {
    api: Api,
    cache: Arc<Cache>,
    events: Recorder,
    metrics: metrics::Metrics,
    certificate: Arc<tls::Certificate>,
    budget: body::Budget,
    settings: Settings,
    readiness: Readiness,
}

pub async fn run(options: Options, api: Api) -> Result<()> {
    let certificate = tls::Certificate::watch(options.tls_dir)?;
    let cache = Cache::start(&api, &options.settings.home);
    let mut exporter = Exporter::default();
    let metrics = metrics::Metrics::register(&mut exporter);
    metrics::register_gauges(&mut exporter, cache.clone(), certificate.clone());
    let Runtime { readiness, shutdown } =
        Runtime::start(Some(options.probe_listen), exporter, Router::new())?;

    // Until the first sync the port stays closed, so that the API server fails open at once.
    tokio::select! {
        () = cache.first_sync() => {}
        _ = shutdown.clone().requested() => return Ok(()),
    }
    let port = runtime::listen(options.listen, "--listen")?;
    tracing::info!(address = %port.local_addr()?, audit = options.settings.audit_only, "ready");
    readiness.set_ready();

    let acceptor = certificate.clone().acceptor()?;
    let server = Server {
        events: Recorder::start(api.clone()),
        api,
        cache,
        metrics,
        certificate,
        budget: body::Budget::default(),
        settings: options.settings,
        readiness,
    };
    let stop = async {
        if shutdown.requested().await == Signal::Terminate {
            tokio::time::sleep(options.shutdown_delay).await;
        }
    };
    listener::serve(port, Some(acceptor), routes::reviews(Arc::new(server)), stop).await;
    Ok(())
}
