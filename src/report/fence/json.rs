//! `outlive fence status` as one JSON object.

use jiff::Timestamp;
use outlive_model::text::to_safe_json;
use outlive_recover::fence::config::Mode;
use outlive_recover::fence::status::coverage::Recovery;
use outlive_recover::fence::status::overview::Overview;
use outlive_recover::fence::status::report::{Standing, Why};
use serde::Serialize;

use super::limits;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Output<'a> {
    mode: Option<&'static str>,
    paused_until: Option<Timestamp>,
    replicas: usize,
    problems: &'a [String],
    nodes: Vec<Node<'a>>,
    history: Vec<Entry<'a>>,
    limits: Vec<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node<'a> {
    name: &'a str,
    state: &'static str,
    power: Option<&'a str>,
    silent_since: Option<Timestamp>,
    fenceable: bool,
    after_power_loss: Option<Recovery>,
    after_hang: Option<Recovery>,
    not_fenceable: Option<Reason<'a>>,
    not_forceable: Option<Reason<'a>>,
    delayed: Option<Reason<'a>>,
    waiting: Option<Reason<'a>>,
    watchdog: Option<Watchdog<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Watchdog<'a> {
    armed: bool,
    not_armed: Option<Reason<'a>>,
}

#[derive(Serialize, Clone, Copy)]
struct Reason<'a> {
    code: &'a str,
    text: &'a str,
    due: Option<Timestamp>,
}

#[derive(Serialize)]
struct Entry<'a> {
    at: Timestamp,
    node: &'a str,
    reason: &'a str,
    message: &'a str,
}

pub fn json(overview: &Overview) -> String {
    let idle = match (overview.pause(), overview.mode()) {
        (Some(_), _) => Some(Reason { code: "paused", text: "the fencer is paused", due: None }),
        (None, Some(Mode::Enforce)) => None,
        (None, _) => Some(Reason { code: "observing", text: "the fencer only observes", due: None }),
    };
    let nodes = overview.nodes();
    let history = overview.state.history.iter();
    to_safe_json(&Output {
        mode: overview.mode().map(Mode::name),
        paused_until: overview.pause().map(|pause| pause.until),
        replicas: overview.replicas.len(),
        problems: &overview.problems,
        nodes: nodes.iter().map(|(name, standing)| node(name, standing, idle)).collect(),
        history: history
            .map(|each| Entry { at: each.at, node: &each.node, reason: &each.reason, message: &each.message })
            .collect(),
        limits: limits(overview),
    })
}

/// `idle` is why the fencer does nothing to any node.
fn node<'a>(name: &'a str, standing: &'a Standing, idle: Option<Reason<'a>>) -> Node<'a> {
    let reason = |why: &'a Option<Why>| {
        why.as_ref().map(|why| Reason { code: &why.code, text: &why.text, due: why.due })
    };
    let not_fenceable = reason(&standing.no_release).or(idle);
    Node {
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
        watchdog: standing.watchdog.as_ref().map(|watchdog| Watchdog {
            armed: watchdog.may_reset(),
            not_armed: reason(&watchdog.not_armed).or(idle).filter(|_| !watchdog.may_reset()),
        }),
    }
}
