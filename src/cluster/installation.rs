//! Reads how outlive is installed, for the programs that act beside the webhook and must agree with it.

use std::sync::Arc;

use anyhow::Result;
use outlive_kube::{Api, ApiError};
use outlive_model::ObjectKind;
use outlive_model::facts::{Inventory, WEBHOOK};
use outlive_model::object::meta::POLICY_LABEL;
use outlive_prevent::policy::Policy;
use serde_json::Value;

use super::reader::ClusterReader;

/// Returns whether the webhook runs with `--audit`, which the chart's value `audit` sets.
pub async fn is_audit_only(api: &Api, home: &str) -> Result<bool, ApiError> {
    let webhook = api.get::<Value>(&ObjectKind::Deployment.object_path(home, WEBHOOK)).await?;
    Ok(webhook.is_some_and(|webhook| runs_with(&webhook, "--audit")))
}

/// Returns whether the monitor runs with `--tune`. A monitor that cannot be read is assumed not to.
pub async fn monitor_tunes(api: &Api, home: &str) -> bool {
    let Ok(Some(monitor)) =
        api.get::<Value>(&ObjectKind::Deployment.object_path(home, "outlive-monitor")).await
    else {
        return false;
    };
    monitor["spec"]["replicas"] != 0 && runs_with(&monitor, "--tune")
}

fn runs_with(deployment: &Value, flag: &str) -> bool {
    let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array();
    args.is_some_and(|args| args.iter().any(|arg| arg == flag))
}

/// Returns the policy that the webhook enforces in a namespace. Returns `None` if it enforces none, or the policy is
/// invalid.
pub async fn enforced_policy(api: &Api, home: &str, namespace: &str) -> Result<Option<Arc<Policy>>> {
    let mut inventory = Inventory::default();
    for (kind, name) in
        [(ObjectKind::Namespace, namespace), (ObjectKind::MutatingWebhookConfiguration, WEBHOOK)]
    {
        if let Some(object) = api.get::<Value>(&kind.object_path("", name)).await? {
            inventory.add_json(kind, &object.to_string())?;
        }
    }
    let mut facts = inventory.facts;
    facts.is_audit_only = is_audit_only(api, home).await?;
    if !facts.is_at_enforce(namespace) {
        return Ok(None);
    }
    let mut reader = ClusterReader::new(api, "");
    let policies = reader.policies(home).await?;
    if let Some(unread) = reader.unread.pop() {
        return Err(unread.into());
    }
    let name = facts.namespaces.get("", namespace).and_then(|labels| labels.get(POLICY_LABEL));
    Ok(if policies.is_in_doubt(name) { None } else { Some(policies.get(name).clone()) })
}
