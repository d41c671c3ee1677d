//! Decides when an outage begins, when it needs a person and when it ends, and writes that into the history.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use outlive_model::ObjectKind;
use outlive_model::drill::DrillInProgress;
use outlive_model::failover::ReplicaCount;
use outlive_model::object::node::Node;
use outlive_predict::{ClusterIndex, Forecast, Outcome, Timers, WorkloadForecast, WorkloadName};

use super::assessment::Assessment;
use super::drills::{DrillPeriod, drill_that_goes_as_planned};
use super::history::{
    MAX_WORKLOADS_PER_OUTAGE, OutageHistory, RecordedHosts, RecordedOutage, RecordedWorkload, WorkloadEnd,
};
use crate::report::forecast::account::FENCER_MARGIN_SECONDS;

/// The monitor calls a person for an outage that lasts this long, whatever the forecast says.
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_mins(15);
/// A node that is back gets this long to start its Pods, if its outage could wait until then.
const TIME_TO_START_PODS: SignedDuration = SignedDuration::from_mins(5);
/// One replica's copy of the cluster can be this much older than another's, and still count as current.
pub(super) const MAX_REPLICA_LAG: SignedDuration = SignedDuration::from_secs(45);

/// Something that has just happened in an outage.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OutageEvent {
    Began,
    NeedsAPerson,
    /// The outage has lasted too long, although the forecast says that it needs no person.
    Overdue,
    Ended,
}

/// The cluster as one round of the monitor sees it.
pub struct ClusterView<'a> {
    pub index: &'a ClusterIndex<'a>,
    pub timers: Timers,
    pub assessment: &'a Assessment,
    /// The previous round's forecast of each node's loss. A node that has just failed still ran then.
    pub earlier_forecast: Option<&'a Forecast>,
}

impl ClusterView<'_> {
    fn drill_of(&self, node: &str) -> Option<DrillInProgress> {
        drill_that_goes_as_planned(
            node,
            self.index.cluster,
            self.assessment.fencer.as_deref(),
            self.assessment.at,
        )
    }
}

/// For each workload, this has the time since when each of its serving Pods has been Ready.
type ReadyTimes = HashMap<WorkloadName, Vec<Option<Timestamp>>>;

/// Brings the history up to date. Returns each new event, with a copy of its outage at that moment.
pub fn update_history(history: &mut OutageHistory, view: &ClusterView) -> Vec<(OutageEvent, RecordedOutage)> {
    let cluster = view.index.cluster;
    history.site.drills.update(cluster, view.assessment.fencer.as_deref(), view.assessment.at);
    let mut events = Vec::new();
    for node in &cluster.nodes {
        let goes_on = |outage: &RecordedOutage| {
            is_the_current_outage_of(outage, node, view.timers) && !needs_a_person_after_its_end(outage, view)
        };
        let now = view.assessment.at;
        if is_in_an_outage(node, view.index, &view.assessment.outage, now)
            && !history.site.gives_time_to(node, now)
            && !history.outages.iter().any(goes_on)
        {
            let outage = new_outage(history, node, view);
            history.outages.insert(0, outage.clone());
            events.push((OutageEvent::Began, outage));
        }
    }
    close_superseded_outages(&mut history.outages);

    // This takes a pass over all Pods, so it is computed only if an outage needs it.
    let mut ready_times = None;
    for outage in history.outages.iter_mut().filter(|outage| !outage.is_closed()) {
        let node = cluster.node(&outage.node);
        if node.is_some_and(|node| is_older_than_the_outage(node, outage, view)) {
            continue;
        }
        if node.is_none_or(Node::is_ready) {
            outage.down_until.get_or_insert(view.assessment.at);
        }
        if outage.ended.is_none() {
            let ready_times = ready_times.get_or_insert_with(|| collect_ready_times(view.index));
            if let Some(event) = update_outage(outage, view, ready_times) {
                events.push((event, outage.clone()));
            }
        }
    }
    history.sort_and_trim();
    events
}

/// A node that is joining the cluster, or that was drained for a reboot, is not in an outage.
pub fn is_in_an_outage(node: &Node, index: &ClusterIndex, outage: &Forecast, now: Timestamp) -> bool {
    if node.is_ready() {
        return false;
    }
    let waiting: Vec<_> = waiting_workloads(outage, node.name()).map(WorkloadForecast::workload).collect();
    if !node.spec.unschedulable {
        return !waiting.is_empty() || node.is_marked_unreachable();
    }
    if waiting.is_empty() {
        return false;
    }
    let mut pods = index.cluster.all_pods().enumerate();
    let has_a_waiting_pod =
        pods.any(|(id, pod)| pod.node() == node.name() && waiting.contains(&index.name_of(id)));
    // A release removes the Pods too.
    let is_drained = !has_a_waiting_pod && !node.is_released();
    // A workload that can run nowhere else waits for a drained node. That is planned, unless the node stays away.
    !is_drained || node.down_since().is_none_or(|since| now.duration_since(since) >= OVERDUE_AFTER)
}

/// Says whether a node that is not Ready is still in this recorded outage, and not in a new one.
fn is_the_current_outage_of(outage: &RecordedOutage, node: &Node, timers: Timers) -> bool {
    if outage.node != node.name() {
        return false;
    }
    let Some(down_since) = node.down_since() else { return outage.down_until.is_none() };
    // Kubernetes marks a node as unreachable one grace period after its last heartbeat. A much later mark shows that
    // the node sent heartbeats after this outage began, even if no replica saw it Ready.
    let latest_mark = outage.began + SignedDuration::from_secs(2 * timers.grace_period);
    if node.is_marked_unreachable() && down_since > latest_mark {
        return false;
    }
    match outage.down_until.or(outage.ended) {
        Some(end) => down_since <= end,
        None => true,
    }
}

/// An outage can end while its node is down, for example because its workloads were accepted. If one needs a person
/// after that, a new outage begins, because replicas merge their histories and so an end cannot be taken back.
fn needs_a_person_after_its_end(outage: &RecordedOutage, view: &ClusterView) -> bool {
    has_seen_the_end(outage, view.assessment.at)
        && view.drill_of(&outage.node).is_none()
        && waiting_workloads(&view.assessment.outage, &outage.node)
            .any(|row| row.worst_pod.outcome.needs_a_person())
}

/// Says whether every replica must have seen the change that ended the outage.
fn has_seen_the_end(outage: &RecordedOutage, now: Timestamp) -> bool {
    outage.ended.is_some_and(|ended| now >= ended + MAX_REPLICA_LAG)
}

/// Says whether an outage can still call a person. A host can stay down after the workloads are back, so an outage
/// that has ended can do so until its node is back.
pub fn can_still_call(outage: &RecordedOutage, now: Timestamp) -> bool {
    outage.ended.is_none() || (outage.down_until.is_none() && has_seen_the_end(outage, now))
}

/// Says whether an open outage has lasted too long. [`OutageEvent::Overdue`] comes at most once, and this stays true.
pub fn is_still_overdue(outage: &RecordedOutage, now: Timestamp) -> bool {
    outage.ended.is_none()
        && (now.duration_since(outage.began) >= OVERDUE_AFTER || outage.has_outlasted_its_drill(now))
        && outage.down_until.is_none_or(|back| now.duration_since(back) >= TIME_TO_START_PODS)
}

/// Says whether another replica has recorded the outage, while this replica still sees the Node from before it. A
/// node that comes back with a slow clock looks the same, so this holds only until every replica must have caught up.
fn is_older_than_the_outage(node: &Node, outage: &RecordedOutage, view: &ClusterView) -> bool {
    let ready_since = node.readiness().and_then(|ready| ready.last_transition_time);
    let caught_up_at = outage.began + SignedDuration::from_secs(view.timers.grace_period) + MAX_REPLICA_LAG;
    node.is_ready()
        && ready_since.is_some_and(|since| since <= outage.began)
        && view.assessment.at < caught_up_at
}

fn new_outage(history: &OutageHistory, node: &Node, view: &ClusterView) -> RecordedOutage {
    let mut began = last_heartbeat(node, view);
    // The start identifies and orders a node's outages. It is only an estimate, so it could fall before the last one's.
    if let Some(previous) = history.outages.iter().find(|previous| previous.node == node.name()) {
        began = began.max(previous.began + SignedDuration::from_secs(1));
    }
    let forecast = forecast_to_record(node.name(), view);
    let services = forecast.services.iter().filter(|row| !row.accepted && row.downtime.node == node.name());
    let hosts = RecordedHosts::that_fit(services.flat_map(|row| &row.hosts).collect(), history.free_bytes());
    let mut workloads = workloads_worst_first(node.name(), forecast);
    let kept = count_that_fit(&workloads, history.free_bytes() - hosts.estimated_bytes());
    let left_out = workloads.len() - kept;
    workloads.truncate(kept);
    RecordedOutage {
        node: node.name().into(),
        began,
        ended: None,
        down_until: None,
        needed_a_person: false,
        drill: view.drill_of(node.name()).as_ref().map(DrillPeriod::of),
        workloads,
        left_out,
        hosts,
    }
}

/// The fencer's mark has the time of the release, so the node was silent before it. That silence was shorter than a
/// grace period, or Kubernetes would have marked the node first.
fn last_heartbeat(node: &Node, view: &ClusterView) -> Timestamp {
    let stopped_at = node.stopped_at(view.timers.grace_period, view.assessment.at);
    let account = view.assessment.accounts.iter().find(|account| account.node == node.name());
    let (Some(account), Some(marked_at)) = (account, node.down_since()) else { return stopped_at };
    account.began.max(marked_at - SignedDuration::from_secs(view.timers.grace_period)).min(stopped_at)
}

/// The history holds the forecast from before the failure. A monitor that starts during an outage does not have that
/// one, and uses the current forecast.
fn forecast_to_record<'a>(node: &str, view: &ClusterView<'a>) -> &'a Forecast {
    match view.earlier_forecast {
        Some(earlier) if earlier.nodes.iter().any(|impact| impact.name == node) => earlier,
        Some(_) | None => &view.assessment.outage,
    }
}

fn workloads_worst_first(node: &str, forecast: &Forecast) -> Vec<RecordedWorkload> {
    let mut rows: Vec<_> = affected_workloads(forecast, node).collect();
    rows.sort_by_key(|row| row.worst_pod.rank());
    let mut workloads: Vec<RecordedWorkload> = Vec::new();
    for row in rows {
        if workloads.iter().all(|known| known.name() != row.workload()) {
            workloads.push(recorded_workload(row));
        }
    }
    workloads
}

fn recorded_workload(row: &WorkloadForecast) -> RecordedWorkload {
    let pods_to_replace = if row.worst_pod.is_already_replaced() { 0 } else { row.pods.len() };
    RecordedWorkload {
        kind: row.kind.clone(),
        namespace: row.namespace.clone(),
        name: row.name.clone(),
        forecast: row.worst_pod.outcome.name().into(),
        forecast_seconds: row.worst_pod.seconds,
        ready_before: row.ready_replicas + pods_to_replace,
        end: None,
    }
}

fn count_that_fit(workloads: &[RecordedWorkload], mut free_bytes: usize) -> usize {
    let mut count = 0;
    for workload in workloads.iter().take(MAX_WORKLOADS_PER_OUTAGE) {
        if workload.estimated_bytes() > free_bytes {
            break;
        }
        free_bytes -= workload.estimated_bytes();
        count += 1;
    }
    count
}

/// Only a node's latest outage stays open. It takes over the workloads that are not back from an earlier outage, so
/// the earlier outage ends without a message.
fn close_superseded_outages(outages: &mut [RecordedOutage]) {
    for position in 1..outages.len() {
        let (later, rest) = outages.split_at_mut(position);
        let earlier = &mut rest[0];
        let Some(latest) = later.iter_mut().find(|latest| latest.node == earlier.node) else { continue };
        earlier.down_until.get_or_insert(latest.began);
        if earlier.ended.is_some() {
            continue;
        }
        earlier.ended = Some(latest.began);
        for workload in earlier.workloads.iter().filter(|workload| workload.end.is_none()) {
            let is_known = latest.workloads.iter().any(|known| known.name() == workload.name());
            if !is_known && latest.workloads.len() < MAX_WORKLOADS_PER_OUTAGE {
                latest.workloads.push(workload.clone());
            }
        }
    }
}

fn update_outage(
    outage: &mut RecordedOutage,
    view: &ClusterView,
    ready_times: &ReadyTimes,
) -> Option<OutageEvent> {
    let now = view.assessment.at;
    let waiting: Vec<_> = waiting_workloads(&view.assessment.outage, &outage.node).collect();
    for workload in outage.workloads.iter_mut().filter(|workload| workload.end.is_none()) {
        let name = workload.name();
        if waiting.iter().all(|row| row.workload() != name) {
            let ready_times = ready_times.get(&name).map(Vec::as_slice).unwrap_or_default();
            workload.end = workload_end(workload, view, outage.began, ready_times);
        }
    }
    // An owner can accept a workload after the outage has begun, when the history already has that workload.
    let accepted = accepted_and_down(&view.assessment.outage, &outage.node);
    let is_settled =
        |workload: &RecordedWorkload| workload.end.is_some() || accepted.contains(&workload.name());
    if waiting.is_empty() && outage.workloads.iter().all(is_settled) {
        outage.ended = Some(now);
        return Some(OutageEvent::Ended);
    }
    // An outage has only one of the two events below. The outbox knows whether a person was really called.
    if outage.needed_a_person || view.drill_of(&outage.node).is_some() {
        return None;
    }
    let needs_a_person = waiting.iter().any(|row| row.worst_pod.outcome.needs_a_person());
    if needs_a_person && !fencer_still_has_time(outage, view) {
        outage.needed_a_person = true;
        return Some(OutageEvent::NeedsAPerson);
    }
    if now.duration_since(outage.began) >= OVERDUE_AFTER || is_still_overdue(outage, now) {
        outage.needed_a_person = true;
        return Some(OutageEvent::Overdue);
    }
    None
}

fn fencer_still_has_time(outage: &RecordedOutage, view: &ClusterView) -> bool {
    let Some(expected_release) = view.index.releases.earliest(&outage.node) else { return false };
    view.assessment.at.duration_since(outage.began).as_secs() < expected_release + FENCER_MARGIN_SECONDS
}

/// Says how the outage ended for a workload that the forecast does not list as waiting. Such a workload may still be
/// down, because its old Pod can be gone before its new Pod exists. Returns `None` in that case.
fn workload_end(
    workload: &RecordedWorkload,
    view: &ClusterView,
    began: Timestamp,
    ready_times: &[Option<Timestamp>],
) -> Option<WorkloadEnd> {
    let replicas = ReplicaCount {
        desired: desired_replicas(workload, view.index),
        ready_before: Some(workload.ready_before),
        serving: ready_times.len(),
    };
    if !replicas.is_back() {
        return None;
    }
    if ready_times.is_empty() {
        return Some(WorkloadEnd::Gone);
    }
    let back_at = match ready_times.iter().flatten().max() {
        Some(&last_ready) if last_ready > began => last_ready,
        // The workload only waited for another one, so its own Pods stayed Ready.
        Some(_) | None => view.assessment.at,
    };
    Some(WorkloadEnd::BackAfter(back_at.duration_since(began).as_secs()))
}

/// Returns `None` if the workload has been deleted, or if its kind does not keep a number of Pods running.
fn desired_replicas(workload: &RecordedWorkload, index: &ClusterIndex) -> Option<i64> {
    let kind = ObjectKind::WORKLOADS.into_iter().find(|kind| kind.name() == workload.kind)?;
    if !kind.replaces_at_once() && kind != ObjectKind::StatefulSet {
        return None;
    }
    let controller = index.cluster.find_controller(&workload.namespace, kind, &workload.name)?;
    Some(controller.replicas)
}

fn collect_ready_times(index: &ClusterIndex) -> ReadyTimes {
    let mut times = ReadyTimes::new();
    for (id, pod) in index.cluster.all_pods().enumerate() {
        if index.serves_on_a_ready_node(id) {
            times.entry(index.name_of(id)).or_default().push(pod.ready_since);
        }
    }
    times
}

/// Returns the accepted workloads that are down because of the node. No outage waits for them.
pub fn accepted_and_down(forecast: &Forecast, node: &str) -> Vec<WorkloadName> {
    let mut names = Vec::new();
    for row in forecast.rows().filter(|row| row.accepted && row.node == node) {
        let is_down = row.worst_pod.outcome != Outcome::PerNode && !row.worst_pod.is_already_replaced();
        if is_down && !names.contains(&row.workload()) {
            names.push(row.workload());
        }
    }
    names
}

/// Leaves out the Pods that belong to their node, such as a DaemonSet's, and what an owner has accepted.
fn affected_workloads<'a>(
    forecast: &'a Forecast,
    node: &'a str,
) -> impl Iterator<Item = &'a WorkloadForecast> {
    forecast
        .unaccepted_rows()
        .filter(move |row| row.node == node && row.worst_pod.outcome != Outcome::PerNode)
}

fn waiting_workloads<'a>(
    forecast: &'a Forecast,
    node: &'a str,
) -> impl Iterator<Item = &'a WorkloadForecast> {
    affected_workloads(forecast, node).filter(|row| !row.worst_pod.is_already_replaced())
}
