//! Writes the replica's report: when it changes, and often enough to show that the replica lives. Each time, it
//! reads the other replicas' reports too.

use std::time::Duration;

use outlive_kube::ApiError;
use outlive_recover::fence::observe::site::ReportedWirings;
use outlive_recover::fence::status::overview::{REPORT_LASTS, is_stale};
use outlive_recover::fence::status::report::FencerReport;

use super::replica::FencerReplica;
use crate::runtime::Readiness;

const CHECK: Duration = Duration::from_secs(1);
const AT_LEAST_EVERY: Duration = Duration::from_secs(10);

pub async fn run(replica: &FencerReplica, readiness: &Readiness) {
    let mut last: Option<(FencerReport, Duration)> = None;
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
        if let Err(error) = read_the_others(replica).await {
            tracing::warn!(%error, "cannot read the other replicas' reports");
        }
    }
}

/// Removes the report, so that nobody counts on a replica that has stopped.
pub async fn withdraw(replica: &FencerReplica) {
    if let Err(error) = replica.store(&replica.api()).set_report(&replica.id, None).await {
        tracing::warn!(%error, "cannot withdraw its report");
    }
}

async fn write(replica: &FencerReplica, report: &FencerReport) -> Result<(), ApiError> {
    replica.store(&replica.api()).set_report(&replica.id, Some(&serde_json::to_string(report)?)).await
}

/// Removes each report that is stale or cannot be read. If its replica lives, it writes again.
async fn read_the_others(replica: &FencerReplica) -> Result<(), ApiError> {
    let api = replica.api();
    let mut others = Vec::new();
    let mut reports = replica.store(&api).reports().await?.unwrap_or_default();
    reports.remove(&replica.id);
    for (id, json) in reports {
        match serde_json::from_str::<FencerReport>(&json) {
            Ok(report) if !is_stale(&json, replica.clock()) => others.push(wirings_in(report)),
            _ => replica.store(&api).set_report(&id, None).await?,
        }
    }
    replica.data().site.other_replicas = others;
    Ok(())
}

fn wirings_in(report: FencerReport) -> ReportedWirings {
    let by_node = report.nodes.into_iter().filter_map(|(name, node)| Some((name, node.wiring?))).collect();
    ReportedWirings { until: report.at + REPORT_LASTS, by_node }
}
