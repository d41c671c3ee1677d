//! Runs the monitor, which forecasts all the time, records outages and posts messages.
//!
//! `mirror` watches the cluster. Each `round` passes a snapshot of it to `decide`, and puts the result into
//! `latest_report`, for the page and the metrics. `record_keeper` stores outages and messages, and `sender` posts them
//! to the hook that `receivers` has found.

pub mod decide;
mod endpoint;
mod first_replica;
mod heartbeat;
mod latest_report;
mod metrics;
mod mirror;
mod notify;
mod own_problems;
mod receivers;
mod record_keeper;
mod redirect;
mod round;
mod sender;
pub mod silent_nodes;
pub mod store;
mod tuning;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use axum::Router;
use axum::response::Html;
use axum::routing::get;
use http::header::CACHE_CONTROL;
use latest_report::LatestReport;
use mirror::ClusterMirror;
pub use notify::{NotifyFormat, NotifyHook};
use outlive_kube::Api;
use outlive_predict::Timers;
pub use receivers::ReceiverSettings;
use receivers::Receivers;
use record_keeper::RecordKeeper;
use round::Rounds;
use tokio::task::JoinSet;

use super::runtime::{self, Exporter, Runtime, listener};

pub struct MonitorOptions {
    /// This namespace holds the policies and the record.
    pub namespace: String,
    pub fence_namespace: String,
    pub probe_listen: Option<SocketAddr>,
    pub page_listen: Option<SocketAddr>,
    pub interval: Duration,
    pub tunes: bool,
    /// The site is ready if everything would be back within this time.
    pub within_seconds: i64,
    pub receivers: ReceiverSettings,
    /// The monitor posts a change of the verdict, or of a power device, once it has lasted this long.
    pub notify_after: Duration,
    /// This gives the timers for a version of Kubernetes.
    pub timers_of_version: Box<dyn Fn(&str) -> Timers>,
}

pub async fn run(api: Api, options: MonitorOptions) -> Result<()> {
    tracing::info!(tunes = options.tunes, "reading the cluster");
    let mirror = ClusterMirror::start(&api, &options.namespace);
    let latest = Arc::new(LatestReport::new(mirror.clone(), options.interval));
    let mut exporter = Exporter::default();
    let counters = metrics::register(&mut exporter, latest.clone());
    let Runtime { readiness, shutdown } = Runtime::start(options.probe_listen, exporter, Router::new())?;
    if let Some(address) = options.page_listen {
        let port = runtime::listen(address, "--page-listen")?;
        tracing::info!(address = %port.local_addr()?, "the page is served");
        let latest = latest.clone();
        let page = get(async move || ([(CACHE_CONTROL, "no-store")], Html(latest.page())));
        tokio::spawn(listener::serve(port, None, Router::new().route("/", page), std::future::pending()));
    }
    let keeper = Arc::new(RecordKeeper::new(&api, &options.namespace));
    // Messages have their own tasks, so that a long round does not delay them.
    let mut message_tasks = JoinSet::new();
    let may_notify = options.receivers.url.is_some() || options.receivers.folder.is_some();
    let (receivers, follow_their_files) = Receivers::start(options.receivers, keeper.clone());
    message_tasks.spawn(follow_their_files);
    if may_notify {
        message_tasks.spawn(sender::run(keeper.clone(), receivers.clone(), counters.notifications));
        message_tasks.spawn(own_problems::run(
            keeper.clone(),
            mirror.clone(),
            latest.clone(),
            options.namespace,
        ));
    }
    message_tasks.spawn(heartbeat::run(receivers, latest.clone(), options.interval));
    let mut rounds = Rounds {
        keeper: keeper.clone(),
        api,
        mirror,
        latest,
        fence_namespace: options.fence_namespace,
        timers_of_version: options.timers_of_version,
        tunes: options.tunes,
        within_seconds: options.within_seconds,
        notify_after: options.notify_after,
        tuned_pods: counters.tuned_pods,
        previous: round::PreviousRound::default(),
    };
    tokio::select! {
        () = rounds.run(options.interval, &readiness) => {}
        // A monitor that cannot post must not look healthy.
        Some(Err(error)) = message_tasks.join_next() => bail!("the monitor cannot post messages any more: {error}"),
        _ = shutdown.clone().requested() => {}
    }
    // A second signal ends the monitor at once.
    tokio::select! { () = sender::finish(&keeper) => {}, () = shutdown.repeated() => {} }
    Ok(())
}
