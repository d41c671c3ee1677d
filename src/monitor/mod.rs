//! The monitor. It gathers what `oversee` decides on, and shows, records and posts the result.

pub mod decide;
mod latest_report;
mod metrics;
mod mirror;
mod notify;
mod record_keeper;
mod redirect;
mod round;
mod sender;
pub mod store;
mod troubles;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use axum::Router;
use axum::response::Html;
use axum::routing::get;
use http::header::CACHE_CONTROL;
use latest_report::LatestReport;
pub use notify::{NotifyFormat, NotifyHook};
use outlive_kube::Api;
use outlive_predict::Timers;
use record_keeper::RecordKeeper;
use round::Rounds;
use tokio::task::JoinSet;

use super::runtime::{self, Exporter, Runtime, listener};
use crate::monitor::mirror::ClusterMirror;

pub struct MonitorOptions {
    pub home: String,
    pub fence_namespace: String,
    pub probe_listen: Option<SocketAddr>,
    pub page_listen: Option<SocketAddr>,
    pub interval: Duration,
    pub tunes: bool,
    pub hook: Option<NotifyHook>,
    /// For a version of Kubernetes.
    pub timers: Box<dyn Fn(&str) -> Timers>,
}

pub async fn run(api: Api, options: MonitorOptions) -> Result<()> {
    tracing::info!(tunes = options.tunes, notifies = options.hook.is_some(), "reading the cluster");
    let mirror = ClusterMirror::start(&api, &options.home);
    let board = Arc::new(LatestReport::new(mirror.clone(), options.interval));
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
    let keeper = Arc::new(RecordKeeper::new(&api, &options.home, options.hook.is_some()));
    // These are tasks of their own, so that a long round holds up no message.
    let mut messengers = JoinSet::new();
    if let Some(hook) = options.hook {
        messengers.spawn(sender::run(keeper.clone(), hook, counters.notifications));
        messengers.spawn(troubles::run(keeper.clone(), mirror.clone(), board.clone()));
    }
    let mut rounds = Rounds {
        keeper: keeper.clone(),
        api,
        mirror,
        board,
        fence_namespace: options.fence_namespace,
        timers: options.timers,
        patches: options.tunes.then_some(counters.patches),
        last: round::PreviousRound::default(),
    };
    tokio::select! {
        () = rounds.run(options.interval, &readiness) => {}
        // A monitor that cannot post must not look healthy.
        Some(Err(error)) = messengers.join_next() => bail!("messages cannot be posted any more: {error}"),
        _ = shutdown.clone().requested() => {}
    }
    tokio::select! { () = sender::finish(&keeper) => {}, () = shutdown.repeated() => {} }
    Ok(())
}
