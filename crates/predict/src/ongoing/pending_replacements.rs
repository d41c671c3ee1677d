//! Finds workloads that are still down, although they have no Pod left on a dead node.
//!
//! A release, a forced deletion or the deletion of the Node removes the old Pod. After that, only the replacement shows
//! what is wrong.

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
use crate::outage::replacement::standby;
use crate::outage::{Outage, storage_daemons};
use crate::scheduler::{Scheduler, has_affinity_to_itself};

/// If a replacement takes longer than this to pull its image and start, something must be in its way.
const TIME_TO_START: SignedDuration = SignedDuration::from_secs(120);

pub struct PendingReplacements {
    pub affected_pods: Vec<AffectedPod>,
    pub warnings: Vec<String>,
}

impl PendingReplacements {
    /// This skips the workloads in `explained`, whose replacements the simulation already covers.
    pub fn of(
        index: &ClusterIndex,
        outage: &Outage,
        explained: &HashSet<usize>,
        now: Timestamp,
    ) -> PendingReplacements {
        let scheduler = Scheduler::new(index, outage, HashSet::new());
        let held = held_by_lost_nodes(index, outage);
        let mut affected_pods = Vec::new();
        let mut unexplained = 0;
        for (id, pod) in index.cluster.all_pods().enumerate() {
            if pod.belongs_to_its_node()
                || storage_daemons::redundant_role(index, outage, pod).is_some()
                || standby::is_dispensable(index, outage, id)
            {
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
            if let Some((node, forecast)) = found {
                affected_pods.push(AffectedPod { pod: id, node, forecast });
            } else if is_new && !pod.unschedulable && outage.failure_of(index, id).is_none() {
                for dead in possible_origins(index, outage, pod) {
                    affected_pods.push(AffectedPod {
                        pod: id,
                        node: dead.name().into(),
                        forecast: starting(pod, dead, now),
                    });
                }
            }
        }
        let mut warnings = Vec::new();
        if unexplained > 0 {
            warnings.push(format!(
                "{} cannot be scheduled, and no dead node explains why. See: kubectl get pods -A \
                 --field-selector spec.nodeName=",
                count(unexplained, "Pod")
            ));
        }
        PendingReplacements { affected_pods, warnings }
    }
}

/// Returns the volumes that are attached to a dead node, or to a node whose Node object was deleted.
fn held_by_lost_nodes<'a>(index: &ClusterIndex<'a>, outage: &Outage) -> Vec<NodeAttachment<'a>> {
    let cluster = index.cluster;
    let mut lost: BTreeSet<_> = cluster.attachments.iter().map(|each| each.spec.node_name.as_str()).collect();
    for node in &cluster.nodes {
        lost.remove(node.name());
    }
    lost.extend(outage.failures.keys().map(|&node| index.node(node).name()));
    lost.into_iter().flat_map(|node| cluster.attached_to(node)).collect()
}

fn on_a_deleted_node(index: &ClusterIndex, pod: &Pod) -> PodForecast {
    if pod.workload.is_ownerless_pod() {
        return PodForecast::untimed(Outcome::Lost, Cause::LostWithItsNode, None);
    }
    let mut forecast = PodForecast::untimed(
        Outcome::Unknown,
        Cause::NodeDeleted { pod: pod.name().into() },
        Remedy::AskAgain,
    );
    if !index.cluster.attachable_volumes_of(pod).is_empty() {
        forecast.because(Cause::DetachAfterRemoval);
    }
    forecast
}

/// Returns the dead node that keeps a Pod unscheduled, and the Pod's forecast. `None` means that no node's return
/// helps.
fn without_a_node(
    index: &ClusterIndex,
    outage: &Outage,
    scheduler: &Scheduler,
    id: usize,
) -> Option<(String, PodForecast)> {
    let pod = index.pod(id);
    let obstacles = index.cluster.obstacles(pod);
    // A claim that is not bound keeps the Pod waiting, however many nodes are up.
    if obstacles.mounts.iter().any(|mount| !mount.is_resolved) {
        return None;
    }
    let pin = obstacles.certain_pin().cloned();
    let mut dead_nodes = outage.failures.keys().map(|&node| index.node(node));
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
    let forecast = if let Some(pin) = pin {
        PodForecast::untimed(Outcome::Stranded, Cause::Pinned { pin }, remedy)
    } else if let Err(why) = scheduler.find(id) {
        PodForecast::untimed(Outcome::Stranded, Cause::Unschedulable { why }, remedy)
    } else if has_affinity_to_itself(index.cluster.facts(), pod) {
        PodForecast::untimed(
            Outcome::Unknown,
            Cause::SchedulerAsleep { pod: pod.name().into() },
            describe(pod),
        )
    } else {
        return None;
    };
    Some((dead.name().to_owned(), forecast))
}

/// Returns the dead nodes whose Pod this Pod may replace. Nothing records which, so the Pod is reported under each.
fn possible_origins<'a>(index: &'a ClusterIndex, outage: &Outage, pod: &Pod) -> Vec<&'a Node> {
    if pod.workload.meta.controller().is_none() {
        return Vec::new();
    }
    let dead_nodes = outage.failures.keys().map(|&node| index.node(node));
    dead_nodes.filter(|node| pod.was_made_since_the_death_of(node) && pod.selects(node)).collect()
}

fn starting(pod: &Pod, dead: &Node, now: Timestamp) -> PodForecast {
    // The Pod may have waited for the release, so its time counts from then.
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

/// Returns the Pod's single-node volumes that are not known to be attached to its node.
fn missing_disks(index: &ClusterIndex, pod: &Pod, node: usize) -> Vec<AttachableVolume> {
    let obstacles = index.cluster.obstacles(pod);
    if !obstacles.mounts.iter().any(|mount| matches!(mount.lock, VolumeLock::Node | VolumeLock::Pod)) {
        return Vec::new();
    }
    let here = &index.node(node).status.volumes_attached;
    let is_here = |name: &String| here.iter().any(|each| each.name == *name);
    let mut missing = index.cluster.attachable_volumes_of(pod);
    missing.retain(|disk| !disk.attached_name.as_ref().is_some_and(is_here));
    missing
}

/// Only a Node's status records where an in-tree volume is attached, so deleting the Node loses that record.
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

/// Returns the lost node that holds one of the missing volumes, and the Pod's forecast.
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
    let mut forecast = PodForecast::untimed(Outcome::Stuck, cause, remedy);
    forecast.because(Cause::DetachUnderWay);
    Some((holder.node.to_owned(), forecast))
}

fn describe(pod: &Pod) -> Remedy {
    Remedy::DescribePod { namespace: pod.namespace().into(), pod: pod.name().into() }
}
