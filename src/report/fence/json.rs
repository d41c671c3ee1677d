//! `outlive fence status` as one JSON object.

use jiff::Timestamp;
use outlive_model::text::to_safe_json;
use outlive_recover::fence::config::FenceMode;
use outlive_recover::fence::status::coverage::ExpectedRecovery;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{NodeReport, ReportedReason};
use serde::Serialize;

use super::limits;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FenceStatusJson<'a> {
    mode: Option<&'static str>,
    paused_until: Option<Timestamp>,
    replicas: usize,
    problems: &'a [String],
    nodes: Vec<FenceNodeJson<'a>>,
    history: Vec<HistoryEntryJson<'a>>,
    limits: Vec<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FenceNodeJson<'a> {
    name: &'a str,
    state: &'static str,
    power: Option<&'a str>,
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
        (Some(_), _) => Some(WaitReasonJson { code: "paused", text: "the fencer is paused", due: None }),
        (None, Some(FenceMode::Enforce)) => None,
        (None, _) => Some(WaitReasonJson { code: "observing", text: "the fencer only observes", due: None }),
    };
    let nodes = overview.nodes();
    let history = overview.state.history.iter();
    to_safe_json(&FenceStatusJson {
        mode: overview.mode().map(FenceMode::name),
        paused_until: overview.pause().map(|pause| pause.until),
        replicas: overview.replicas.len(),
        problems: &overview.problems,
        nodes: nodes.iter().map(|(name, standing)| node(name, standing, idle)).collect(),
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
fn node<'a>(name: &'a str, standing: &'a NodeReport, idle: Option<WaitReasonJson<'a>>) -> FenceNodeJson<'a> {
    let reason = |why: &'a Option<ReportedReason>| {
        why.as_ref().map(|why| WaitReasonJson { code: &why.code, text: &why.text, due: why.due })
    };
    let not_fenceable = reason(&standing.no_release).or(idle);
    FenceNodeJson {
        name,
        state: standing.phase.name(),
        power: standing.power.as_deref(),
        silent_since: standing.silent_since,
        fenceable: not_fenceable.is_none(),
        after_power_loss: standing.after_power_loss,
        after_hang: standing.after_hang,
        not_fenceable,
        not_forceable: reason(&standing.no_force).or(not_fenceable),
        delayed: reason(&standing.delay),
        waiting: reason(&standing.waiting),
        watchdog: standing.watchdog.as_ref().map(|watchdog| WatchdogJson {
            armed: watchdog.may_reset(),
            not_armed: reason(&watchdog.not_armed).or(idle).filter(|_| !watchdog.may_reset()),
        }),
    }
}
