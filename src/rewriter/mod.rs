//! Runs the rewriter, the controller that replaces each marked Pod with its Deployment.
//!
//! The rewriter keeps no state, and each write has a precondition. So it may die at any step, or run twice.

mod prune_labels;
mod second_copies;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::watcher;
use outlive_kube::Api;
use outlive_model::ObjectKind;
use outlive_model::text::clip;
use outlive_prevent::admission::InvolvedObject;
use outlive_prevent::rewrite::mark::{self, RewriteMark};
use outlive_prevent::rewrite::{self, RewriteRefusal, stored};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use serde_json::Value;

use super::runtime::{Exporter, MetricLabels, Runtime};
use crate::runtime::events::{EventRecorder, WarningEvent};

type MarkedPod = Arc<PartialObjectMeta<Pod>>;

const SOONEST_RETRY: Duration = Duration::from_secs(1);
const LATEST_RETRY: Duration = Duration::from_secs(300);
const RETRY_AFTER_CONFLICT: Duration = Duration::from_millis(200);
/// The API server ends each watch after this long, so that a dead connection is noticed.
const WATCH_SECONDS: u32 = 20;
const PODS_AT_ONCE: u16 = 4;
const MAX_EVENT_MESSAGE: usize = 1000;

struct Rewriter {
    api: Api,
    events: EventRecorder,
    attempts: Family<MetricLabels<1>, Counter>,
}

impl Rewriter {
    fn count(&self, result: &'static str) {
        self.attempts.get_or_create(&[("result", result)]).inc();
    }
}

#[derive(Debug, thiserror::Error)]
enum RewriteError {
    #[error(transparent)]
    Refused(#[from] RewriteRefusal),
    #[error(transparent)]
    Api(#[from] outlive_kube::ApiError),
    #[error("its Deployment is being deleted; it is made again once that is done")]
    DeploymentTerminating,
}

/// `home` is the namespace that holds the policies.
pub async fn run(api: Api, home: String, probe_listen: Option<SocketAddr>) -> Result<()> {
    let mut exporter = Exporter::default();
    let attempts =
        exporter.register("rewrites", "Attempts to replace a Pod with its Deployment", Family::default());
    let Runtime { readiness, shutdown } = Runtime::start(probe_listen, exporter, Router::new())?;

    tracing::info!("watching marked Pods");
    tokio::spawn(prune_labels::remove_with_retries(api.clone()));
    let marked = watcher::Config::default().labels(mark::NAME).timeout(WATCH_SECONDS);
    let controller = Controller::new(kube::Api::all(api.client()), marked)
        .with_config(controller::Config::default().concurrency(PODS_AT_ONCE))
        .graceful_shutdown_on(shutdown.clone().requested().map(drop));
    let pods = controller.store();
    tokio::spawn(async move {
        if pods.wait_until_ready().await.is_ok() {
            readiness.set_ready();
        }
    });

    let rewriter = Arc::new(Rewriter { events: EventRecorder::start(api.clone()), api, attempts });
    tokio::spawn(second_copies::remove_for_ever(rewriter.clone(), home));
    let work = controller.run(reconcile, retry, rewriter).for_each(async |result| {
        if let Err(controller::Error::QueueError(error)) = result {
            tracing::warn!(%error, "the watch failed; retrying");
        }
    });
    tokio::select! {
        () = work => {}
        () = shutdown.repeated() => {}
    }
    Ok(())
}

async fn reconcile(pod: MarkedPod, rewriter: Arc<Rewriter>) -> Result<Action, RewriteError> {
    let api = &rewriter.api;
    let namespace = pod.namespace().unwrap_or_default();
    let name = pod.name_any();
    let pod_path = ObjectKind::Pod.object_path(&namespace, &name);
    let path = ObjectKind::Deployment.object_path(&namespace, &name);
    // The Deployment is read first. A Pod that still exists afterwards is not older than that Deployment.
    let existing: Option<Value> = api.get(&path).await?;
    let Some(pod) = api.get::<Value>(&pod_path).await? else { return Ok(Action::await_change()) };
    let Some(mark) = RewriteMark::of(&pod) else { return Ok(Action::await_change()) };
    if is_terminating(&pod) {
        return Ok(Action::await_change());
    }
    if existing.as_ref().is_some_and(is_terminating) {
        return Err(RewriteError::DeploymentTerminating);
    }
    rewrite::check_unmanaged(&pod)?;
    let wanted = rewrite::convert(&pod, mark.options)?;
    let uid = pod["metadata"]["uid"].as_str().unwrap_or_default();
    if let Some(deployment) = stored::to_write(wanted, existing.as_ref(), &mark, uid)? {
        match existing {
            Some(_) => api.replace(&path, &deployment).await?,
            None => api.create(&ObjectKind::Deployment.path(&namespace), &deployment).await?,
        };
        tracing::info!(namespace, name, requested_by = mark.requested_by, "wrote the Deployment");
    }
    api.delete_unchanged(&pod_path, &pod).await?;
    rewriter.count("ok");
    Ok(Action::await_change())
}

fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn retry(pod: MarkedPod, failure: &RewriteError, rewriter: Arc<Rewriter>) -> Action {
    if matches!(failure, RewriteError::Api(error) if error.has_code(409)) {
        rewriter.count("conflict");
        return Action::requeue(RETRY_AFTER_CONFLICT);
    }
    rewriter.count("failed");
    let namespace = pod.namespace().unwrap_or_default();
    let name = pod.name_any();
    // The API server's reason can quote the Pod, so it goes only to the Event and not to the log.
    tracing::warn!(namespace, name, "cannot rewrite the Pod; its Events say why");
    rewriter.events.record(WarningEvent {
        namespace,
        about: InvolvedObject {
            api_version: "v1".into(),
            kind: "Pod".into(),
            name,
            uid: pod.uid().unwrap_or_default(),
        },
        reason: "RewriteFailed",
        per_uid: true,
        message: clip(
            &format!("The Pod stays gated, because it cannot become a Deployment: {failure}"),
            MAX_EVENT_MESSAGE,
        ),
    });
    // Waiting for half the Pod's age gives an exponential back-off that survives a restart.
    let age = pod
        .creation_timestamp()
        .map(|created| jiff::Timestamp::now().duration_since(created.0).unsigned_abs());
    Action::requeue((age.unwrap_or_default() / 2).clamp(SOONEST_RETRY, LATEST_RETRY))
}
