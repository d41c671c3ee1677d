//! Reads the objects that show whether the webhook works, and sends it a dry run through the API server.

use anyhow::{Context, Result};
use jiff::Timestamp;
use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::api_path::ObjectPath;
use outlive_model::cluster::Pod;
use outlive_model::facts::WEBHOOK;
use outlive_model::object::meta::MetaOnly;
use outlive_prevent::admission::probe;
use outlive_prevent::health::{
    DryRunProbe, ObservedInstallation, PodsAwaitingRewrite, ProbeResult, ReadResult, Registration,
    RegistrationKind, WebhookReplicas,
};
use outlive_prevent::rewrite::mark;
use outlive_prevent::rewrite::stored::REWRITER;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::reader::ClusterReader;

/// `only` names the namespace to probe and to list, or is empty.
pub async fn observe(api: &Api, home: &str, only: &str, now: Timestamp) -> Result<ObservedInstallation> {
    let mut reader = ClusterReader::new(api, "");
    let mut observed = ObservedInstallation {
        home: home.into(),
        mutating: registration(api, RegistrationKind::Mutating).await?,
        validating: registration(api, RegistrationKind::Validating).await?,
        policies: reader.policies(home).await?,
        policies_unread: reader.unread.first().map(ToString::to_string),
        namespaces: namespaces(api, only).await?,
        webhook_deployment: deployment(api, home, "outlive").await,
        rewriter_deployment: deployment(api, home, REWRITER).await,
        waiting: as_read(waiting_pods(api, only, now).await),
        replicas: as_read(replicas(api, home).await),
        probe: None,
    };
    observed.probe = send_probes(api, &observed).await;
    Ok(observed)
}

/// Works as [`observe`] does with the monitor's rights, which allow it to list, and to write only its record.
///
/// The dry run is a change of that ConfigMap, so it reaches the validating webhook, but not the mutating one.
pub async fn observe_as_the_monitor(
    api: &Api,
    home: &str,
    record: &str,
    now: Timestamp,
) -> Result<ObservedInstallation> {
    let mut reader = ClusterReader::new(api, "");
    let deployments = Query::within(ObjectKind::Deployment, home);
    Ok(ObservedInstallation {
        home: home.into(),
        mutating: find(api, &Query::all(ObjectKind::MutatingWebhookConfiguration), WEBHOOK).await,
        validating: find(api, &Query::all(ObjectKind::ValidatingWebhookConfiguration), WEBHOOK).await,
        policies: reader.policies(home).await?,
        policies_unread: reader.unread.first().map(ToString::to_string),
        namespaces: namespaces(api, "").await?,
        webhook_deployment: find(api, &deployments, WEBHOOK).await,
        rewriter_deployment: find(api, &deployments, REWRITER).await,
        waiting: as_read(waiting_pods(api, "", now).await),
        // The replicas' nodes can only give a warning, which no verdict counts.
        replicas: ReadResult::Absent,
        probe: Some(probe_config_map(api, home, record).await),
    })
}

/// Finds an object without the right to get it.
async fn find<T: DeserializeOwned>(api: &Api, query: &Query, name: &str) -> ReadResult<T> {
    let mut found = None;
    let keep = |json: &str| -> serde_json::Result<()> {
        if serde_json::from_str::<MetaOnly>(json)?.metadata.name == name {
            found = Some(serde_json::from_str(json)?);
        }
        Ok(())
    };
    let listed = api.list(query, keep).await;
    as_read(listed.map(|_| found))
}

async fn probe_config_map(api: &Api, home: &str, name: &str) -> (DryRunProbe, ProbeResult) {
    let probe = DryRunProbe { kind: ObjectKind::ConfigMap, namespace: home.into() };
    let sent = api.dry_run_apply(&probe.kind.object_path(home, name), &probe::named_config_map(name)).await;
    (probe, result_of(sent))
}

/// Returns the first dry run that was not blocked before it reached the webhook, or else the last blocked one.
async fn send_probes(api: &Api, observed: &ObservedInstallation) -> Option<(DryRunProbe, ProbeResult)> {
    let mut last_blocked = None;
    for probe in observed.probes() {
        let sent = api.dry_run_create(&probe.kind.path(&probe.namespace), &probe.object()).await;
        let result = result_of(sent.map(drop));
        if !matches!(result, ProbeResult::Blocked(_)) {
            return Some((probe, result));
        }
        last_blocked = Some((probe, result));
    }
    // Permission to create a Pod is permission to run anything, so the chart's reader role does not have it.
    if let Some((_, ProbeResult::Blocked(cause))) = &last_blocked
        && cause.contains("cannot create resource")
    {
        let (probe, result) = probe_config_map(api, &observed.home, probe::NAME).await;
        if !matches!(result, ProbeResult::Blocked(_)) {
            return Some((probe, result));
        }
    }
    last_blocked
}

fn result_of(sent: Result<(), ApiError>) -> ProbeResult {
    match sent {
        Ok(()) => ProbeResult::Admitted,
        Err(ApiError::Refused { message, .. }) => ProbeResult::of_refusal(message),
        Err(error) => ProbeResult::Blocked(error.to_string()),
    }
}

fn as_read<T>(result: Result<Option<T>, ApiError>) -> ReadResult<T> {
    match result {
        Ok(Some(found)) => ReadResult::Found(found),
        Ok(None) => ReadResult::Absent,
        Err(error) => ReadResult::Failed(error.to_string()),
    }
}

async fn registration(api: &Api, kind: RegistrationKind) -> Result<ReadResult<Registration>> {
    let collection = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
    match api.get(&ObjectPath::new(&collection, "outlive")).await {
        Err(error) if !error.has_code(403) => Err(error.into()),
        result => Ok(as_read(result)),
    }
}

async fn deployment(api: &Api, home: &str, name: &str) -> ReadResult<Value> {
    as_read(api.get(&ObjectKind::Deployment.object_path(home, name)).await)
}

async fn namespaces(api: &Api, only: &str) -> Result<Vec<MetaOnly>> {
    if !only.is_empty() {
        let namespace = api.get(&ObjectKind::Namespace.object_path("", only)).await?;
        return Ok(vec![namespace.with_context(|| format!("there is no namespace \"{only}\""))?]);
    }
    let mut all = Vec::new();
    let keep = |json: &str| serde_json::from_str(json).map(|namespace| all.push(namespace));
    api.list(&Query::all(ObjectKind::Namespace), keep).await.context("cannot list namespaces; try -n")?;
    Ok(all)
}

async fn waiting_pods(
    api: &Api,
    namespace: &str,
    now: Timestamp,
) -> Result<Option<PodsAwaitingRewrite>, ApiError> {
    let mut marked = Vec::new();
    let keep = |json: &str| serde_json::from_str(json).map(|pod| marked.push(pod));
    api.list(&Query::within(ObjectKind::Pod, namespace).labels(mark::NAME), keep).await?;
    if marked.is_empty() {
        return Ok(None);
    }
    Ok(PodsAwaitingRewrite::among(&marked, api.clock().await.ok().unwrap_or(now)))
}

async fn replicas(api: &Api, home: &str) -> Result<Option<WebhookReplicas>, ApiError> {
    let mut pods = Vec::new();
    let query = Query::within(ObjectKind::Pod, home)
        .labels("app.kubernetes.io/name=outlive,app.kubernetes.io/component=webhook");
    api.list(&query, |json| Pod::from_json(json).map(|pod| pods.push(pod))).await?;
    let nodes = super::node::list(api).await?;
    Ok(Some(WebhookReplicas { pods, nodes }))
}
