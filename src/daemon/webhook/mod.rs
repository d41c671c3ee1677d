//! The webhook server: start-up, the two listeners, and shutdown.

mod answer;
mod bind;
mod body;
mod gather;
mod listener;
mod lookup;
mod metrics;
mod preview;
mod routes;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::api::Api;
use crate::api::cache::Cache;
use crate::api::events::Recorder;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Where /mutate and /validate listen, over TLS; [::]:PORT takes IPv4 and IPv6
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// Where /healthz, /readyz and /metrics listen
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    probe_listen: SocketAddr,
    /// The folder with tls.crt and tls.key, which are read again when they change
    #[arg(long, value_name = "DIR", default_value = "/tls")]
    tls_dir: PathBuf,
    /// Hold every namespace at audit, whatever its label says
    #[arg(long)]
    audit: bool,
    /// How long to keep serving after SIGTERM, while the Service lets go of this Pod
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    shutdown_delay: u64,
}

/// What every request shares.
struct Server {
    api: Api,
    cache: Arc<Cache>,
    events: Recorder,
    metrics: metrics::Metrics,
    certificate: Arc<tls::Certificate>,
    budget: body::Budget,
    /// The namespace that holds the policies.
    home: String,
    audit_only: bool,
    ready: AtomicBool,
}

pub async fn run(options: Options, api: Api, home: String) -> Result<()> {
    // A soft limit of 1024 files would run out before the listener's own limit does.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let certificate = tls::Certificate::watch(options.tls_dir)?;
    let server = Arc::new(Server {
        cache: Cache::start(&api, &home),
        events: Recorder::start(api.clone()),
        api,
        metrics: metrics::Metrics::new(),
        certificate: certificate.clone(),
        budget: body::Budget::default(),
        home,
        audit_only: options.audit,
        ready: AtomicBool::new(false),
    });
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let probes = listen(options.probe_listen, "--probe-listen")?;
    tracing::info!(address = %probes.local_addr()?, "probes are listening");
    tokio::spawn(listener::serve(probes, None, routes::probes(server.clone()), std::future::pending()));

    // Until the first sync the port stays closed, so that the API server fails open at once.
    tokio::select! {
        () = server.cache.first_sync() => {}
        _ = terminate.recv() => return Ok(()),
        _ = interrupt.recv() => return Ok(()),
    }
    let reviews = listen(options.listen, "--listen")?;
    tracing::info!(address = %reviews.local_addr()?, audit = options.audit, "ready");
    server.ready.store(true, Ordering::Relaxed);
    let stop = async {
        let delay = tokio::select! {
            _ = terminate.recv() => Duration::from_secs(options.shutdown_delay),
            _ = interrupt.recv() => Duration::ZERO,
        };
        server.ready.store(false, Ordering::Relaxed);
        tracing::info!("shutting down");
        tokio::time::sleep(delay).await;
    };
    listener::serve(reviews, Some(certificate.acceptor()?), routes::reviews(server.clone()), stop).await;
    Ok(())
}

fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    bind::bind(address).with_context(|| format!("cannot listen on {address}; set {flag}"))
}
