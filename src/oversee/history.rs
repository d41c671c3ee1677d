//! The last outages as they are stored: for each workload, the forecast beside what happened.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::assessment::Assessment;
use crate::model::ObjectKind;
use crate::model::object::node::Node;
use crate::predict::{Forecast, Index, Name, Outcome, Row, Timers};

const VERSION: u32 = 1;
const OUTAGES: usize = 20;
/// With the longest names, so many still fit a ConfigMap.
const WORKLOADS: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct History {
    version: u32,
    /// The latest comes first.
    pub outages: Vec<Outage>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    pub node: String,
    /// The node's last heartbeat, as near as Kubernetes tells.
    pub began: Timestamp,
    /// When it was seen that nothing waits any more. The node may still be down.
    pub ended: Option<Timestamp>,
    pub needed_a_person: bool,
    /// The worst come first.
    pub workloads: Vec<Workload>,
    /// How many more there were.
    pub left_out: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// An outcome, and for `recovers` its time.
    pub forecast: String,
    pub forecast_seconds: Option<i64>,
    /// How many Pods were Ready before.
    pub ready: usize,
    pub end: Option<End>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum End {
    /// Seconds after the outage began.
    BackAfter(i64),
    /// It has no Pod any more: it was lost, has run to its end, or was removed.
    Gone,
}

/// What has just become true of an outage.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Turn {
    Began,
    NeedsAPerson,
    Ended,
}

impl Default for History {
    fn default() -> Self {
        History { version: VERSION, outages: Vec::new() }
    }
}

/// The site as it is now, with what was forecast while the nodes still ran.
pub struct Sight<'a> {
    pub index: &'a Index<'a>,
    pub timers: Timers,
    pub now: &'a Assessment,
    pub earlier: Option<&'a Forecast>,
}

impl History {
    pub fn parse(json: &str) -> Result<History, String> {
        let version =
            serde_json::from_str::<serde_json::Value>(json).map(|stored| stored["version"].as_u64());
        match (version, serde_json::from_str(json)) {
            (Ok(Some(later)), _) if later > VERSION.into() => {
                Err(format!("the record of outages has version {later}; use the outlive that wrote it"))
            }
            (_, parsed) => parsed.map_err(|error| format!("the record of outages cannot be read: {error}")),
        }
    }

    /// Brings it up to date, and returns each turn with its node.
    pub fn update(&mut self, sight: &Sight) -> Vec<(Turn, String)> {
        let mut turns = Vec::new();
        for node in sight.index.cluster.nodes.iter().filter(|node| is_in_an_outage(node, &sight.now.outage)) {
            let is_known = self.outages.iter().any(|outage| outage.is_the_present_one_of(node));
            if !is_known && self.make_room(sight.index) {
                self.outages.insert(0, Outage::begin(node, sight));
                turns.push((Turn::Began, node.name().to_owned()));
            }
        }
        if self.outages.iter().all(|outage| outage.ended.is_some()) {
            return turns;
        }
        let ready = ready_pods(sight.index);
        for outage in self.outages.iter_mut().filter(|outage| outage.ended.is_none()) {
            turns.extend(outage.follow(sight, &ready).into_iter().map(|turn| (turn, outage.node.clone())));
        }
        turns
    }

    /// The outage of a node that is still down stays, or it would be found and told again.
    fn make_room(&mut self, index: &Index) -> bool {
        let is_past = |outage: &Outage| {
            let is_down = |node: &Node| !node.is_ready() && outage.is_the_present_one_of(node);
            outage.ended.is_some() && !index.cluster.node(&outage.node).is_some_and(is_down)
        };
        if self.outages.len() >= OUTAGES
            && let Some(oldest) = self.outages.iter().rposition(is_past)
        {
            self.outages.remove(oldest);
        }
        self.outages.len() < OUTAGES
    }
}

/// A node that is joining, or was drained for a reboot, is not.
fn is_in_an_outage(node: &Node, outage: &Forecast) -> bool {
    !node.is_ready()
        && (open_rows(outage, node.name()).next().is_some()
            || (node.is_marked_silent() && !node.spec.unschedulable))
}

fn moving_rows<'a>(forecast: &'a Forecast, node: &'a str) -> impl Iterator<Item = &'a Row> {
    forecast.rows().filter(move |row| row.node == node && row.fate.outcome != Outcome::PerNode)
}

fn open_rows<'a>(forecast: &'a Forecast, node: &'a str) -> impl Iterator<Item = &'a Row> {
    moving_rows(forecast, node).filter(|row| !row.fate.is_over())
}

/// For each workload, since when each of its Pods on a live node is Ready.
fn ready_pods(index: &Index) -> HashMap<Name, Vec<Option<Timestamp>>> {
    let mut ready: HashMap<_, Vec<_>> = HashMap::new();
    for (id, pod) in index.cluster.all_pods().enumerate() {
        if pod.ready
            && !pod.is_terminating()
            && index.node_of[id].is_some_and(|node| index.node(node).is_ready())
        {
            ready.entry(index.name_of(id)).or_default().push(pod.ready_since);
        }
    }
    ready
}

impl Outage {
    fn begin(node: &Node, sight: &Sight) -> Outage {
        let name = node.name();
        let was_forecast = |earlier: &&Forecast| earlier.nodes.iter().any(|cost| cost.name == name);
        let mut rows: Vec<_> =
            moving_rows(sight.earlier.filter(was_forecast).unwrap_or(&sight.now.outage), name).collect();
        rows.sort_by_key(|row| row.fate.rank());
        let mut workloads: Vec<Workload> = Vec::new();
        for row in rows {
            if workloads.iter().all(|known| known.name() != row.workload()) {
                workloads.push(Workload::of(row));
            }
        }
        let left_out = workloads.len().saturating_sub(WORKLOADS);
        workloads.truncate(WORKLOADS);
        let silence = if node.is_marked_silent() && !node.is_released_by_the_fencer() {
            sight.timers.grace_period
        } else {
            0
        };
        Outage {
            node: name.into(),
            began: node.down_since().unwrap_or(sight.now.at) - SignedDuration::from_secs(silence),
            ended: None,
            needed_a_person: false,
            workloads,
            left_out,
        }
    }

    /// For a node that is not Ready.
    fn is_the_present_one_of(&self, node: &Node) -> bool {
        self.node == node.name()
            && self.ended.is_none_or(|ended| node.down_since().is_none_or(|down| down <= ended))
    }

    fn follow(&mut self, sight: &Sight, ready: &HashMap<Name, Vec<Option<Timestamp>>>) -> Vec<Turn> {
        let open: Vec<_> = open_rows(&sight.now.outage, &self.node).collect();
        for workload in self.workloads.iter_mut().filter(|workload| workload.end.is_none()) {
            let name = workload.name();
            if open.iter().all(|row| row.workload() != name) {
                workload.end =
                    workload.find_its_end(sight, self.began, ready.get(&name).map_or(&[], Vec::as_slice));
            }
        }
        let mut turns = Vec::new();
        if !self.needed_a_person
            && open.iter().any(|row| row.fate.outcome.needs_a_person())
            && !sight.is_being_fenced(&self.node, self.began)
        {
            self.needed_a_person = true;
            turns.push(Turn::NeedsAPerson);
        }
        if open.is_empty() && self.workloads.iter().all(|workload| workload.end.is_some()) {
            self.ended = Some(sight.now.at);
            turns.push(Turn::Ended);
        }
        turns
    }
}

impl Sight<'_> {
    /// Where a fencer covers the node, nobody is woken until it has had its time.
    fn is_being_fenced(&self, node: &str, began: Timestamp) -> bool {
        const PATIENCE: SignedDuration = SignedDuration::from_secs(120);
        self.index.releases.may_release(node) && self.now.at.duration_since(began) < PATIENCE
    }
}

impl Workload {
    fn of(row: &Row) -> Workload {
        let before = if row.fate.is_over() { row.left } else { row.left + row.pods.len() };
        Workload {
            kind: row.kind.clone(),
            namespace: row.namespace.clone(),
            name: row.name.clone(),
            forecast: row.fate.outcome.name().into(),
            forecast_seconds: row.fate.seconds,
            ready: before,
            end: None,
        }
    }

    pub fn name(&self) -> Name {
        Name { kind: self.kind.clone(), namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// For one of which the outage has no row. That alone says little: its new Pod may be about to be made.
    fn find_its_end(&self, sight: &Sight, began: Timestamp, ready: &[Option<Timestamp>]) -> Option<End> {
        let is_kept_running = |kind: &ObjectKind| kind.replaces_at_once() || *kind == ObjectKind::StatefulSet;
        let kind =
            ObjectKind::WORKLOADS.into_iter().filter(is_kept_running).find(|kind| kind.name() == self.kind);
        let controller =
            kind.and_then(|kind| sight.index.cluster.find_controller(&self.namespace, kind, &self.name));
        let wanted =
            controller.map_or(0, |controller| self.ready.min(controller.replicas.unsigned_abs() as usize));
        if ready.len() < wanted {
            return None;
        }
        if ready.is_empty() {
            return Some(End::Gone);
        }
        // One that only stalled shows no change of its own.
        let since =
            ready.iter().flatten().max().copied().filter(|&since| since > began).unwrap_or(sight.now.at);
        Some(End::BackAfter(since.duration_since(began).as_secs()))
    }
}
