//! Finds workloads whose controller reports, in the condition `ReplicaFailure`, that its new Pods are refused.

use std::collections::{HashMap, HashSet};

use outlive_model::cluster::Controller;
use outlive_model::text::clip;

use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::forecast::{Forecast, WorkloadForecast};
use crate::index::ClusterIndex;
use crate::ongoing::short_workloads::{row, short_workloads};
use crate::outage::{Outage, refusal};

const LONGEST_MESSAGE: usize = 200;

/// A refusal by a webhook that is down, or by a full quota, may end by itself, so its outcome is unknown.
fn failure_of(controller: &Controller) -> Option<FinalOutcome> {
    let message = clip(controller.creation_failure.as_deref()?, LONGEST_MESSAGE);
    let cause = Cause::CreationFails { kind: controller.kind.name(), message };
    let may_end = FinalOutcome::new(Outcome::Unknown, cause, Remedy::RepairCreation);
    Some(refusal::already_refused(controller).unwrap_or(may_end))
}

/// Returns the Pods whose replacement should exist by now, after all its waits, and is still refused.
pub fn still_refused(
    index: &ClusterIndex,
    outage: &Outage,
    settled: &[AffectedPod],
) -> HashMap<usize, FinalOutcome> {
    let mut refused = HashMap::new();
    for AffectedPod { pod, node, forecast } in settled {
        let down_for = outage.age().unwrap_or(0) - outage.since(index, node);
        let is_due = forecast.seconds.is_none_or(|at| at.saturating_add(forecast.margin_seconds) <= down_for);
        let lacks_its_new_pod = !forecast.is_already_replaced() && !forecast.waits_for_its_new_pod();
        if forecast.outcome == Outcome::Recovers
            && is_due
            && lacks_its_new_pod
            && let Some(failure) = index.cluster.controller(index.pod(*pod)).and_then(failure_of)
        {
            refused.insert(*pod, failure);
        }
    }
    refused
}

/// Adds a row for each such workload that has no Pod left on a dead node, as after a release.
pub fn add(index: &ClusterIndex, forecast: &mut Forecast, namespace: &str) {
    let Some(node) = forecast.nodes.first().map(|impact| impact.name.clone()) else { return };
    let reported: HashSet<_> = forecast.rows().map(WorkloadForecast::workload).collect();
    for short in short_workloads(index) {
        let is_asked_for = namespace.is_empty() || short.name.namespace == namespace;
        if is_asked_for
            && !reported.contains(&short.name)
            && let Some(FinalOutcome { outcome, cause, remedy }) = failure_of(short.controller)
        {
            forecast.workloads.push(row(&short, &node, PodForecast::untimed(outcome, *cause, remedy), None));
        }
    }
}
