//! Prints a forecast as one JSON object.

use std::collections::BTreeSet;

use outlive_model::text::to_safe_json;
use outlive_predict::{
    AddressFailover, AddressLoss, Cause, Downtime, DrainObstacle, Forecast, NodeImpact, Remedy,
    WorkloadForecast, WorkloadName,
};
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Serialize)]
struct ForecastJson<'a> {
    workloads: Vec<WorkloadForecastJson<'a>>,
    dependents: Vec<WorkloadForecastJson<'a>>,
    platform: Vec<PlatformDowntimeJson<'a>>,
    services: Vec<ServiceDowntimeJson<'a>>,
    degraded: Vec<DegradedServiceJson<'a>>,
    addresses: Vec<AddressLossJson<'a>>,
    nodes: Vec<NodeImpactJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drain: Option<DrainJson<'a>>,
    warnings: Vec<String>,
    unchecked: Vec<&'static str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    fencer: &'a [String],
    assumptions: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadForecastJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    node: &'a str,
    replicas: Option<i64>,
    left: usize,
    serving: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    standby_seconds: Option<i64>,
    accepted: bool,
    outcome: &'static str,
    seconds: Option<i64>,
    margin_seconds: i64,
    tainted_at: Option<i64>,
    evicted_at: Option<i64>,
    causes: Vec<String>,
    codes: Vec<&'static str>,
    waits_for: Vec<WorkloadNameJson<'a>>,
    remedy: Option<String>,
    remedy_code: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining_seconds: Option<i64>,
    pods: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeImpactJson<'a> {
    name: &'a str,
    takes_down: Option<&'static str>,
    outcomes: Map<String, Value>,
    down: usize,
    slowest_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    released_at: Option<i64>,
}

#[derive(Serialize)]
struct WorkloadNameJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DowntimeJson<'a> {
    node: &'a str,
    outcome: &'static str,
    seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining_seconds: Option<i64>,
}

#[derive(Serialize)]
struct PlatformDowntimeJson<'a> {
    role: &'static str,
    #[serde(flatten)]
    workload: WorkloadNameJson<'a>,
    accepted: bool,
    #[serde(flatten)]
    downtime: DowntimeJson<'a>,
}

#[derive(Serialize)]
struct ServiceDowntimeJson<'a> {
    namespace: &'a str,
    name: &'a str,
    hosts: &'a BTreeSet<String>,
    accepted: bool,
    #[serde(flatten)]
    downtime: DowntimeJson<'a>,
}

#[derive(Serialize)]
struct DegradedServiceJson<'a> {
    namespace: &'a str,
    name: &'a str,
    hosts: &'a BTreeSet<String>,
    accepted: bool,
    node: &'a str,
    seconds: Option<i64>,
}

#[derive(Serialize)]
struct AddressLossJson<'a> {
    namespace: &'a str,
    name: &'a str,
    accepted: bool,
    node: &'a str,
    addresses: &'a [String],
    failover: &'static str,
    seconds: Option<i64>,
    others: &'a [String],
}

#[derive(Serialize)]
struct DrainJson<'a> {
    safe: bool,
    obstacles: Vec<DrainObstacleJson<'a>>,
}

#[derive(Serialize)]
struct DrainObstacleJson<'a> {
    code: &'static str,
    message: &'a str,
}

/// `obstacles` is `None` unless the forecast is for a drain.
pub fn json(forecast: &Forecast, obstacles: Option<&[DrainObstacle]>) -> String {
    let platform = forecast.platform.iter();
    let services = forecast.services.iter();
    to_safe_json(&ForecastJson {
        workloads: forecast.workloads.iter().map(workload).collect(),
        dependents: forecast.dependents.iter().map(workload).collect(),
        platform: platform
            .map(|row| PlatformDowntimeJson {
                role: row.role.name(),
                workload: reference(&row.name),
                accepted: row.accepted,
                downtime: downtime(&row.downtime),
            })
            .collect(),
        services: services
            .map(|row| ServiceDowntimeJson {
                namespace: &row.namespace,
                name: &row.name,
                hosts: &row.hosts,
                accepted: row.accepted,
                downtime: downtime(&row.downtime),
            })
            .collect(),
        degraded: forecast
            .degraded
            .iter()
            .map(|row| DegradedServiceJson {
                namespace: &row.namespace,
                name: &row.name,
                hosts: &row.hosts,
                accepted: row.accepted,
                node: &row.node,
                seconds: row.seconds,
            })
            .collect(),
        addresses: forecast.addresses.iter().map(address).collect(),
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

fn drain(obstacles: &[DrainObstacle]) -> DrainJson<'_> {
    let listed =
        obstacles.iter().map(|each| DrainObstacleJson { code: each.kind.code(), message: &each.text });
    DrainJson { safe: obstacles.is_empty(), obstacles: listed.collect() }
}

fn address(loss: &AddressLoss) -> AddressLossJson<'_> {
    AddressLossJson {
        namespace: &loss.namespace,
        name: &loss.name,
        accepted: loss.accepted,
        node: &loss.node,
        addresses: &loss.addresses,
        failover: loss.failover.code(),
        seconds: loss.failover.seconds(),
        others: if let AddressFailover::NodeAddress { others } = &loss.failover { others } else { &[] },
    }
}

fn reference(name: &WorkloadName) -> WorkloadNameJson<'_> {
    WorkloadNameJson { kind: &name.kind, namespace: &name.namespace, name: &name.name }
}

fn downtime(downtime: &Downtime) -> DowntimeJson<'_> {
    DowntimeJson {
        node: &downtime.node,
        outcome: downtime.outcome.name(),
        seconds: downtime.seconds,
        remaining_seconds: downtime.remaining_seconds,
    }
}

fn workload(row: &WorkloadForecast) -> WorkloadForecastJson<'_> {
    let pod = &row.worst_pod;
    WorkloadForecastJson {
        kind: &row.kind,
        namespace: &row.namespace,
        name: &row.name,
        node: &row.node,
        replicas: row.replicas,
        left: row.ready_replicas,
        serving: row.serving,
        standby_seconds: row.standby_seconds,
        accepted: row.accepted,
        outcome: pod.outcome.name(),
        seconds: pod.seconds,
        margin_seconds: pod.margin_seconds,
        tainted_at: pod.tainted_at,
        evicted_at: pod.evicted_at,
        causes: pod.causes.iter().map(Cause::to_string).collect(),
        codes: pod.causes.iter().map(Cause::code).collect(),
        waits_for: pod.waits_for.iter().map(reference).collect(),
        remedy: pod.remedy.as_ref().map(Remedy::to_string),
        remedy_code: pod.remedy.as_ref().map(Remedy::code),
        remaining_seconds: row.remaining_seconds,
        pods: &row.pods,
    }
}

fn node(impact: &NodeImpact) -> NodeImpactJson<'_> {
    NodeImpactJson {
        name: &impact.name,
        takes_down: impact.takes_down,
        outcomes: impact
            .outcomes
            .iter()
            .map(|(outcome, &rows)| (outcome.name().into(), rows.into()))
            .collect(),
        down: impact.down,
        slowest_seconds: impact.slowest_seconds,
        released_at: impact.released_at,
    }
}
