//! An outage that is under way: what is stuck on what, and what is still to come.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::aftermath::{Aftermath, Casualty};
use super::outage::{Death, FORCED_DETACH, Outage};
use super::scenario::{play, serving};
use super::{Fate, Forecast, Index, Outcome, Timers};
use crate::model::failover::Taint;
use crate::model::object::node::Node;

/// How late a recovery may be before something that is not modelled must be in its way.
const OVERDUE: i64 = 60;

/// Covers every node that is not Ready.
pub fn why(index: &Index, timers: Timers, now: Timestamp, namespace: &str) -> Forecast {
    let cluster = index.cluster;
    let down: Vec<_> = (0..cluster.nodes.len()).filter(|&node| !index.node(node).is_ready()).collect();
    let mut outage = Outage::new(index, &down, timers);
    let silent_since = |node: &Node| {
        node.readiness().and_then(|ready| ready.last_transition_time).unwrap_or(now).as_second()
            - timers.grace_period
    };
    for (&id, death) in &mut outage.deaths {
        let node = index.node(id);
        death.taint = if node.reports_not_ready() { Taint::NotReady } else { Taint::Unreachable };
        if let Some(taint) = node.taint(death.taint.key(), "NoExecute") {
            let tainted_at =
                taint.time_added.map_or(timers.detection(), |added| added.as_second() - silent_since(node));
            *death = Death { tainted_at: Some(tainted_at), margin: 0, ..*death };
        } else if let Some(last) = last_taint(index, &down, index.zone_of[id]) {
            // It waits its turn behind the zone's last taint.
            let turn = last.as_second() + timers.taint_interval - silent_since(node) + death.margin;
            death.tainted_at = death.tainted_at.map(|at| at.max(turn));
        }
    }

    let Sorted { open, replaced, stand_ins } = Sorted::new(index, &outage);
    let explained = open.iter().map(|&pod| index.workload_of[pod]).collect();
    let aftermath = Aftermath::of(index, &outage, &explained);
    let mut fates = play(index, &outage, open.into_iter(), stand_ins);
    fates.extend(replaced.into_iter().map(|pod| (pod, already_replaced(index.pod(pod).name()))));
    for (id, fate) in fates.iter_mut().filter(|(_, fate)| fate.outcome == Outcome::Stuck) {
        let pod = index.pod(*id);
        for held in cluster.mounted_by(pod, &cluster.attached_to(pod.node())) {
            fate.because(format!("{held} is still on the dead node"));
        }
    }

    let mut casualties = Casualty::on_their_nodes(index, fates);
    casualties.extend(aftermath.casualties);
    let mut forecast = Forecast::new(index, outage, casualties, namespace);
    forecast.warnings.extend(aftermath.warnings);
    let nodes: HashMap<_, _> = down.iter().map(|&node| (index.node(node).name(), index.node(node))).collect();
    for row in &mut forecast.workloads {
        let Some(&node) = nodes.get(row.node.as_str()) else { continue };
        let left = row
            .fate
            .seconds
            .map_or(0, |seconds| seconds.saturating_sub(now.as_second() - silent_since(node)));
        if row.fate.outcome == Outcome::Recovers && left < -(OVERDUE + row.fate.margin_seconds) {
            let remedy = format!("look at the new Pod: kubectl get pods -n {} -o wide", row.namespace);
            row.fate = row.fate.clone().ending(
                Outcome::Unknown,
                "a replacement should be ready by now, and is not",
                remedy,
            );
        } else if row.fate.outcome == Outcome::Recovers {
            row.remaining_seconds = Some(left.max(0));
        } else if row.fate.outcome == Outcome::Stuck && node.is_released() {
            row.fate.remedy =
                Some("none: the node is released, and Kubernetes clears this within about 30 s".into());
        }
    }
    super::sort(&mut forecast.workloads);
    forecast.warnings.extend(down.iter().flat_map(|&node| notes(index, node)));
    forecast.warnings.extend(cluster.nodes.iter().filter_map(Node::leftover_release));
    forecast
}

fn last_taint(index: &Index, down: &[usize], zone: usize) -> Option<Timestamp> {
    let nodes = down.iter().filter(|&&node| index.zone_of[node] == zone).map(|&node| index.node(node));
    nodes
        .flat_map(|node| Taint::BOTH.map(|taint| node.taint(taint.key(), "NoExecute")?.time_added))
        .flatten()
        .max()
}

/// The Pods of the dead nodes, by whether their story is over.
#[derive(Default)]
struct Sorted {
    open: Vec<usize>,
    replaced: Vec<usize>,
    /// Replacements that exist but are not ready. They are played again from the start.
    stand_ins: HashSet<usize>,
}

impl Sorted {
    fn new(index: &Index, outage: &Outage) -> Sorted {
        let (mut sorted, mut missing) = (Sorted::default(), HashMap::new());
        let is_dead = |pod: usize| index.node_of[pod].is_some_and(|node| outage.deaths.contains_key(&node));
        for id in outage.deaths.keys().flat_map(|&node| &index.pods_on[node]).copied() {
            let (pod, members) = (index.pod(id), &index.members[index.workload_of[id]]);
            let controller = index.cluster.controller(pod).filter(|controller| {
                pod.is_terminating() && controller.is_replicated() && controller.node_name.is_empty()
            });
            let Some(controller) = controller else {
                sorted.open.push(id);
                continue;
            };
            let missing = missing.entry(index.workload_of[id]).or_insert_with(|| {
                let wanted = index
                    .cluster
                    .parent(pod)
                    .filter(|parent| parent.kind.replaces_at_once())
                    .unwrap_or(controller)
                    .replicas;
                let not_yet_evicted =
                    members.iter().filter(|&&other| is_dead(other) && !index.pod(other).is_terminating());
                wanted - (serving(index, outage, id).count() + not_yet_evicted.count()) as i64
            });
            *missing -= 1;
            if *missing < 0 {
                sorted.replaced.push(id);
            } else {
                sorted.open.push(id);
                let starting = |other: &usize| {
                    !is_dead(*other) && !index.pod(*other).ready && !index.pod(*other).is_terminating()
                };
                sorted.stand_ins.extend(members.iter().copied().filter(starting));
            }
        }
        sorted
    }
}

fn already_replaced(pod: &str) -> Fate {
    let cause = format!(
        "it has all its replicas elsewhere. Pod {pod} stays Terminating until the node returns or is released"
    );
    Fate::untimed(Outcome::Recovers, cause, None)
}

fn notes(index: &Index, id: usize) -> Vec<String> {
    let (cluster, node) = (index.cluster, index.node(id));
    let attached = cluster.attached_to(node.name());
    let held: Vec<_> =
        index.pods_on[id].iter().flat_map(|&pod| cluster.mounted_by(index.pod(pod), &attached)).collect();
    let mut notes = Vec::new();
    for each in attached.iter().filter(|each| !held.contains(each) && !node.is_released()) {
        notes.push(format!(
            "volume {} is still attached to {}, though its Pod is gone; it is detached by force \
             {FORCED_DETACH} s after that, or at once by a release",
            each.volume, each.node
        ));
    }
    if node.reports_not_ready() {
        notes.push(format!("node {} reported NotReady itself, so the machine may still run", node.name()));
    }
    notes
}
