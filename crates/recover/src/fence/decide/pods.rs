//! What the fencer does to a node's Pods: it keeps those that a release would harm, and removes the others.

use std::time::Duration;

use outlive_model::text::few;

use super::power_off_limits;
use super::step::{FenceStep, NodeChange};
use super::wait_reason::WaitReason;
use crate::evictions;
use crate::fence::config::FenceMode;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::workloads::{NodeWorkloads, PodToKeep};
use crate::keep::{self, KeepDuration};

/// At its default timers, Kubernetes taints a silent node as unreachable this long after its last heartbeat.
const KUBERNETES_TAINTS_AFTER: Duration = Duration::from_secs(55);

pub fn check_something_would_move(holdings: &NodeWorkloads) -> Result<(), WaitReason> {
    if holdings.would_move { Ok(()) } else { Err(WaitReason::NothingWouldMove) }
}

/// This comes before a switch-off too, so that a machine stays on where an edit is refused.
pub fn before_the_taint(view: &NodeView, holdings: &NodeWorkloads) -> Option<FenceStep> {
    keep_pods(view, holdings.kept.iter())
}

/// A Pod that is Terminating cannot be kept, and would hold the whole node back. So a Pod with data is kept before
/// Kubernetes can evict it, while the fencer still waits for its time.
pub fn before_kubernetes_evicts(
    view: &NodeView,
    look: &PowerReading,
    holdings: &NodeWorkloads,
) -> Option<FenceStep> {
    if view.config.mode != FenceMode::Enforce || view.silence(look) < power_off_limits::BEFORE_THE_TAINT {
        return None;
    }
    keep_pods(view, holdings.kept.iter().filter(|kept| kept.stay == KeepDuration::ForGood))
}

fn keep_pods<'a>(view: &NodeView, pods: impl Iterator<Item = &'a PodToKeep>) -> Option<FenceStep> {
    let head_start =
        KUBERNETES_TAINTS_AFTER.saturating_sub(view.config.suspect_after).as_secs().cast_signed();
    let unedited = pods.filter(|kept| !kept.is_edited);
    let edits: Vec<_> = unedited.filter_map(|kept| keep::keep(&kept.pod, kept.stay, head_start)).collect();
    (!edits.is_empty()).then_some(FenceStep::KeepPods(edits))
}

pub fn taint(holdings: &NodeWorkloads) -> NodeChange {
    if holdings.kept.is_empty() { NodeChange::Taint } else { NodeChange::TaintAroundKeptPods }
}

pub fn after_the_taint(view: &NodeView, look: &PowerReading) -> Option<FenceStep> {
    let holdings = view.observed.workloads.as_ref()?.workloads.as_ref().ok()?;
    if holdings.pods.is_empty() || !evictions::may_be_finished(&look.node) {
        return None;
    }
    // Someone may have given a kept Pod seconds again.
    if look.node.keeps_pods()
        && let Some(step) = before_the_taint(view, holdings)
    {
        return Some(step);
    }
    let is_due = view.observed.pod_work.last_sweep.is_none_or(|sweep| {
        let pause = if sweep.expects_more { view.period() / 5 } else { view.period() * 2 };
        view.now >= sweep.ended + pause
    });
    is_due.then_some(FenceStep::FinishEvictions)
}

/// Only a heartbeat that came after the survey shows that no other replica is about to release the node.
pub fn while_heard(view: &NodeView) -> Option<FenceStep> {
    let work = &view.observed.pod_work;
    let is_back = view.node.is_ready() && view.heartbeats.last_watched > Some(work.restorations_seen);
    (is_back && !work.restorations.is_empty()).then(|| FenceStep::RestorePods(work.restorations.clone()))
}

/// The end of a sentence about a release.
pub fn kept_in_words(holdings: &NodeWorkloads) -> String {
    let mut text = String::new();
    for (stay, how_long) in [
        (KeepDuration::UntilKubernetesWouldEvict, "until Kubernetes evicts them"),
        (KeepDuration::ForGood, "with their data"),
    ] {
        let kept = holdings.kept.iter().filter(|kept| kept.stay == stay);
        let names: Vec<_> =
            kept.map(|kept| format!("{}/{}", kept.pod.namespace(), kept.pod.name())).collect();
        if !names.is_empty() {
            text += &format!("; these Pods stay there {how_long}: {}", few(&names));
        }
    }
    text
}
