//! A forecast as one JSON object.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::predict::{Cause, Cost, Forecast, Remedy, Row};
use crate::text::to_safe_json;

#[derive(Serialize)]
struct Output<'a> {
    workloads: Vec<Workload<'a>>,
    nodes: Vec<Node<'a>>,
    warnings: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    fencer: &'a [String],
    assumptions: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Workload<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    node: &'a str,
    serving: bool,
    outcome: &'static str,
    seconds: Option<i64>,
    margin_seconds: i64,
    tainted_at: Option<i64>,
    evicted_at: Option<i64>,
    causes: Vec<String>,
    codes: Vec<&'static str>,
    remedy: Option<String>,
    remedy_code: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining_seconds: Option<i64>,
    pods: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node<'a> {
    name: &'a str,
    takes_down: Option<&'static str>,
    outcomes: Map<String, Value>,
    down: usize,
    slowest_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    released_at: Option<i64>,
}

pub fn json(forecast: &Forecast) -> String {
    to_safe_json(&Output {
        workloads: forecast.workloads.iter().map(workload).collect(),
        nodes: forecast.nodes.iter().map(node).collect(),
        warnings: &forecast.warnings,
        fencer: &forecast.fencer,
        assumptions: &forecast.assumptions,
    })
}

fn workload(row: &Row) -> Workload<'_> {
    let fate = &row.fate;
    Workload {
        kind: &row.kind,
        namespace: &row.namespace,
        name: &row.name,
        node: &row.node,
        serving: row.serving,
        outcome: fate.outcome.name(),
        seconds: fate.seconds,
        margin_seconds: fate.margin_seconds,
        tainted_at: fate.tainted_at,
        evicted_at: fate.evicted_at,
        causes: fate.causes.iter().map(Cause::to_string).collect(),
        codes: fate.causes.iter().map(Cause::code).collect(),
        remedy: fate.remedy.as_ref().map(Remedy::to_string),
        remedy_code: fate.remedy.as_ref().map(Remedy::code),
        remaining_seconds: row.remaining_seconds,
        pods: &row.pods,
    }
}

fn node(cost: &Cost) -> Node<'_> {
    Node {
        name: &cost.name,
        takes_down: cost.takes_down,
        outcomes: cost.outcomes.iter().map(|(outcome, &rows)| (outcome.name().into(), rows.into())).collect(),
        down: cost.down,
        slowest_seconds: cost.slowest_seconds,
        released_at: cost.released_at,
    }
}
