//! Workloads that are still down though no Pod of theirs is left on a dead node.
//!
//! A release, a forced deletion or the deletion of the Node removes the old Pod. What is then wrong shows on its
//! replacement alone.

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};
use outlive_model::cluster::{AttachableVolume, NodeAttachment, Pod};
use outlive_model::failover::VolumeLock;
use outlive_model::object::node::{Node, OUT_OF_SERVICE};
use outlive_model::text::count;

use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::storage_daemons;
use crate::scheduler::{Scheduler, attracts_itself};

/// How long a replacement may take to pull its image and start, before something must be in its way.
const TIME_TO_START: SignedDuration = SignedDuration::from_secs(120);

pub struct PendingReplacements {
    pub casualties: Vec<AffectedPod>,
    pub warnings: Vec<String>,
}

impl PendingReplacements {
    /// `explained` holds the workloads whose replacements the outage itself accounts for.
    pub fn of(
        index: &ClusterIndex,
        outage: &Outage,
        explained: &HashSet<usize>,
        now: Timestamp,
    ) -> PendingReplacements {
        let scheduler = Scheduler::new(index, outage, HashSet::new());
        let held = held_by_lost_nodes(index, outage);
        let mut casualties = Vec::new();
        let mut unexplained = 0;
        for (id, pod) in index.cluster.all_pods().enumerate() {
            if pod.belongs_to_its_node() || storage_daemons::redundant_role(index, outage, pod).is_some() {
                continue;
            }
            let is_new = !pod.ready && !pod.is_terminating() && !explained.contains(&index.workload_of[id]);
            let found = match index.node_of[id] {
                None if !pod.node().is_empty() => {
                    Some((pod.node().to_owned(), on_a_deleted_node(index, pod)))
                }
                None if is_new && pod.unschedulable => {
                    let found = without_a_node(index, outage, &scheduler, id);
                    unexplained += usize::from(found.is_none());
                    found
                }
                Some(node) if is_new && index.node(node).is_ready() => {
                    let missing = missing_disks(index, pod, node);
                    held_elsewhere(index, pod, &missing, &held)
                        .or_else(|| not_attached(index, outage, pod, &missing))
                }
                _ => None,
            };
            if let Some((node, fate)) = found {
                casualties.push(AffectedPod { pod: id, node, fate });
            } else if is_new && !pod.unschedulable && outage.death_of(index, id).is_none() {
                for dead in possible_origins(index, outage, pod) {
                    casualties.push(AffectedPod {
                        pod: id,
                        node: dead.name().into(),
                        fate: starting(pod, dead, now),
                    });
                }
            }
        }
        let mut warnings = Vec::new();
        if unexplained > 0 {
            warnings.push(format!(
                "{} cannot be scheduled, for no reason that a dead node explains; see: kubectl get pods -A \
                 --field-selector spec.nodeName=",
                count(unexplained, "Pod")
            ));
        }
        PendingReplacements { casualties, warnings }
    }
}

/// The volumes that are attached to a node which is dead, or whose Node was deleted.
fn held_by_lost_nodes<'a>(index: &ClusterIndex<'a>, outage: &Outage) -> Vec<NodeAttachment<'a>> {
    let cluster = index.cluster;
    let mut lost: BTreeSet<_> = cluster.attachments.iter().map(|each| each.spec.node_name.as_str()).collect();
    for node in &cluster.nodes {
        lost.remove(node.name());
    }
    lost.extend(outage.deaths.keys().map(|&node| index.node(node).name()));
    lost.into_iter().flat_map(|node| cluster.attached_to(node)).collect()
}

fn on_a_deleted_node(index: &ClusterIndex, pod: &Pod) -> PodForecast {
    if pod.workload.is_ownerless_pod() {
        return PodForecast::untimed(Outcome::Lost, Cause::LostWithItsNode, None);
    }
    let mut fate = PodForecast::untimed(
        Outcome::Unknown,
        Cause::NodeDeleted { pod: pod.name().into() },
        Remedy::AskAgain,
    );
    if !index.cluster.attachable_volumes_of(pod).is_empty() {
        fate.because(Cause::DetachAfterRemoval);
    }
    fate
}

/// The node that an unscheduled Pod is down for, and its fate. `None` where no node's return would help it.
fn without_a_node(
    index: &ClusterIndex,
    outage: &Outage,
    scheduler: &Scheduler,
    id: usize,
) -> Option<(String, PodForecast)> {
    let pod = index.pod(id);
    let obstacles = index.cluster.obstacles(pod);
    // A claim that is not bound keeps it waiting with any number of nodes.
    if obstacles.mounts.iter().any(|mount| !mount.is_resolved) {
        return None;
    }
    let pin = obstacles.certain_pin().cloned();
    let mut dead_nodes = outage.deaths.keys().map(|&node| index.node(node));
    let Some(dead) = dead_nodes.find(|node| scheduler.allows(pod, node)) else {
        if index.cluster.nodes.iter().any(|node| scheduler.allows(pod, node)) {
            return None;
        }
        let pin = pin?;
        let node = pin.node.clone().unwrap_or_default();
        return Some((
            node,
            PodForecast::untimed(Outcome::Stranded, Cause::PinnedToMissingNode { pin }, Remedy::JoinAgain),
        ));
    };
    let node = dead.name().to_owned();
    let remedy =
        if dead.is_released() { Remedy::BringBackAndUndo { node } } else { Remedy::BringBack { node } };
    let fate = if let Some(pin) = pin {
        PodForecast::untimed(Outcome::Stranded, Cause::Pinned { pin }, remedy)
    } else if let Err(why) = scheduler.find(id) {
        PodForecast::untimed(Outcome::Stranded, Cause::NoRoom { why }, remedy)
    } else if attracts_itself(index.cluster.facts(), pod) {
        PodForecast::untimed(
            Outcome::Unknown,
            Cause::SchedulerAsleep { pod: pod.name().into() },
            describe(pod),
        )
    } else {
        return None;
    };
    Some((dead.name().to_owned(), fate))
}

/// The dead nodes whose Pod this one may replace. Nothing records which, so it is reported under each.
fn possible_origins<'a>(index: &'a ClusterIndex, outage: &Outage, pod: &Pod) -> Vec<&'a Node> {
    if pod.workload.meta.controller().is_none() {
        return Vec::new();
    }
    let dead_nodes = outage.deaths.keys().map(|&node| index.node(node));
    dead_nodes.filter(|node| pod.was_made_since_the_death_of(node) && pod.selects(node)).collect()
}

fn starting(pod: &Pod, dead: &Node, now: Timestamp) -> PodForecast {
    // It may have waited for the release.
    let released = dead.taint(OUT_OF_SERVICE, "NoExecute").and_then(|taint| taint.time_added);
    let is_late = released.max(pod.created()).is_some_and(|free| now.duration_since(free) > TIME_TO_START);
    if is_late || pod.has_failed_to_start {
        return PodForecast::untimed(
            Outcome::Unknown,
            Cause::FailsToStart { pod: pod.name().into() },
            describe(pod),
        );
    }
    PodForecast::untimed(Outcome::Recovers, Cause::Starting { pod: pod.name().into() }, None)
}

/// The single-node volumes of a Pod that are not known to be attached to its node.
fn missing_disks(index: &ClusterIndex, pod: &Pod, node: usize) -> Vec<AttachableVolume> {
    if !index
        .cluster
        .obstacles(pod)
        .mounts
        .iter()
        .any(|mount| matches!(mount.lock, VolumeLock::Node | VolumeLock::Pod))
    {
        return Vec::new();
    }
    let here = &index.node(node).status.volumes_attached;
    let is_here = |name: &String| here.iter().any(|each| each.name == *name);
    let mut missing = index.cluster.attachable_volumes_of(pod);
    missing.retain(|disk| !disk.attached_name.as_ref().is_some_and(is_here));
    missing
}

/// A deleted Node takes the only record of an in-tree volume along.
fn not_attached(
    index: &ClusterIndex,
    outage: &Outage,
    pod: &Pod,
    missing: &[AttachableVolume],
) -> Option<(String, PodForecast)> {
    let disk = missing.iter().find(|disk| disk.attached_name.is_some())?;
    let cause = Cause::NotAttachedYet { pod: pod.name().into(), volume: disk.volume.clone() };
    let node = possible_origins(index, outage, pod).first().map_or(pod.node(), |dead| dead.name());
    Some((node.to_owned(), PodForecast::untimed(Outcome::Unknown, cause, describe(pod))))
}

/// The lost node that holds one of the missing volumes, and the Pod's fate.
fn held_elsewhere(
    index: &ClusterIndex,
    pod: &Pod,
    missing: &[AttachableVolume],
    held: &[NodeAttachment],
) -> Option<(String, PodForecast)> {
    let holder = held.iter().find(|each| missing.iter().any(|disk| disk.volume == each.volume))?;
    let remedy = match index.cluster.node(holder.node) {
        Some(_) => Remedy::Release { node: holder.node.into() },
        None => Remedy::WaitForDetach,
    };
    let cause = Cause::WaitsOnMultiAttach {
        pod: pod.name().into(),
        attachment: holder.to_string(),
        node: holder.node.into(),
    };
    let mut fate = PodForecast::untimed(Outcome::Stuck, cause, remedy);
    fate.because(Cause::DetachUnderWay);
    Some((holder.node.to_owned(), fate))
}

fn describe(pod: &Pod) -> Remedy {
    Remedy::DescribePod { namespace: pod.namespace().into(), pod: pod.name().into() }
}
