//! Serves `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;

use super::metrics::Exporter;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A program is ready from when it says so until a shutdown is requested.
#[derive(Clone, Default)]
pub struct Readiness(Arc<ReadinessFlags>);

#[derive(Default)]
struct ReadinessFlags {
    started: AtomicBool,
    stopping: AtomicBool,
}

impl Readiness {
    pub fn set_ready(&self) {
        self.0.started.store(true, Ordering::Relaxed);
    }

    pub(super) fn set_stopping(&self) {
        self.0.stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.0.started.load(Ordering::Relaxed) && !self.0.stopping.load(Ordering::Relaxed)
    }
}

pub fn routes(readiness: Readiness, exporter: Exporter) -> Router {
    let exporter = Arc::new(exporter);
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(move || async move { ready(&readiness) }))
        .route("/metrics", get(move || async move { ([(CONTENT_TYPE, OPEN_METRICS)], exporter.scrape()) }))
        .fallback((StatusCode::NOT_FOUND, "this port serves /healthz, /readyz and /metrics\n"))
}

fn ready(readiness: &Readiness) -> (StatusCode, &'static str) {
    if readiness.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "waiting for the first sync, or shutting down\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_that_ends_during_the_shutdown_does_not_make_the_program_ready() {
        let readiness = Readiness::default();
        readiness.set_stopping();
        readiness.set_ready();
        assert_eq!(ready(&readiness).0, StatusCode::SERVICE_UNAVAILABLE);
    }
}
