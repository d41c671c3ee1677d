//! Runs the webhook server. It starts the watches, and serves reviews from their first sync until the shutdown.

mod answer;
mod arrivals;
mod audit_event;
mod body;
mod cache;
mod capacity;
mod lookup;
mod metrics;
mod routes;
mod secret;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use outlive_kube::Api;
use outlive_prevent::admission::WebhookSettings;

use super::runtime::{self, Exporter, Readiness, Runtime, Signal, listener};
use crate::runtime::events::EventRecorder;
use crate::webhook::cache::Cache;
use crate::webhook::secret::TlsPair;

pub struct WebhookOptions {
    pub listen: SocketAddr,
    pub probe_listen: SocketAddr,
    pub certificate: CertificateSource,
    pub keep_connections: bool,
    /// The server keeps serving for this long after SIGTERM.
    pub shutdown_delay: Duration,
    /// This replica runs on this node, if that is known.
    pub node: Option<String>,
    pub fence_namespace: String,
    pub settings: WebhookSettings,
}

pub enum CertificateSource {
    Folder(PathBuf),
    /// The Secret has this name in outlive's namespace. It need not exist yet.
    Secret(String),
}

/// All requests share this state.
struct WebhookServer {
    api: Api,
    cache: Arc<Cache>,
    events: EventRecorder,
    metrics: metrics::WebhookMetrics,
    certificate: Arc<tls::ServingCertificate>,
    body_limiter: body::BodyLimiter,
    settings: WebhookSettings,
    readiness: Readiness,
    keeps_connections: bool,
}

pub async fn run(options: WebhookOptions, api: Api) -> Result<()> {
    let certificate = match options.certificate {
        CertificateSource::Folder(folder) => tls::ServingCertificate::watch(folder)?,
        CertificateSource::Secret(name) => watch_secret(&api, &options.settings.home, &name),
    };
    let cache = Cache::start(&api, &options.settings.home, options.settings.default_mode);
    cache.follow_pod_deletion_policies(&api);
    cache.follow_the_fencer(api.clone(), options.fence_namespace);
    let mut exporter = Exporter::default();
    let metrics = metrics::WebhookMetrics::register(&mut exporter);
    metrics::register_gauges(&mut exporter, cache.clone(), certificate.clone());
    metrics::register_replica(&mut exporter, options.node, cache.clone());
    let Runtime { readiness, shutdown } =
        Runtime::start(Some(options.probe_listen), exporter, Router::new())?;

    let can_serve = async {
        cache.first_sync().await;
        certificate.first_pair().await;
    };
    // The port stays closed until the server can answer, so that the API server fails open at once.
    tokio::select! {
        () = can_serve => {}
        _ = shutdown.clone().requested() => return Ok(()),
    }
    let port = runtime::listen(options.listen, "--listen")?;
    tracing::info!(address = %port.local_addr()?, audit = options.settings.audit_only, "ready");
    readiness.set_ready();
    // The list of Pods starts only now, so that it neither delays the other lists nor adds to their memory.
    cache.capacity.start_watches(&api);

    let acceptor = certificate.clone().acceptor()?;
    let server = WebhookServer {
        events: EventRecorder::start(api.clone()),
        api,
        cache,
        metrics,
        certificate,
        body_limiter: body::BodyLimiter::default(),
        settings: options.settings,
        readiness,
        keeps_connections: options.keep_connections,
    };
    let stop = async {
        if shutdown.requested().await == Signal::Terminate {
            tokio::time::sleep(options.shutdown_delay).await;
        }
    };
    listener::serve(port, Some(acceptor), routes::reviews(Arc::new(server)), stop).await;
    Ok(())
}

/// Watches the Secret through the API. With a Secret volume, the Pod would wait in the kubelet's back-off until long
/// after the Secret was created.
fn watch_secret(api: &Api, namespace: &str, name: &str) -> Arc<tls::ServingCertificate> {
    tracing::info!(secret = name, "waiting for the certificate");
    let certificate = Arc::new(tls::ServingCertificate::default());
    let served = certificate.clone();
    let offer = move |pair: &TlsPair| served.offer(tls::parse(&pair.chain, &pair.key));
    tokio::spawn(secret::follow(api.clone(), namespace.into(), name.into(), offer));
    certificate
}
