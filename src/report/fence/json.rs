//! `outlive fence status` as one JSON object.

use std::collections::BTreeSet;

use jiff::Timestamp;
use outlive_model::text::to_safe_json;
use outlive_recover::fence::config::FenceMode;
use outlive_recover::fence::decide::wait_reason::WaitCode;
use outlive_recover::fence::status::coverage::ExpectedRecovery;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{NodeReport, PowerSummary, ReportedReason};
use serde::Serialize;

use super::limits;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FenceStatusJson<'a> {
    mode: Option<&'static str>,
    paused_until: Option<Timestamp>,
    replicas: usize,
    problems: &'a [String],
    warnings: &'a BTreeSet<String>,
    nodes: Vec<FenceNodeJson<'a>>,
    history: Vec<HistoryEntryJson<'a>>,
    limits: Vec<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FenceNodeJson<'a> {
    name: &'a str,
    state: &'static str,
    power: Option<PowerSummary>,
    silent_since: Option<Timestamp>,
    fenceable: bool,
    after_power_loss: Option<ExpectedRecovery>,
    after_hang: Option<ExpectedRecovery>,
    not_fenceable: Option<WaitReasonJson<'a>>,
    not_forceable: Option<WaitReasonJson<'a>>,
    delayed: Option<WaitReasonJson<'a>>,
    waiting: Option<WaitReasonJson<'a>>,
    watchdog: Option<WatchdogJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WatchdogJson<'a> {
    armed: bool,
    not_armed: Option<WaitReasonJson<'a>>,
}

#[derive(Serialize, Clone, Copy)]
struct WaitReasonJson<'a> {
    code: &'a str,
    text: &'a str,
    due: Option<Timestamp>,
}

#[derive(Serialize)]
struct HistoryEntryJson<'a> {
    at: Timestamp,
    node: &'a str,
    reason: &'a str,
    message: &'a str,
}

pub fn json(overview: &FencerOverview) -> String {
    let idle = match (overview.pause(), overview.mode()) {
        (Some(_), _) => {
            Some(WaitReasonJson { code: WaitCode::Paused.name(), text: "the fencer is paused", due: None })
        }
        (None, Some(FenceMode::Enforce)) => None,
        (None, _) => Some(WaitReasonJson {
            code: WaitCode::Observing.name(),
            text: "the fencer only observes",
            due: None,
        }),
    };
    let nodes = overview.nodes();
    let history = overview.state.history.iter();
    to_safe_json(&FenceStatusJson {
        mode: overview.mode().map(FenceMode::name),
        paused_until: overview.pause().map(|pause| pause.until),
        replicas: overview.replicas.len(),
        problems: &overview.problems,
        warnings: &overview.warnings,
        nodes: nodes.iter().map(|(name, node_report)| node(name, node_report, idle)).collect(),
        history: history
            .map(|each| HistoryEntryJson {
                at: each.at,
                node: &each.node,
                reason: &each.reason,
                message: &each.message,
            })
            .collect(),
        limits: limits(overview),
    })
}

/// `idle` is why the fencer does nothing to any node.
fn node<'a>(
    name: &'a str,
    node_report: &'a NodeReport,
    idle: Option<WaitReasonJson<'a>>,
) -> FenceNodeJson<'a> {
    let reason = |reported: &'a Option<ReportedReason>| {
        let ReportedReason { code, text, due } = reported.as_ref()?;
        Some(WaitReasonJson { code: code.as_str(), text, due: *due })
    };
    let not_fenceable = reason(&node_report.no_release).or(idle);
    FenceNodeJson {
        name,
        state: node_report.phase.name(),
        power: node_report.power,
        silent_since: node_report.silent_since,
        fenceable: not_fenceable.is_none(),
        after_power_loss: node_report.after_power_loss,
        after_hang: node_report.after_hang,
        not_fenceable,
        not_forceable: reason(&node_report.no_power_off).or(not_fenceable),
        delayed: reason(&node_report.delay),
        waiting: reason(&node_report.waiting),
        watchdog: node_report.watchdog.as_ref().map(|watchdog| WatchdogJson {
            armed: watchdog.may_reset(),
            not_armed: if watchdog.may_reset() { None } else { reason(&watchdog.not_armed).or(idle) },
        }),
    }
}
