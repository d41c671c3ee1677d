//! What every long-running program has: a log, probes, metrics and an orderly shutdown.
//!
//! A program is a future given to [`run`]. It registers its metrics with an [`Exporter`], calls
//! [`Runtime::start`], says when it is ready, and ends once a shutdown is requested.

mod bind;
pub mod events;
pub mod listener;
pub mod log;
mod metrics;
mod probes;
mod shutdown;
mod threads;

use std::net::SocketAddr;

use anyhow::{Context, Result};
use axum::Router;
pub use metrics::{Exporter, MetricLabels};
pub use probes::Readiness;
pub use shutdown::{Shutdown, Signal};
use tokio::net::TcpListener;

pub struct Runtime {
    pub readiness: Readiness,
    pub shutdown: Shutdown,
}

pub fn run(log: &log::LogOptions, program: impl Future<Output = Result<()>>) -> Result<()> {
    log::start(log);
    threads::start()?.block_on(program)
}

/// For a program that must stay very small.
#[cfg(target_os = "linux")]
pub fn run_on_one_thread(log: &log::LogOptions, program: impl Future<Output = Result<()>>) -> Result<()> {
    log::start(log);
    threads::do_without_huge_pages();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(program)
}

impl Runtime {
    /// `own_routes` are served beside the probes. Without an address, no port is opened.
    pub fn start(
        probe_address: Option<SocketAddr>,
        exporter: Exporter,
        own_routes: Router,
    ) -> Result<Runtime> {
        let readiness = Readiness::default();
        let shutdown = Shutdown::on_signals(readiness.clone())?;
        if let Some(address) = probe_address {
            let port = listen(address, "--probe-listen")?;
            tracing::info!(address = %port.local_addr()?, "probes are listening");
            let routes = probes::routes(readiness.clone(), exporter).merge(own_routes);
            // They answer until the process ends, so that a shutdown can be seen.
            tokio::spawn(listener::serve(port, None, routes, std::future::pending()));
        }
        Ok(Runtime { readiness, shutdown })
    }
}

/// `flag` is the one that sets the address.
pub fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    bind::bind(address).with_context(|| format!("cannot listen on {address}; set {flag}"))
}
