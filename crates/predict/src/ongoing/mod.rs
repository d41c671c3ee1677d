//! Explains an outage that has already begun: what each workload waits for, and what is still to come.

mod failing_controllers;
mod overdue;
mod pending_replacements;
mod refused_by_webhook;
mod short_workloads;

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use outlive_model::failover::{FORCED_DETACH_SECONDS, NodeLossTaint, ReplicaCount};
use outlive_model::object::node::{Node, OUT_OF_SERVICE};
use outlive_model::text::count;

use crate::forecast::Forecast;
use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::ongoing::pending_replacements::PendingReplacements;
use crate::outage::simulation::{CreationDelays, simulate};
use crate::outage::waiting::OVERDUE_SECONDS;
use crate::outage::{Outage, OutageClock, Timers};
use crate::what_if::simulate_with_waits;

/// Forecasts the rest of the outage of all nodes that are not Ready.
pub fn why(index: &ClusterIndex, timers: Timers, now: Timestamp, namespace: &str) -> Forecast {
    let cluster = index.cluster;
    let down: Vec<_> = (0..cluster.nodes.len()).filter(|&node| !index.node(node).is_ready()).collect();
    let outage = outage_so_far(index, &down, timers, now);
    let pods = DeadPods::sort(index, &outage);

    let explained = pods.open.iter().map(|&pod| index.workload_of[pod]).collect();
    let pending = PendingReplacements::of(index, &outage, &explained, now);
    let simulate_all = |delays: &CreationDelays, refused: &HashMap<usize, FinalOutcome>| {
        let mut affected_pods =
            simulate(index, &outage, &pods.open, pods.unready_replacements.clone(), delays);
        for stuck in affected_pods.iter_mut().filter(|each| each.forecast.outcome == Outcome::Stuck) {
            for held in cluster.mounted_by(index.pod(stuck.pod), &cluster.attached_to(&stuck.node)) {
                stuck.forecast.because(Cause::StillAttached { attachment: held.to_string() });
            }
        }
        for pod in pods.replaced.iter().copied() {
            let cause = Cause::AlreadyReplaced { pod: index.pod(pod).name().into() };
            affected_pods.push(AffectedPod {
                pod,
                node: index.pod(pod).node().into(),
                forecast: PodForecast::untimed(Outcome::Recovers, cause, None),
            });
        }
        affected_pods.extend(pending.affected_pods.iter().cloned());
        for affected in &mut affected_pods {
            count_on_the_release(index, &outage, affected);
            follow_the_release(index, affected, now);
            overdue::correct(index, &outage, affected);
            if let Some(failure) = refused.get(&affected.pod) {
                affected.forecast.end(failure.clone());
            }
        }
        affected_pods
    };
    let mut settled = simulate_with_waits(index, &outage, |delays| simulate_all(delays, &HashMap::new()));
    // Only the settled times show which replacements are late, and others may wait for those.
    let refused = failing_controllers::still_refused(index, &outage, &settled.affected_pods);
    if !refused.is_empty() {
        settled = simulate_with_waits(index, &outage, |delays| simulate_all(delays, &refused));
    }

    let mut forecast = Forecast::new(index, outage, settled, namespace);
    refused_by_webhook::add(index, &mut forecast, namespace);
    failing_controllers::add(index, &mut forecast, namespace);
    forecast.sort();
    // Warnings of possible harm to data come first.
    forecast.warnings.splice(..0, cluster.nodes.iter().filter_map(Node::leftover_release_warning));
    forecast.warnings.extend(control_plane_warning(index));
    forecast.warnings.extend(pending.warnings);
    forecast.warnings.extend(down.iter().flat_map(|&node| notes(index, node)));
    forecast.warn_of_what_is_unknown(index, down.len());
    forecast
}

/// Returns a warning if the control plane has lost a node, and cannot lose another.
pub fn control_plane_warning(index: &ClusterIndex) -> Option<String> {
    let plane = &index.control_plane;
    let survives = |node| index.node(node).is_ready();
    let has_lost_one = (0..index.cluster.nodes.len()).any(|node| plane.includes(node) && !survives(node));
    let left = count(plane.servers.iter().filter(|&&node| survives(node)).count(), "node");
    if !has_lost_one || !plane.cannot_lose_another_node(survives) {
        return None;
    }
    Some(format!("the control plane is down to {left}, and stops if it loses one more. Do not reboot one"))
}

/// Returns when the node stopped, in seconds since 1970.
fn silent_since(node: &Node, timers: Timers, now: Timestamp) -> i64 {
    node.stopped_at(timers.grace_period, now).as_second()
}

/// Builds the outage from the nodes' state. The time of a taint that is already set replaces the estimate.
fn outage_so_far(index: &ClusterIndex, down: &[usize], timers: Timers, now: Timestamp) -> Outage {
    let mut outage = Outage::without_webhooks(index, down, timers);
    let began = down.iter().map(|&node| silent_since(index.node(node), timers, now)).min();
    let began = began.unwrap_or(now.as_second());
    outage.clock = Some(OutageClock { began, now: now.as_second() });
    for (&id, failure) in &mut outage.failures {
        let node = index.node(id);
        failure.since = silent_since(node, timers, now) - began;
        let since_silent = |moment: Timestamp| moment.as_second() - silent_since(node, timers, now);
        // The estimate counts a whole grace period before the mark, which an early mark has skipped.
        let skipped = timers.grace_period - since_silent(node.down_since().unwrap_or(now));
        failure.tainted_at = failure.tainted_at.map(|at| at - skipped);
        if node.reports_not_ready() {
            failure.taint = NodeLossTaint::NotReady;
        }
        if let Some(taint) = node.taint(failure.taint.key(), "NoExecute") {
            failure.tainted_at = Some(taint.time_added.map_or(timers.detection() - skipped, since_silent));
            failure.margin = 0;
        } else if let Some(last) = last_taint(index, down, index.zone_of[id]) {
            // The node waits for its turn after the zone's last taint.
            let turn = since_silent(last) + timers.taint_interval + failure.margin;
            failure.tainted_at = failure.tainted_at.map(|at| at.max(turn));
        }
    }
    outage.with_webhooks(index)
}

fn last_taint(index: &ClusterIndex, down: &[usize], zone: usize) -> Option<Timestamp> {
    let mut last = None;
    for &node in down.iter().filter(|&&node| index.zone_of[node] == zone) {
        for taint in NodeLossTaint::BOTH {
            last =
                last.max(index.node(node).taint(taint.key(), "NoExecute").and_then(|taint| taint.time_added));
        }
    }
    last
}

/// Corrects the forecast for a new Pod whose volume the fencer is about to free. Its old Pod is gone, so the
/// simulation has not seen it. A release that is overdue does not count.
fn count_on_the_release(index: &ClusterIndex, outage: &Outage, affected: &mut AffectedPod) {
    if !matches!(affected.forecast.causes.first(), Some(Cause::WaitsOnMultiAttach { .. })) {
        return;
    }
    let Some((&node, failure)) =
        outage.failures.iter().find(|&(&id, _)| index.node(id).name() == affected.node)
    else {
        return;
    };
    let Some(release) = &failure.release else { return };
    let down_for = outage.age().unwrap_or(0) - failure.since;
    if index.node(node).is_released() || down_for > release.at + OVERDUE_SECONDS {
        return;
    }
    let cause = Cause::FreedByRelease { at: release.at, within: 2 * release.removal_seconds() };
    affected.forecast = PodForecast::untimed(Outcome::Recovers, cause, None);
    affected.forecast.seconds = Some(release.at + release.removal_seconds());
}

/// Corrects the forecast for a node that is already released, because Kubernetes' own timers then decide nothing.
fn follow_the_release(
    index: &ClusterIndex,
    AffectedPod { pod, node, forecast }: &mut AffectedPod,
    now: Timestamp,
) {
    let Some(node) = index.cluster.node(node) else { return };
    // A kept Pod goes by Kubernetes' own timers, or by a person's release.
    if index.cluster.is_kept(index.pod(*pod)) {
        return;
    }
    let is_stuck = forecast.outcome == Outcome::Stuck;
    if node.is_released_by_the_fencer() && (is_stuck || forecast.seconds.is_some()) {
        let released_at = node.taint(OUT_OF_SERVICE, "NoExecute").and_then(|taint| taint.time_added);
        *forecast = if released_at.is_some_and(|at| now.duration_since(at).as_secs() <= OVERDUE_SECONDS) {
            PodForecast::untimed(Outcome::Recovers, Cause::ReleasedByTheFencer, None)
        } else {
            let namespace = index.pod(*pod).namespace().into();
            PodForecast::untimed(Outcome::Unknown, Cause::Overdue, Remedy::ListPods { namespace })
        };
    } else if node.is_released() && is_stuck {
        forecast.remedy = Some(Remedy::AlreadyReleased);
    }
}

/// This sorts the Pods of the dead nodes by whether they have been replaced.
#[derive(Default)]
struct DeadPods {
    open: Vec<usize>,
    replaced: Vec<usize>,
    /// These replacements exist, but are not Ready. The simulation schedules them again from the start.
    unready_replacements: HashSet<usize>,
}

impl DeadPods {
    fn sort(index: &ClusterIndex, outage: &Outage) -> DeadPods {
        let mut sorted = DeadPods::default();
        let mut missing_by_workload = HashMap::new();
        for &id in outage.failures.keys().flat_map(|&node| &index.pods_on[node]) {
            if !may_have_a_replacement(index, id) {
                sorted.open.push(id);
                continue;
            }
            let missing = missing_by_workload
                .entry(index.workload_of[id])
                .or_insert_with(|| missing_replicas(index, outage, id));
            if *missing == 0 {
                sorted.replaced.push(id);
                continue;
            }
            *missing -= 1;
            sorted.open.push(id);
            for &other in index.siblings(id) {
                let is_starting = !index.pod(other).ready && !index.pod(other).is_terminating();
                if is_starting && outage.failure_of(index, other).is_none() {
                    sorted.unready_replacements.insert(other);
                }
            }
        }
        sorted
    }
}

fn may_have_a_replacement(index: &ClusterIndex, id: usize) -> bool {
    let pod = index.pod(id);
    let Some(controller) = index.cluster.controller(pod) else { return false };
    pod.is_terminating()
        && controller.is_replicated()
        && controller.node_name.is_empty()
        && !index.cluster.holds_up_its_cron_job(pod)
}

/// Counts the evicted Pods that the workload has not replaced yet.
fn missing_replicas(index: &ClusterIndex, outage: &Outage, pod: usize) -> usize {
    let desired = index.cluster.wanted_replicas(index.pod(pod));
    let is_still_to_be_evicted =
        |&&other: &&usize| outage.failure_of(index, other).is_some() && !index.pod(other).is_terminating();
    let counted = outage.serving(index, pod).count()
        + index.siblings(pod).iter().filter(is_still_to_be_evicted).count();
    ReplicaCount { desired, ready_before: None, serving: counted }.missing()
}

fn notes(index: &ClusterIndex, id: usize) -> Vec<String> {
    let node = index.node(id);
    let attached = index.cluster.attached_to(node.name());
    let pods = index.pods_on[id].iter().map(|&pod| index.pod(pod));
    let held: Vec<_> = pods.flat_map(|pod| index.cluster.mounted_by(pod, &attached)).collect();
    let mut notes = Vec::new();
    if !node.is_released() {
        for each in attached.iter().filter(|each| !held.contains(each)) {
            notes.push(format!(
                "volume {} is still attached to {}, though its Pod is gone. Kubernetes detaches it by force \
                 {FORCED_DETACH_SECONDS} s after the Pod went. A release detaches it at once",
                each.volume, each.node
            ));
        }
    }
    if node.is_released() && !node.is_released_by_the_fencer() {
        notes.push(format!(
            "node {0} is released, and any bare Pod that it ran is lost; once it is repaired: outlive release {0} --undo",
            node.name()
        ));
    }
    if node.reports_not_ready() {
        notes.push(format!("node {} reported NotReady itself, so the machine may still run", node.name()));
    }
    notes
}
