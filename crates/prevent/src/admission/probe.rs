//! Defines the probe, a dry run with which `outlive status` proves that the API server reaches the webhook.
//!
//! `/mutate` changes the probe's annotation. `/validate` denies the probe in every mode, and puts the webhook's own
//! state into the denial's message.

use json_patch::{AddOperation, PatchOperation};
use jsonptr::PointerBuf;
use outlive_model::object::meta::Meta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reply::Reply;
use super::review::{AdmissionRequest, ReviewedObject, WebhookKind};

const ANNOTATION: &str = "outlive.dev/probe";
const MUTATED: &str = "mutated";
const PREFIX: &str = "outlive-probe: ";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WebhookEcho {
    pub mutated: bool,
    pub version: String,
    pub audit_only: bool,
    pub default_mode: Option<String>,
    pub certificate_expiry: Option<jiff::Timestamp>,
    pub cache_age_seconds: u64,
}

/// Returns a probe Pod that passes the Pod Security level `restricted`.
pub fn pod() -> Value {
    let security = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container = json!({"name": "probe", "image": "outlive-probe", "securityContext": security});
    json!({"metadata": metadata(), "spec": {"restartPolicy": "Never", "containers": [container]}})
}

/// Returns the probe for a cluster in which no namespace has opted in.
pub fn config_map() -> Value {
    json!({"metadata": metadata()})
}

/// The chart's read-only role may write only the ConfigMap of this name.
pub const NAME: &str = "outlive-probe";

pub fn named_config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": {ANNOTATION: "sent"}}})
}

fn metadata() -> Value {
    json!({"generateName": "outlive-probe-", "annotations": {ANNOTATION: "sent"}})
}

/// Returns the probe's metadata if the request is a probe.
pub fn in_request<'a>(request: &AdmissionRequest, item: &'a ReviewedObject) -> Option<&'a Meta> {
    let meta = match item {
        ReviewedObject::Workload(pod) if request.dry_run && pod.is_ownerless_pod() => &pod.meta,
        ReviewedObject::ConfigMap(map) if request.dry_run => &map.metadata,
        _ => return None,
    };
    if meta.annotations.has(ANNOTATION) { Some(meta) } else { None }
}

pub fn reply(hook: WebhookKind, probe: &Meta, echo: WebhookEcho) -> Reply {
    match hook {
        WebhookKind::Mutate => mutate(),
        WebhookKind::Validate => validate(probe, echo),
    }
}

fn mutate() -> Reply {
    let path = PointerBuf::from_tokens(["metadata", "annotations", ANNOTATION]);
    Reply {
        patch: vec![PatchOperation::Add(AddOperation { path, value: MUTATED.into() })],
        ..Reply::default()
    }
}

fn validate(probe: &Meta, echo: WebhookEcho) -> Reply {
    let echo = WebhookEcho { mutated: probe.annotations.get(ANNOTATION) == Some(MUTATED), ..echo };
    Reply { denial: Some(format!("{PREFIX}{}", json!(echo))), ..Reply::default() }
}

impl WebhookEcho {
    pub fn in_denial(message: &str) -> Option<WebhookEcho> {
        serde_json::from_str(message.split_once(PREFIX)?.1).ok()
    }
}
