//! Gives each long-running program a log, probes, metrics and an orderly shutdown.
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

/// Runs a program that must use very little memory.
#[cfg(target_os = "linux")]
pub fn run_on_one_thread(log: &log::LogOptions, program: impl Future<Output = Result<()>>) -> Result<()> {
    log::start(log);
    threads::disable_huge_pages();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(program)
}

impl Runtime {
    /// Serves the probes, the metrics and `extra_routes` at `probe_address`. Without an address, it opens no port.
    pub fn start(
        probe_address: Option<SocketAddr>,
        exporter: Exporter,
        extra_routes: Router,
    ) -> Result<Runtime> {
        let readiness = Readiness::default();
        let shutdown = Shutdown::on_signals(readiness.clone())?;
        if let Some(address) = probe_address {
            let port = listen(address, "--probe-listen")?;
            tracing::info!(address = %port.local_addr()?, "probes are listening");
            let routes = probes::routes(readiness.clone(), exporter).merge(extra_routes);
            // The probes answer until the process ends, so that a shutdown can be seen.
            tokio::spawn(listener::serve(port, None, routes, std::future::pending()));
        }
        Ok(Runtime { readiness, shutdown })
    }
}

/// The error names `flag`, with which the user can choose another address.
pub fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    bind::bind(address).with_context(|| format!("cannot listen on {address}; set {flag}"))
}
