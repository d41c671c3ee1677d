//! The monitor. It gathers what `oversee` decides on, and shows, records and posts the result.

mod board;
mod metrics;
mod notify;
mod round;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::response::Html;
use axum::routing::get;
use board::Board;
use http::header::CACHE_CONTROL;
use notify::Outbox;
pub use notify::{Hook, Style};
use round::Rounds;

use super::runtime::{self, Exporter, Runtime, listener};
use crate::api::Api;
use crate::api::mirror::Mirror;
use crate::predict::Timers;

const SYNC_POLL: Duration = Duration::from_millis(100);

pub struct Options {
    pub home: String,
    pub fence_namespace: String,
    pub probe_listen: Option<SocketAddr>,
    pub page_listen: Option<SocketAddr>,
    pub interval: Duration,
    pub tunes: bool,
    pub hook: Option<Hook>,
    /// For a version of Kubernetes.
    pub timers: Box<dyn Fn(&str) -> Timers>,
}

pub async fn run(api: Api, options: Options) -> Result<()> {
    tracing::info!(tunes = options.tunes, notifies = options.hook.is_some(), "reading the cluster");
    let mirror = Mirror::start(&api, &options.home);
    let board = Arc::new(Board::new(mirror.clone(), options.interval));
    let mut exporter = Exporter::default();
    let counters = metrics::register(&mut exporter, board.clone());
    let Runtime { readiness, shutdown } = Runtime::start(options.probe_listen, exporter, Router::new())?;
    if let Some(address) = options.page_listen {
        let port = runtime::listen(address, "--page-listen")?;
        tracing::info!(address = %port.local_addr()?, "the page is served");
        let board = board.clone();
        let page = get(async move || ([(CACHE_CONTROL, "no-store")], Html(board.page())));
        tokio::spawn(listener::serve(port, None, Router::new().route("/", page), std::future::pending()));
    }
    let mut rounds = Rounds {
        outbox: Outbox::start(options.hook, counters.notifications),
        api,
        mirror: mirror.clone(),
        board,
        home: options.home,
        fence_namespace: options.fence_namespace,
        timers: options.timers,
        patches: options.tunes.then_some(counters.patches),
        last: round::Last::default(),
    };
    let work = async {
        while mirror.age().is_none() {
            tokio::time::sleep(SYNC_POLL).await;
        }
        loop {
            let next = tokio::time::Instant::now() + options.interval;
            rounds.run_one().await;
            readiness.set_ready();
            tokio::time::sleep_until(next).await;
        }
    };
    // Each write stands by itself, so there is nothing to finish.
    tokio::select! { () = work => {}, _ = shutdown.requested() => {} }
    Ok(())
}
