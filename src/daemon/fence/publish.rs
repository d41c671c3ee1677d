//! Writes the replica's report: when it changes, and often enough to show that the replica lives.

use std::time::Duration;

use super::replica::Replica;
use crate::api::Error;
use crate::daemon::runtime::Readiness;
use crate::recover::fence::overview::is_stale;
use crate::recover::fence::standing::Report;

const CHECK: Duration = Duration::from_secs(1);
const AT_LEAST_EVERY: Duration = Duration::from_secs(10);
const TIDY_EVERY: Duration = Duration::from_secs(60);

pub async fn run(replica: &Replica, readiness: &Readiness) {
    let mut last: Option<(Report, Duration)> = None;
    let mut next_tidy = Duration::ZERO;
    let mut was_failing = false;
    loop {
        tokio::time::sleep(CHECK).await;
        let report = replica.report();
        let now = replica.now();
        if let Some((last, written)) = &mut last {
            last.at = report.at;
            if *last == report && now < *written + AT_LEAST_EVERY {
                continue;
            }
        }
        if let Err(error) = write(replica, &report).await {
            if !std::mem::replace(&mut was_failing, true) {
                tracing::warn!(%error, namespace = replica.namespace, "cannot write its report; retrying");
            }
            continue;
        }
        if last.is_none() {
            tracing::info!(replica = replica.id, "ready");
            readiness.set_ready();
        }
        was_failing = false;
        last = Some((report, now));
        if now >= next_tidy && remove_stale_reports(replica).await.is_ok() {
            next_tidy = now + TIDY_EVERY;
        }
    }
}

/// So that nobody counts on a replica that has stopped.
pub async fn withdraw(replica: &Replica) {
    if let Err(error) = replica.store(&replica.api()).set_report(&replica.id, None).await {
        tracing::warn!(%error, "cannot withdraw its report");
    }
}

async fn write(replica: &Replica, report: &Report) -> Result<(), Error> {
    replica.store(&replica.api()).set_report(&replica.id, Some(&serde_json::to_string(report)?)).await
}

/// One that cannot be read goes too. If its replica lives, it writes again.
async fn remove_stale_reports(replica: &Replica) -> Result<(), Error> {
    let api = replica.api();
    for (id, json) in replica.store(&api).reports().await?.unwrap_or_default() {
        if !serde_json::from_str(&json).is_ok_and(|report| !is_stale(&report, replica.clock())) {
            replica.store(&api).set_report(&id, None).await?;
        }
    }
    Ok(())
}
