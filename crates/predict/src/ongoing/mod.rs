//! An outage that is under way: what is stuck on what, and what is still to come.

mod pending_replacements;
mod refused_by_webhook;

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use outlive_model::failover::{FORCED_DETACH_SECONDS, NodeLossTaint, ReplicaCount};
use outlive_model::object::node::{Node, OUT_OF_SERVICE};
use outlive_model::text::count;

use crate::forecast::Forecast;
use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::ongoing::pending_replacements::PendingReplacements;
use crate::outage::simulation::play;
use crate::outage::waiting::OVERDUE;
use crate::outage::{Clock, Outage, Timers};
use crate::what_if::unfold;

/// Covers every node that is not Ready.
pub fn why(index: &ClusterIndex, timers: Timers, now: Timestamp, namespace: &str) -> Forecast {
    let cluster = index.cluster;
    let down: Vec<_> = (0..cluster.nodes.len()).filter(|&node| !index.node(node).is_ready()).collect();
    let outage = outage_so_far(index, &down, timers, now);
    let pods = DeadPods::sort(index, &outage);

    let explained = pods.open.iter().map(|&pod| index.workload_of[pod]).collect();
    let aftermath = PendingReplacements::of(index, &outage, &explained, now);
    let settled = unfold(index, &outage, |delays| {
        let mut casualties = play(index, &outage, &pods.open, pods.stand_ins.clone(), delays);
        for stuck in casualties.iter_mut().filter(|each| each.fate.outcome == Outcome::Stuck) {
            for held in cluster.mounted_by(index.pod(stuck.pod), &cluster.attached_to(&stuck.node)) {
                stuck.fate.because(Cause::StillAttached { attachment: held.to_string() });
            }
        }
        for pod in pods.replaced.iter().copied() {
            let cause = Cause::AlreadyReplaced { pod: index.pod(pod).name().into() };
            casualties.push(AffectedPod {
                pod,
                node: index.pod(pod).node().into(),
                fate: PodForecast::untimed(Outcome::Recovers, cause, None),
            });
        }
        casualties.extend(aftermath.casualties.iter().cloned());
        for casualty in &mut casualties {
            follow_the_release(index, casualty, now);
        }
        casualties
    });

    let mut forecast = Forecast::new(index, outage, settled, namespace);
    refused_by_webhook::add(index, &mut forecast, namespace);
    forecast.sort();
    // What may have harmed data comes first.
    forecast.warnings.splice(..0, cluster.nodes.iter().filter_map(Node::leftover_release_warning));
    forecast.warnings.extend(control_plane_warning(index));
    forecast.warnings.extend(aftermath.warnings);
    forecast.warnings.extend(down.iter().flat_map(|&node| notes(index, node)));
    forecast.warn_of_what_is_unknown(index, down.len());
    forecast
}

/// What to tell where the control plane has lost a node, and cannot lose another.
pub fn control_plane_warning(index: &ClusterIndex) -> Option<String> {
    let plane = &index.control_plane;
    let lives = |node| index.node(node).is_ready();
    let has_lost_one = (0..index.cluster.nodes.len()).any(|node| plane.includes(node) && !lives(node));
    let left = count(plane.servers.iter().filter(|&&node| lives(node)).count(), "node");
    (has_lost_one && plane.is_on_its_last_legs(lives))
        .then(|| format!("the control plane is down to {left}, and stops if it loses one more: reboot none"))
}

/// In seconds since 1970.
fn silent_since(node: &Node, timers: Timers, now: Timestamp) -> i64 {
    node.stopped_at(timers.grace_period).unwrap_or(now).as_second()
}

/// The taints that have come already replace the estimates.
fn outage_so_far(index: &ClusterIndex, down: &[usize], timers: Timers, now: Timestamp) -> Outage {
    let mut outage = Outage::new(index, down, timers);
    let began = down.iter().map(|&node| silent_since(index.node(node), timers, now)).min();
    let began = began.unwrap_or(now.as_second());
    outage.clock = Some(Clock { began, now: now.as_second() });
    for (&id, death) in &mut outage.deaths {
        let node = index.node(id);
        death.since = silent_since(node, timers, now) - began;
        let since_silent = |moment: Timestamp| moment.as_second() - silent_since(node, timers, now);
        // The estimate counts a whole grace period before the mark, which an early mark has skipped.
        let skipped = timers.grace_period - node.down_since().map_or(0, since_silent);
        death.tainted_at = death.tainted_at.map(|at| at - skipped);
        if node.reports_not_ready() {
            death.taint = NodeLossTaint::NotReady;
        }
        if let Some(taint) = node.taint(death.taint.key(), "NoExecute") {
            death.tainted_at = Some(taint.time_added.map_or(timers.detection() - skipped, since_silent));
            death.margin = 0;
        } else if let Some(last) = last_taint(index, down, index.zone_of[id]) {
            // It waits its turn behind the zone's last taint.
            let turn = since_silent(last) + timers.taint_interval + death.margin;
            death.tainted_at = death.tainted_at.map(|at| at.max(turn));
        }
    }
    outage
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

/// The fencer comes before Kubernetes' timers, so a timeline made of those says nothing any more.
fn follow_the_release(
    index: &ClusterIndex,
    AffectedPod { pod, node, fate }: &mut AffectedPod,
    now: Timestamp,
) {
    let Some(node) = index.cluster.node(node) else { return };
    // A kept Pod goes by Kubernetes' own timers, or by a person's release.
    if index.cluster.is_kept(index.pod(*pod)) {
        return;
    }
    let is_stuck = fate.outcome == Outcome::Stuck;
    if node.is_released_by_the_fencer() && (is_stuck || fate.seconds.is_some()) {
        let released_at = node.taint(OUT_OF_SERVICE, "NoExecute").and_then(|taint| taint.time_added);
        *fate = if released_at.is_some_and(|at| now.duration_since(at).as_secs() <= OVERDUE) {
            PodForecast::untimed(Outcome::Recovers, Cause::ReleasedByTheFencer, None)
        } else {
            let namespace = index.pod(*pod).namespace().into();
            PodForecast::untimed(Outcome::Unknown, Cause::Overdue, Remedy::ListPods { namespace })
        };
    } else if node.is_released() && is_stuck {
        fate.remedy = Some(Remedy::AlreadyReleased);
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
    fn sort(index: &ClusterIndex, outage: &Outage) -> DeadPods {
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
            if *missing == 0 {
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

fn may_have_a_replacement(index: &ClusterIndex, id: usize) -> bool {
    let pod = index.pod(id);
    let Some(controller) = index.cluster.controller(pod) else { return false };
    pod.is_terminating()
        && controller.is_replicated()
        && controller.node_name.is_empty()
        && !index.cluster.holds_up_its_cron_job(pod)
}

/// How many of its evicted Pods a workload has not made up for.
fn missing_replicas(index: &ClusterIndex, outage: &Outage, pod: usize) -> usize {
    let desired = index.cluster.wanted_replicas(index.pod(pod));
    let is_still_to_be_evicted =
        |&&other: &&usize| outage.death_of(index, other).is_some() && !index.pod(other).is_terminating();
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
                "volume {} is still attached to {}, though its Pod is gone; it is detached by force \
                 {FORCED_DETACH_SECONDS} s after that, or at once by a release",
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
