//! Stays in touch with the API servers.

use std::time::Duration;

use anyhow::Result;
use jiff::SignedDuration;
use outlive_kube::Api;
use tokio::time::sleep;

use super::api::permissions;
use super::replica::{FencerReplica, TIME_LIMIT};

const POLL: Duration = Duration::from_secs(1);
const UPDATE: Duration = Duration::from_secs(30);
/// The API server tells whole seconds, so a smaller difference is no news.
const CLOCK_STEP: SignedDuration = SignedDuration::from_secs(2);

/// Reads the state every second. That a read succeeds is what shows that the API server is there.
pub async fn keep(replica: &FencerReplica) {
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
        if note_the_contact(replica, asked) || was_failing {
            replica.restart_watches.notify_one();
        }
        was_failing = false;
        sleep(POLL).await;
    }
}

/// Returns whether the API server had been away.
fn note_the_contact(replica: &FencerReplica, asked: Duration) -> bool {
    let memory = &mut replica.data().site;
    memory.heartbeats.contact(asked, replica.now(), memory.config.suspect_after)
}

/// Keeps up with the API servers' addresses, their clock, and the account's rights.
pub async fn keep_up_to_date(replica: &FencerReplica) {
    loop {
        if take_bearings(replica).await.is_err() {
            sleep(POLL).await;
            continue;
        }
        if let Err(error) = replica.servers.discover().await {
            tracing::warn!("cannot find the other API servers: {error:#}");
        }
        sleep(UPDATE).await;
    }
}

async fn take_bearings(replica: &FencerReplica) -> Result<()> {
    let api = replica.api();
    let epoch = api.clock().await?.checked_sub(Duration::from_secs(replica.now().as_secs()))?;
    let has_agents = !replica.data().site.heartbeats.watchdogs.is_empty();
    let watchdogs = has_agents.then_some(replica.watchdog_namespace.as_str());
    let missing = permissions::missing(&api, &replica.namespace, watchdogs).await?;
    let missing_lesser = permissions::missing_lesser(&api).await?;
    let mut known = replica.data();
    known.missing_optional_permissions = missing_lesser;
    if epoch.duration_since(known.site.epoch).abs() >= CLOCK_STEP {
        known.site.epoch = epoch;
    }
    if !missing.is_empty() && missing != known.missing_permissions {
        tracing::error!(rights = missing.join(", "), "the account lacks rights; apply manifests/fence.yaml");
    }
    known.missing_permissions = missing;
    known.has_clock_and_permissions = true;
    Ok(())
}
