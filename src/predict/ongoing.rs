//! An outage that is under way: what is stuck on what, and what is still to come.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::aftermath::Aftermath;
use super::cause::Cause;
use super::fate::{Casualty, Ending, Fate, Outcome};
use super::forecast::{Forecast, Row};
use super::index::Index;
use super::outage::{Outage, Timers};
use super::remedy::Remedy;
use super::simulation::play;
use crate::model::failover::{FORCED_DETACH, Taint};
use crate::model::object::node::{Node, OUT_OF_SERVICE};

/// How late a recovery may be before something that is not modelled must be in its way.
const OVERDUE: i64 = 60;

/// Covers every node that is not Ready.
pub fn why(index: &Index, timers: Timers, now: Timestamp, namespace: &str) -> Forecast {
    let cluster = index.cluster;
    let down: Vec<_> = (0..cluster.nodes.len()).filter(|&node| !index.node(node).is_ready()).collect();
    let outage = outage_so_far(index, &down, timers, now);
    let pods = DeadPods::sort(index, &outage);

    let mut casualties = play(index, &outage, &pods.open, pods.stand_ins);
    for stuck in casualties.iter_mut().filter(|each| each.fate.outcome == Outcome::Stuck) {
        for held in cluster.mounted_by(index.pod(stuck.pod), &cluster.attached_to(&stuck.node)) {
            stuck.fate.because(Cause::StillAttached { attachment: held.to_string() });
        }
    }
    for id in pods.replaced {
        let pod = index.pod(id);
        let fate = Fate::untimed(Outcome::Recovers, Cause::AlreadyReplaced { pod: pod.name().into() }, None);
        casualties.push(Casualty { pod: id, node: pod.node().into(), fate });
    }
    let explained = pods.open.iter().map(|&pod| index.workload_of[pod]).collect();
    let aftermath = Aftermath::of(index, &outage, &explained, now);
    casualties.extend(aftermath.casualties);

    let mut forecast = Forecast::new(index, outage, casualties, namespace);
    for row in &mut forecast.workloads {
        if let Some(node) = cluster.node(&row.node) {
            follow_the_fencer(row, node, now);
            bring_up_to_date(row, node, now.as_second() - silent_since(node, timers, now));
        }
    }
    forecast.sort();
    forecast.warnings.extend(aftermath.warnings);
    forecast.warnings.extend(down.iter().flat_map(|&node| notes(index, node)));
    forecast.warnings.extend(cluster.nodes.iter().filter_map(Node::leftover_release));
    forecast
}

/// In seconds since 1970.
fn silent_since(node: &Node, timers: Timers, now: Timestamp) -> i64 {
    let marked = node.readiness().and_then(|ready| ready.last_transition_time).unwrap_or(now);
    marked.as_second() - timers.grace_period
}

/// The taints that have come already replace the estimates.
fn outage_so_far(index: &Index, down: &[usize], timers: Timers, now: Timestamp) -> Outage {
    let mut outage = Outage::new(index, down, timers);
    for (&id, death) in &mut outage.deaths {
        let node = index.node(id);
        let since_silent = |moment: Timestamp| moment.as_second() - silent_since(node, timers, now);
        if node.reports_not_ready() {
            death.taint = Taint::NotReady;
        }
        if let Some(taint) = node.taint(death.taint.key(), "NoExecute") {
            death.tainted_at = Some(taint.time_added.map_or(timers.detection(), since_silent));
            death.margin = 0;
        } else if let Some(last) = last_taint(index, down, index.zone_of[id]) {
            // It waits its turn behind the zone's last taint.
            let turn = since_silent(last) + timers.taint_interval + death.margin;
            death.tainted_at = death.tainted_at.map(|at| at.max(turn));
        }
    }
    outage
}

fn last_taint(index: &Index, down: &[usize], zone: usize) -> Option<Timestamp> {
    let mut last = None;
    for &node in down.iter().filter(|&&node| index.zone_of[node] == zone) {
        for taint in Taint::BOTH {
            last =
                last.max(index.node(node).taint(taint.key(), "NoExecute").and_then(|taint| taint.time_added));
        }
    }
    last
}

/// The fencer comes before Kubernetes' timers, so a timeline made of those says nothing any more.
fn follow_the_fencer(row: &mut Row, node: &Node, now: Timestamp) {
    let waits = row.fate.outcome == Outcome::Stuck || row.fate.seconds.is_some();
    if !waits || !node.is_released_by_the_fencer() {
        return;
    }
    let released_at = node.taint(OUT_OF_SERVICE, "NoExecute").and_then(|taint| taint.time_added);
    row.fate = if released_at.is_some_and(|at| now.duration_since(at).as_secs() <= OVERDUE) {
        Fate::untimed(Outcome::Recovers, Cause::ReleasedByTheFencer, None)
    } else {
        Fate::untimed(Outcome::Unknown, Cause::Overdue, Remedy::ListPods { namespace: row.namespace.clone() })
    };
}

fn bring_up_to_date(row: &mut Row, node: &Node, silent_for: i64) {
    if row.fate.outcome == Outcome::Stuck && node.is_released() {
        row.fate.remedy = Some(Remedy::AlreadyReleased);
    }
    if row.fate.outcome != Outcome::Recovers {
        return;
    }
    let left = row.fate.seconds.map_or(0, |seconds| seconds.saturating_sub(silent_for));
    if left < -(OVERDUE + row.fate.margin_seconds) {
        let remedy = Remedy::ListPods { namespace: row.namespace.clone() };
        row.fate.end(Ending::new(Outcome::Unknown, Cause::Overdue, remedy));
    } else {
        row.remaining_seconds = Some(left.max(0));
    }
}

/// The Pods of the dead nodes, by whether they have been replaced.
#[derive(Default)]
struct DeadPods {
    open: Vec<usize>,
    replaced: Vec<usize>,
    /// Replacements that exist but are not ready. They are played again from the start.
    stand_ins: HashSet<usize>,
}

impl DeadPods {
    fn sort(index: &Index, outage: &Outage) -> DeadPods {
        let mut sorted = DeadPods::default();
        let mut missing_by_workload = HashMap::new();
        for &id in outage.deaths.keys().flat_map(|&node| &index.pods_on[node]) {
            if !may_have_a_replacement(index, id) {
                sorted.open.push(id);
                continue;
            }
            let missing = missing_by_workload
                .entry(index.workload_of[id])
                .or_insert_with(|| missing_replicas(index, outage, id));
            if *missing <= 0 {
                sorted.replaced.push(id);
                continue;
            }
            *missing -= 1;
            sorted.open.push(id);
            for &other in index.siblings(id) {
                let is_starting = !index.pod(other).ready && !index.pod(other).is_terminating();
                if is_starting && outage.death_of(index, other).is_none() {
                    sorted.stand_ins.insert(other);
                }
            }
        }
        sorted
    }
}

fn may_have_a_replacement(index: &Index, id: usize) -> bool {
    let pod = index.pod(id);
    let Some(controller) = index.cluster.controller(pod) else { return false };
    pod.is_terminating() && controller.is_replicated() && controller.node_name.is_empty()
}

/// How many of its evicted Pods a workload has not made up for.
fn missing_replicas(index: &Index, outage: &Outage, pod: usize) -> i64 {
    let wanted = index.cluster.wanted_replicas(index.pod(pod)).unwrap_or(0);
    let is_still_to_be_evicted =
        |&&other: &&usize| outage.death_of(index, other).is_some() && !index.pod(other).is_terminating();
    let counted = outage.serving(index, pod).count()
        + index.siblings(pod).iter().filter(is_still_to_be_evicted).count();
    wanted - counted as i64
}

fn notes(index: &Index, id: usize) -> Vec<String> {
    let node = index.node(id);
    let attached = index.cluster.attached_to(node.name());
    let pods = index.pods_on[id].iter().map(|&pod| index.pod(pod));
    let held: Vec<_> = pods.flat_map(|pod| index.cluster.mounted_by(pod, &attached)).collect();
    let mut notes = Vec::new();
    if !node.is_released() {
        for each in attached.iter().filter(|each| !held.contains(each)) {
            notes.push(format!(
                "volume {} is still attached to {}, though its Pod is gone; it is detached by force \
                 {FORCED_DETACH} s after that, or at once by a release",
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
