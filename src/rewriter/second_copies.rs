//! Removes a bare Pod that was applied beside its own Deployment while the webhook was down.
//!
//! Such a Pod has no mark, so the rewriter watches the metadata of all Pods. It keeps none of that in memory.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use outlive_model::ObjectKind;
use outlive_model::facts::{Facts, Table};
use outlive_prevent::admission::InvolvedObject;
use outlive_prevent::engine::RuleEngine;
use outlive_prevent::rewrite::second_copy::{self, SecondCopyDecision};
use outlive_prevent::rewrite::{mark, stored};
use serde_json::Value;

use super::{Rewriter, WATCH_SECONDS};
use crate::cluster::installation;
use crate::runtime::events::WarningEvent;

const RETRY_EVERY: Duration = Duration::from_secs(5);

pub async fn remove_for_ever(rewriter: Arc<Rewriter>, home: String) {
    let unmarked = watcher::Config::default().labels(&format!("!{}", mark::NAME)).timeout(WATCH_SECONDS);
    let api = kube::Api::<PartialObjectMeta<Pod>>::all(rewriter.api.client());
    let mut pods = pin!(watcher(api, unmarked).default_backoff().applied_objects());
    let mut retry = tokio::time::interval(RETRY_EVERY);
    retry.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    // The next tick checks these Pods again. Each entry is a namespace and a name.
    let mut unsettled = BTreeSet::new();
    loop {
        let due = tokio::select! {
            _ = retry.tick() => std::mem::take(&mut unsettled),
            Some(change) = pods.next() => match change {
                Ok(pod) if is_bare(&pod) => BTreeSet::from([(pod.namespace().unwrap_or_default(), pod.name_any())]),
                Ok(_) => continue,
                Err(error) => {
                    tracing::warn!(%error, "the watch for second copies failed; retrying");
                    continue;
                }
            },
        };
        for (namespace, name) in due {
            let is_settled = match remove_if_a_copy(&rewriter, &home, &namespace, &name).await {
                Ok(decision) => decision != SecondCopyDecision::Wait,
                Err(error) => {
                    tracing::warn!(namespace, name, %error, "cannot check or remove a second copy; retrying");
                    false
                }
            };
            if !is_settled {
                unsettled.insert((namespace, name));
            }
        }
    }
}

fn is_bare(pod: &PartialObjectMeta<Pod>) -> bool {
    let has_a_controller = pod.owner_references().iter().any(|owner| owner.controller == Some(true));
    !has_a_controller && pod.metadata.deletion_timestamp.is_none()
}

async fn remove_if_a_copy(
    rewriter: &Rewriter,
    home: &str,
    namespace: &str,
    name: &str,
) -> Result<SecondCopyDecision> {
    let api = &rewriter.api;
    let deployment = api.get::<Value>(&ObjectKind::Deployment.object_path(namespace, name)).await?;
    let Some(deployment) = deployment.filter(stored::is_ours) else { return Ok(SecondCopyDecision::Keep) };
    let Some(policy) = installation::enforced_policy(api, home, namespace).await? else {
        return Ok(SecondCopyDecision::Keep);
    };
    let path = ObjectKind::Pod.object_path(namespace, name);
    let Some(pod) = api.get::<Value>(&path).await? else { return Ok(SecondCopyDecision::Keep) };
    let facts = Facts::default();
    let fresh = Table::default();
    let engine = RuleEngine {
        policy: &policy,
        facts: &facts,
        fresh_claims: &fresh,
        user: None,
        now: Timestamp::now(),
    };
    let decision = second_copy::decide(engine, &pod, &deployment);
    if decision != SecondCopyDecision::Remove {
        return Ok(decision);
    }
    match api.delete_unchanged(&path, &pod).await {
        // The Pod changed after it was read, which is normal while it starts.
        Err(error) if error.has_code(409) => return Ok(SecondCopyDecision::Wait),
        result => result?,
    }
    tracing::info!(namespace, name, "removed a second copy");
    rewriter.count("second-copy");
    rewriter.events.record(WarningEvent {
        namespace: namespace.into(),
        about: InvolvedObject {
            api_version: ObjectKind::Deployment.api_version().into(),
            kind: ObjectKind::Deployment.name().into(),
            name: name.into(),
            uid: deployment["metadata"]["uid"].as_str().unwrap_or_default().into(),
        },
        reason: "SecondCopyRemoved",
        per_uid: true,
        message: format!(
            "Pod {name} was deleted. It was applied while the webhook was down, and this Deployment runs the same Pod"
        ),
    });
    Ok(SecondCopyDecision::Remove)
}
