//! Prints the result of a drill as one JSON object.

use outlive_model::text::to_safe_json;
use outlive_predict::drill::{Drill, DrillEnd, Measurement, Subject};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DrillJson<'a> {
    node: &'a str,
    passed: bool,
    by_hand: bool,
    seconds: Option<i64>,
    in_service_seconds: Option<i64>,
    hosts: Vec<HostJson<'a>>,
    workloads: Vec<WorkloadJson<'a>>,
}

#[derive(Serialize)]
struct HostJson<'a> {
    host: &'a str,
    #[serde(flatten)]
    measurement: MeasurementJson,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(flatten)]
    measurement: MeasurementJson,
    start_up_seconds: Option<i64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MeasurementJson {
    result: &'static str,
    accepted: bool,
    covered: bool,
    forecast_seconds: Option<i64>,
    margin_seconds: i64,
    seconds: Option<i64>,
}

impl From<&Measurement> for MeasurementJson {
    fn from(each: &Measurement) -> MeasurementJson {
        MeasurementJson {
            result: each.result().code(),
            accepted: each.target.accepted,
            covered: each.target.covered,
            forecast_seconds: each.target.forecast_seconds,
            margin_seconds: each.target.margin_seconds,
            seconds: each.seconds,
        }
    }
}

pub fn json(drill: &Drill, by_hand: bool) -> String {
    let mut json = DrillJson {
        node: drill.node.name(),
        passed: drill.end() == DrillEnd::Passed,
        by_hand,
        seconds: drill.slowest_seconds(),
        in_service_seconds: drill.node.in_service_at().map(|at| drill.node.seconds_until(at)),
        hosts: Vec::new(),
        workloads: Vec::new(),
    };
    for each in drill.measurements() {
        match &each.target.subject {
            Subject::Host(host) => json.hosts.push(HostJson { host, measurement: each.into() }),
            Subject::Workload(workload) => json.workloads.push(WorkloadJson {
                kind: &workload.kind,
                namespace: &workload.namespace,
                name: &workload.name,
                measurement: each.into(),
                start_up_seconds: each.start_up_seconds(),
            }),
        }
    }
    to_safe_json(&json)
}
