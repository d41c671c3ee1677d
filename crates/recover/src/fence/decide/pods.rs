//! What the fencer does to a node's Pods: it keeps those that a release would harm, and deletes the evicted ones.

use std::time::Duration;

use outlive_model::text::few;

use super::power_off_limits::BEFORE_UNREACHABLE_TAINT;
use super::step::{FenceStep, NodeChange};
use crate::evictions;
use crate::fence::config::FenceMode;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::workloads::{NodeWorkloads, PodToKeep};
use crate::keep::{self, KeepDuration};

/// At its default timers, Kubernetes taints a silent node as unreachable this long after its last heartbeat.
const KUBERNETES_TAINTS_AFTER: Duration = Duration::from_secs(55);

/// Returns `None` once every Pod that must stay has been edited.
pub fn keep_before_taint(view: &NodeView, workloads: &NodeWorkloads) -> Option<FenceStep> {
    keep_pods(view, workloads.kept.iter())
}

/// A Pod that is Terminating cannot be kept, and would block the release of the whole node. So while the fencer
/// still waits, it edits each Pod with data before Kubernetes can evict it.
pub fn keep_before_kubernetes_evicts(
    view: &NodeView,
    reading: &PowerReading,
    workloads: &NodeWorkloads,
) -> Option<FenceStep> {
    if view.config.mode != FenceMode::Enforce || view.silence(reading) < BEFORE_UNREACHABLE_TAINT {
        return None;
    }
    keep_pods(view, workloads.kept.iter().filter(|kept| kept.stay == KeepDuration::Forever))
}

fn keep_pods<'a>(view: &NodeView, pods: impl Iterator<Item = &'a PodToKeep>) -> Option<FenceStep> {
    // The fencer marks the node this much sooner than Kubernetes would, so these seconds are added to each
    // Pod's toleration.
    let head_start =
        KUBERNETES_TAINTS_AFTER.saturating_sub(view.config.suspect_after).as_secs().cast_signed();
    let unedited = pods.filter(|kept| !kept.is_edited);
    let edits: Vec<_> = unedited.filter_map(|kept| keep::keep(&kept.pod, kept.stay, head_start)).collect();
    if edits.is_empty() { None } else { Some(FenceStep::KeepPods(edits)) }
}

pub fn taint_for(workloads: &NodeWorkloads) -> NodeChange {
    if workloads.kept.is_empty() { NodeChange::Taint } else { NodeChange::TaintAroundKeptPods }
}

/// Deletes the Pods that the taint has evicted, which Kubernetes would do only up to 20 s later.
pub fn after_taint(view: &NodeView, reading: &PowerReading) -> Option<FenceStep> {
    let workloads = view.observed.workloads.as_ref()?.workloads.as_ref().ok()?;
    if workloads.pods.is_empty() || !evictions::may_delete_evicted_pods(&reading.node) {
        return None;
    }
    // Someone may have given a kept Pod toleration seconds again.
    if reading.node.keeps_pods()
        && let Some(step) = keep_before_taint(view, workloads)
    {
        return Some(step);
    }
    if let Some(sweep) = view.observed.pod_work.last_sweep {
        let pause = if sweep.expects_more { view.period() / 5 } else { view.period() * 2 };
        if view.now < sweep.ended + pause {
            return None;
        }
    }
    Some(FenceStep::FinishEvictions)
}

/// Gives the kept Pods their own toleration seconds back, once their node is healthy again.
pub fn restore_kept_pods(view: &NodeView) -> Option<FenceStep> {
    let work = &view.observed.pod_work;
    // Only a heartbeat from after the Pods were read shows that no other replica is about to release the node.
    let is_back = view.node.is_ready() && view.heartbeats.last_watched > Some(work.restorations_seen);
    if !is_back || work.restorations.is_empty() {
        return None;
    }
    Some(FenceStep::RestorePods(work.restorations.clone()))
}

/// Ends a sentence about a release with what it frees, what it loses, and which Pods stay.
pub fn release_effects(workloads: &NodeWorkloads) -> String {
    let mut text = String::new();
    if !workloads.waiting.is_empty() {
        text += &format!(", which frees {}", few(&workloads.waiting));
    }
    if !workloads.losses.is_empty() {
        let losses: Vec<_> =
            workloads.losses.iter().map(|(pod, loss)| format!("{pod} loses {}", loss.what)).collect();
        text += &format!("; {}", few(&losses));
    }
    for (stay, how_long) in [
        (KeepDuration::UntilKubernetesWouldEvict, "until Kubernetes evicts them"),
        (KeepDuration::Forever, "with their data"),
    ] {
        let kept = workloads.kept.iter().filter(|kept| kept.stay == stay);
        let names: Vec<_> =
            kept.map(|kept| format!("{}/{}", kept.pod.namespace(), kept.pod.name())).collect();
        if !names.is_empty() {
            text += &format!("; these Pods stay there {how_long}: {}", few(&names));
        }
    }
    text
}
