//! The last outages as they are stored: for each workload, the forecast beside what happened.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use outlive_model::ObjectKind;
use outlive_model::failover::ReplicaCount;
use outlive_model::object::node::Node;
use outlive_predict::{ClusterIndex, Forecast, Outcome, Timers, WorkloadForecast, WorkloadName};
use serde::{Deserialize, Serialize};

use super::assessment::Assessment;

pub(super) const VERSION: u32 = 1;
/// An older outage is kept too while it lasts, or while its node is down.
const OUTAGES: usize = 20;
const WORKLOADS: usize = 100;
/// The workloads of all outages share this much of the ConfigMap's 1 MiB.
const WORKLOAD_BYTES: usize = 600_000;
/// A person is called for an outage that lasts this long, whatever the forecast says.
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_mins(15);
/// One replica's copy of the cluster can be this much older than another's, and still count as current.
const LONGEST_LAG: SignedDuration = SignedDuration::from_secs(45);
/// The fencer gets this many seconds beyond its own time to release a node, before a person is called.
const TIME_TO_RELEASE: i64 = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutageHistory {
    version: u32,
    /// The latest comes first.
    pub outages: Vec<RecordedOutage>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedOutage {
    pub node: String,
    /// The node's last heartbeat, as near as Kubernetes tells.
    pub began: Timestamp,
    /// When it was seen that nothing waits any more. The node may still be down.
    pub ended: Option<Timestamp>,
    /// When the node was seen to be Ready again, or deleted. Workloads may still be down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub down_until: Option<Timestamp>,
    pub needed_a_person: bool,
    /// The worst come first.
    pub workloads: Vec<RecordedWorkload>,
    /// How many more there were.
    pub left_out: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedWorkload {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// An outcome, and for `recovers` its time.
    pub forecast: String,
    pub forecast_seconds: Option<i64>,
    /// How many Pods were Ready before.
    pub ready: usize,
    pub end: Option<WorkloadEnd>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WorkloadEnd {
    /// Seconds after the outage began.
    BackAfter(i64),
    /// It has no Pod any more: it was lost, has run to its end, or was removed.
    Gone,
}

/// What has just become true of an outage.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OutageEvent {
    Began,
    NeedsAPerson,
    /// It has lasted too long, though the forecast asks for no person.
    Overdue,
    Ended,
}

impl Default for OutageHistory {
    fn default() -> Self {
        OutageHistory { version: VERSION, outages: Vec::new() }
    }
}

/// The site as it is now, with what was forecast while the nodes still ran.
pub struct ClusterView<'a> {
    pub index: &'a ClusterIndex<'a>,
    pub timers: Timers,
    pub assessment: &'a Assessment,
    pub earlier_forecast: Option<&'a Forecast>,
}

impl OutageHistory {
    /// Brings it up to date, and returns each turn with its outage as it then was.
    pub fn update(&mut self, sight: &ClusterView) -> Vec<(OutageEvent, RecordedOutage)> {
        let mut turns = Vec::new();
        for node in
            sight.index.cluster.nodes.iter().filter(|node| is_in_an_outage(node, &sight.assessment.outage))
        {
            if !self.outages.iter().any(|outage| outage.is_the_present_one_of(node, sight.timers)) {
                turns.push((OutageEvent::Began, self.begin(node, sight)));
            }
        }
        self.hand_over_to_later_outages();
        let mut ready = None;
        for outage in self.outages.iter_mut().filter(|outage| !outage.is_past()) {
            let node = sight.index.cluster.node(&outage.node);
            if node.is_some_and(|node| outage.is_newer_than(node, sight)) {
                continue;
            }
            if node.is_none_or(Node::is_ready) {
                outage.down_until.get_or_insert(sight.assessment.at);
            }
            if outage.ended.is_none() {
                let ready = ready.get_or_insert_with(|| ready_pods(sight.index));
                turns.extend(outage.follow(sight, ready).map(|turn| (turn, outage.clone())));
            }
        }
        self.sort_and_trim();
        turns
    }

    /// Adds what is stored to what this replica knows. Where both know a thing, the stored one counts, so that
    /// replicas come to agree.
    pub fn merge(&mut self, stored: &OutageHistory) {
        let own = std::mem::replace(&mut self.outages, stored.outages.clone());
        for outage in own {
            let is_the_same =
                |other: &&mut RecordedOutage| other.node == outage.node && other.began == outage.began;
            match self.outages.iter_mut().find(is_the_same) {
                Some(stored) => stored.fill_in_from(&outage),
                None => self.outages.push(outage),
            }
        }
        self.sort_and_trim();
    }

    pub fn is_following_an_outage(&self) -> bool {
        !self.outages.iter().all(RecordedOutage::is_past)
    }

    pub fn is_down(&self, node: &str) -> bool {
        self.outages.iter().any(|outage| outage.node == node && outage.down_until.is_none())
    }

    fn begin(&mut self, node: &Node, sight: &ClusterView) -> RecordedOutage {
        let used: usize =
            self.outages.iter().flat_map(|outage| &outage.workloads).map(RecordedWorkload::bytes).sum();
        let mut outage = RecordedOutage::begin(node, sight, WORKLOAD_BYTES.saturating_sub(used));
        // The start is an estimate, and a node's outages are told apart and put in order by it.
        if let Some(previous) = self.outages.iter().find(|previous| previous.node == outage.node) {
            outage.began = outage.began.max(previous.began + SignedDuration::from_secs(1));
        }
        self.outages.insert(0, outage.clone());
        outage
    }

    /// Only a node's latest outage stays open. It takes over the workloads that are not back from an earlier
    /// one, so the earlier one ends without a message.
    fn hand_over_to_later_outages(&mut self) {
        for place in 1..self.outages.len() {
            let (later, rest) = self.outages.split_at_mut(place);
            let earlier = &mut rest[0];
            let Some(latest) = later.iter_mut().find(|latest| latest.node == earlier.node) else { continue };
            earlier.down_until.get_or_insert(latest.began);
            if earlier.ended.is_some() {
                continue;
            }
            earlier.ended = Some(latest.began);
            for workload in earlier.workloads.iter().filter(|workload| workload.end.is_none()) {
                let is_known = latest.workloads.iter().any(|known| known.name() == workload.name());
                if !is_known && latest.workloads.len() < WORKLOADS {
                    latest.workloads.push(workload.clone());
                }
            }
        }
    }

    /// The outage of a node that is still down stays, or it would be found and told again.
    fn sort_and_trim(&mut self) {
        self.outages.sort_by_key(|outage| Reverse(outage.began));
        let older = self.outages.split_off(OUTAGES.min(self.outages.len()));
        self.outages.extend(older.into_iter().filter(|outage| !outage.is_past()));
    }
}

/// A node that is joining, or was drained for a reboot, is not.
fn is_in_an_outage(node: &Node, outage: &Forecast) -> bool {
    !node.is_ready()
        && (open_rows(outage, node.name()).next().is_some()
            || (node.is_marked_unreachable() && !node.spec.unschedulable))
}

fn moving_rows<'a>(forecast: &'a Forecast, node: &'a str) -> impl Iterator<Item = &'a WorkloadForecast> {
    forecast.rows().filter(move |row| row.node == node && row.worst_pod.outcome != Outcome::PerNode)
}

fn open_rows<'a>(forecast: &'a Forecast, node: &'a str) -> impl Iterator<Item = &'a WorkloadForecast> {
    moving_rows(forecast, node).filter(|row| !row.worst_pod.is_already_replaced())
}

/// For each workload, since when each of its Pods on a live node is Ready.
fn ready_pods(index: &ClusterIndex) -> HashMap<WorkloadName, Vec<Option<Timestamp>>> {
    let mut ready: HashMap<_, Vec<_>> = HashMap::new();
    for (id, pod) in index.cluster.all_pods().enumerate() {
        if index.serves_on_a_ready_node(id) {
            ready.entry(index.name_of(id)).or_default().push(pod.ready_since);
        }
    }
    ready
}

impl RecordedOutage {
    /// `bytes` is how much its workloads may take of the record.
    fn begin(node: &Node, sight: &ClusterView, mut bytes: usize) -> RecordedOutage {
        let name = node.name();
        let was_forecast = |earlier: &&Forecast| earlier.nodes.iter().any(|cost| cost.name == name);
        let mut rows: Vec<_> = moving_rows(
            sight.earlier_forecast.filter(was_forecast).unwrap_or(&sight.assessment.outage),
            name,
        )
        .collect();
        rows.sort_by_key(|row| row.worst_pod.rank());
        let mut workloads: Vec<RecordedWorkload> = Vec::new();
        for row in rows {
            if workloads.iter().all(|known| known.name() != row.workload()) {
                workloads.push(RecordedWorkload::of(row));
            }
        }
        let mut kept = 0;
        while kept < workloads.len().min(WORKLOADS) && workloads[kept].bytes() <= bytes {
            bytes -= workloads[kept].bytes();
            kept += 1;
        }
        let left_out = workloads.len() - kept;
        workloads.truncate(kept);
        RecordedOutage {
            node: name.into(),
            began: node.stopped_at(sight.timers.grace_period).unwrap_or(sight.assessment.at),
            ended: None,
            down_until: None,
            needed_a_person: false,
            workloads,
            left_out,
        }
    }

    fn is_past(&self) -> bool {
        self.ended.is_some() && self.down_until.is_some()
    }

    /// For a node that is not Ready.
    fn is_the_present_one_of(&self, node: &Node, timers: Timers) -> bool {
        if self.node != node.name() {
            return false;
        }
        let Some(down_since) = node.down_since() else { return self.down_until.is_none() };
        // Kubernetes marks a node one grace period after a heartbeat. A mark that comes much later than this
        // outage's shows that the node sent heartbeats in between, even if no replica saw it Ready.
        let latest_mark = self.began + SignedDuration::from_secs(2 * timers.grace_period);
        if node.is_marked_unreachable() && down_since > latest_mark {
            return false;
        }
        self.down_until.or(self.ended).is_none_or(|until| down_since <= until)
    }

    /// Whether another replica has recorded it, and this one still sees the node as it was before. The time
    /// limit is for a node that comes back with a clock that is behind.
    fn is_newer_than(&self, node: &Node, sight: &ClusterView) -> bool {
        let ready_since = node.readiness().and_then(|ready| ready.last_transition_time);
        let all_know_by = self.began + SignedDuration::from_secs(sight.timers.grace_period) + LONGEST_LAG;
        node.is_ready()
            && ready_since.is_some_and(|since| since <= self.began)
            && sight.assessment.at < all_know_by
    }

    fn fill_in_from(&mut self, other: &RecordedOutage) {
        self.ended = self.ended.or(other.ended);
        self.down_until = self.down_until.or(other.down_until);
        self.needed_a_person |= other.needed_a_person;
        for workload in self.workloads.iter_mut().filter(|workload| workload.end.is_none()) {
            let name = workload.name();
            workload.end = other.workloads.iter().find(|each| each.name() == name).and_then(|each| each.end);
        }
    }

    fn follow(
        &mut self,
        sight: &ClusterView,
        ready: &HashMap<WorkloadName, Vec<Option<Timestamp>>>,
    ) -> Option<OutageEvent> {
        let open: Vec<_> = open_rows(&sight.assessment.outage, &self.node).collect();
        for workload in self.workloads.iter_mut().filter(|workload| workload.end.is_none()) {
            let name = workload.name();
            if open.iter().all(|row| row.workload() != name) {
                workload.end =
                    workload.find_its_end(sight, self.began, ready.get(&name).map_or(&[], Vec::as_slice));
            }
        }
        if open.is_empty() && self.workloads.iter().all(|workload| workload.end.is_some()) {
            self.ended = Some(sight.assessment.at);
            return Some(OutageEvent::Ended);
        }
        if self.needed_a_person {
            return None;
        }
        let is_stuck = open.iter().any(|row| row.worst_pod.outcome.needs_a_person());
        let turn = if is_stuck && !sight.is_being_fenced(self) {
            OutageEvent::NeedsAPerson
        } else if sight.assessment.at.duration_since(self.began) >= OVERDUE_AFTER {
            OutageEvent::Overdue
        } else {
            return None;
        };
        self.needed_a_person = true;
        Some(turn)
    }
}

impl ClusterView<'_> {
    /// Where a fencer covers the node, nobody is woken until it has had its time.
    fn is_being_fenced(&self, outage: &RecordedOutage) -> bool {
        let age = self.assessment.at.duration_since(outage.began).as_secs();
        self.index.releases.earliest(&outage.node).is_some_and(|seconds| age < seconds + TIME_TO_RELEASE)
    }
}

impl RecordedWorkload {
    fn of(row: &WorkloadForecast) -> RecordedWorkload {
        let before = if row.worst_pod.is_already_replaced() {
            row.ready_replicas
        } else {
            row.ready_replicas + row.pods.len()
        };
        RecordedWorkload {
            kind: row.kind.clone(),
            namespace: row.namespace.clone(),
            name: row.name.clone(),
            forecast: row.worst_pod.outcome.name().into(),
            forecast_seconds: row.worst_pod.seconds,
            ready: before,
            end: None,
        }
    }

    /// About how long its JSON is.
    fn bytes(&self) -> usize {
        const KEYS_AND_NUMBERS: usize = 130;
        KEYS_AND_NUMBERS + self.kind.len() + self.namespace.len() + self.name.len()
    }

    pub fn name(&self) -> WorkloadName {
        WorkloadName { kind: self.kind.clone(), namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// For one of which the outage has no row. That alone says little: its new Pod may be about to be made.
    fn find_its_end(
        &self,
        sight: &ClusterView,
        began: Timestamp,
        ready: &[Option<Timestamp>],
    ) -> Option<WorkloadEnd> {
        let is_kept_running = |kind: &ObjectKind| kind.replaces_at_once() || *kind == ObjectKind::StatefulSet;
        let kind =
            ObjectKind::WORKLOADS.into_iter().filter(is_kept_running).find(|kind| kind.name() == self.kind);
        let controller =
            kind.and_then(|kind| sight.index.cluster.find_controller(&self.namespace, kind, &self.name));
        let desired = controller.map(|controller| controller.replicas);
        if !(ReplicaCount { desired, ready_before: Some(self.ready), serving: ready.len() }).is_back() {
            return None;
        }
        if ready.is_empty() {
            return Some(WorkloadEnd::Gone);
        }
        // One that only stalled shows no change of its own.
        let since = ready
            .iter()
            .flatten()
            .max()
            .copied()
            .filter(|&since| since > began)
            .unwrap_or(sight.assessment.at);
        Some(WorkloadEnd::BackAfter(since.duration_since(began).as_secs()))
    }
}
