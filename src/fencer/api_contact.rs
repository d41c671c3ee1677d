//! Polls the API servers: for the state, for their addresses and clock, and for the fencer's own permissions.

use std::time::Duration;

use anyhow::Result;
use jiff::SignedDuration;
use outlive_kube::Api;
use outlive_model::ObjectKind;
use tokio::time::sleep;

use super::api::permissions;
use super::replica::{FencerReplica, TIME_LIMIT};

const POLL: Duration = Duration::from_secs(1);
const UPDATE: Duration = Duration::from_secs(30);
/// The API server reports its time in whole seconds, so a smaller difference means nothing.
const CLOCK_STEP: SignedDuration = SignedDuration::from_secs(2);

/// Reads the state every second. A successful read is also the proof that the API server is up.
pub async fn poll_state(replica: &FencerReplica) {
    let mut was_failing = false;
    loop {
        let mut version = replica.state_version.lock().await;
        let asked = replica.now();
        let read = replica.read_state(&mut version).await;
        drop(version);
        if let Err(error) = read {
            if !was_failing {
                tracing::warn!(%error, "cannot read the state, so no node is fenced meanwhile; retrying");
            }
            let answers = |api: Api| async move {
                Ok(replica.store(&api.with_time_limit(TIME_LIMIT)).state().await.map(drop)?)
            };
            // The only server may be back from a restart by the time it is asked again. A slow one has not restarted.
            let may_have_restarted = !replica.servers.has_several() && replica.now() < asked + TIME_LIMIT;
            let another_answers = replica.servers.fail_over(answers).await;
            if may_have_restarted || !another_answers {
                replica.data().site.heartbeats.last_outage = replica.now();
            }
            if was_failing || !another_answers {
                sleep(POLL).await;
            }
            was_failing = true;
            continue;
        }
        if record_contact(replica, asked) || was_failing {
            replica.restart_watches.notify_one();
        }
        was_failing = false;
        sleep(POLL).await;
    }
}

/// Returns whether the API server had been away.
fn record_contact(replica: &FencerReplica, asked: Duration) -> bool {
    let site = &mut replica.data().site;
    site.heartbeats.contact(asked, replica.now(), site.config.suspect_after)
}

/// Refreshes the API servers' addresses, their clock, and the permissions of the fencer's ServiceAccount.
pub async fn poll_servers_and_permissions(replica: &FencerReplica) {
    loop {
        if read_clock_and_permissions(replica).await.is_err() {
            sleep(POLL).await;
            continue;
        }
        if let Err(error) = replica.servers.discover().await {
            tracing::warn!("cannot find the other API servers: {error:#}");
        }
        sleep(UPDATE).await;
    }
}

async fn read_clock_and_permissions(replica: &FencerReplica) -> Result<()> {
    let api = replica.api();
    let epoch = api.clock().await?.checked_sub(Duration::from_secs(replica.now().as_secs()))?;
    let has_agents = !replica.data().site.heartbeats.watchdogs.is_empty();
    let watchdogs = if has_agents { Some(replica.watchdog_namespace()) } else { None };
    let missing = permissions::missing(&api, &replica.namespace, watchdogs.as_deref()).await?;
    let missing_optional = permissions::missing_optional(&api).await?;
    let namespace = ObjectKind::Namespace.object_path("", &replica.watchdog_namespace());
    // The permission to read a Namespace is optional, so an error here must not stop the fencer.
    let is_missing = matches!(api.get::<serde_json::Value>(&namespace).await, Ok(None));
    let mut data = replica.data();
    data.site.heartbeats.watchdog_namespace_is_missing = is_missing;
    data.missing_optional_permissions = missing_optional;
    if epoch.duration_since(data.site.epoch).abs() >= CLOCK_STEP {
        data.site.epoch = epoch;
    }
    if !missing.is_empty() && missing != data.missing_permissions {
        tracing::error!(
            rights = missing.join(", "),
            "the ServiceAccount lacks permissions; apply manifests/fence.yaml, and watchdog.yaml if you use it"
        );
    }
    data.missing_permissions = missing;
    data.has_clock_and_permissions = true;
    Ok(())
}
