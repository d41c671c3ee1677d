//! A forecast as one JSON object.

use std::collections::BTreeSet;

use outlive_model::text::to_safe_json;
use outlive_predict::{
    Cause, Downtime, DrainObstacle, Forecast, NodeImpact, Remedy, WorkloadForecast, WorkloadName,
};
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Serialize)]
struct Output<'a> {
    workloads: Vec<Workload<'a>>,
    dependents: Vec<Workload<'a>>,
    platform: Vec<Platform<'a>>,
    services: Vec<Service<'a>>,
    nodes: Vec<Node<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drain: Option<Drain<'a>>,
    warnings: Vec<String>,
    unchecked: Vec<&'static str>,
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
    replicas: Option<i64>,
    left: usize,
    serving: bool,
    outcome: &'static str,
    seconds: Option<i64>,
    margin_seconds: i64,
    tainted_at: Option<i64>,
    evicted_at: Option<i64>,
    causes: Vec<String>,
    codes: Vec<&'static str>,
    waits_for: Vec<Reference<'a>>,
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

#[derive(Serialize)]
struct Reference<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Away<'a> {
    node: &'a str,
    outcome: &'static str,
    seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining_seconds: Option<i64>,
}

#[derive(Serialize)]
struct Platform<'a> {
    role: &'static str,
    #[serde(flatten)]
    workload: Reference<'a>,
    #[serde(flatten)]
    away: Away<'a>,
}

#[derive(Serialize)]
struct Service<'a> {
    namespace: &'a str,
    name: &'a str,
    hosts: &'a BTreeSet<String>,
    #[serde(flatten)]
    away: Away<'a>,
}

#[derive(Serialize)]
struct Drain<'a> {
    safe: bool,
    obstacles: Vec<DrainObstacleJson<'a>>,
}

#[derive(Serialize)]
struct DrainObstacleJson<'a> {
    code: &'static str,
    message: &'a str,
}

/// `obstacles` are those of a drain.
pub fn json(forecast: &Forecast, obstacles: Option<&[DrainObstacle]>) -> String {
    let platform = forecast.platform.iter();
    let services = forecast.services.iter();
    to_safe_json(&Output {
        workloads: forecast.workloads.iter().map(workload).collect(),
        dependents: forecast.dependents.iter().map(workload).collect(),
        platform: platform
            .map(|row| Platform {
                role: row.role.name(),
                workload: reference(&row.name),
                away: away(&row.gap),
            })
            .collect(),
        services: services
            .map(|row| Service {
                namespace: &row.namespace,
                name: &row.name,
                hosts: &row.hosts,
                away: away(&row.gap),
            })
            .collect(),
        nodes: forecast.nodes.iter().map(node).collect(),
        drain: obstacles.map(drain),
        warnings: forecast
            .warnings
            .iter()
            .cloned()
            .chain(forecast.unread.iter().map(ToString::to_string))
            .collect(),
        unchecked: forecast.unchecked().map(|kind| kind.resource()).collect(),
        fencer: &forecast.fencer,
        assumptions: &forecast.assumptions,
    })
}

fn drain(obstacles: &[DrainObstacle]) -> Drain<'_> {
    let listed =
        obstacles.iter().map(|each| DrainObstacleJson { code: each.harm.code(), message: &each.text });
    Drain { safe: obstacles.is_empty(), obstacles: listed.collect() }
}

fn reference(name: &WorkloadName) -> Reference<'_> {
    Reference { kind: &name.kind, namespace: &name.namespace, name: &name.name }
}

fn away(gap: &Downtime) -> Away<'_> {
    Away {
        node: &gap.node,
        outcome: gap.outcome.name(),
        seconds: gap.seconds,
        remaining_seconds: gap.remaining_seconds,
    }
}

fn workload(row: &WorkloadForecast) -> Workload<'_> {
    let fate = &row.worst_pod;
    Workload {
        kind: &row.kind,
        namespace: &row.namespace,
        name: &row.name,
        node: &row.node,
        replicas: row.replicas,
        left: row.ready_replicas,
        serving: row.serving,
        outcome: fate.outcome.name(),
        seconds: fate.seconds,
        margin_seconds: fate.margin_seconds,
        tainted_at: fate.tainted_at,
        evicted_at: fate.evicted_at,
        causes: fate.causes.iter().map(Cause::to_string).collect(),
        codes: fate.causes.iter().map(Cause::code).collect(),
        waits_for: fate.waits_for.iter().map(reference).collect(),
        remedy: fate.remedy.as_ref().map(Remedy::to_string),
        remedy_code: fate.remedy.as_ref().map(Remedy::code),
        remaining_seconds: row.remaining_seconds,
        pods: &row.pods,
    }
}

fn node(cost: &NodeImpact) -> Node<'_> {
    Node {
        name: &cost.name,
        takes_down: cost.takes_down,
        outcomes: cost.outcomes.iter().map(|(outcome, &rows)| (outcome.name().into(), rows.into())).collect(),
        down: cost.down,
        slowest_seconds: cost.slowest_seconds,
        released_at: cost.released_at,
    }
}
