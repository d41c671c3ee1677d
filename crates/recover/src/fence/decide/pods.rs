//! What the fencer does to a node's Pods: it keeps those that a release would harm, and removes the others.

use std::time::Duration;

use outlive_model::text::few;

use super::power_off_limits;
use super::step::{Change, Step};
use super::wait_reason::Hold;
use crate::evictions;
use crate::fence::config::Mode;
use crate::fence::observe::node::Look;
use crate::fence::observe::node_view::View;
use crate::fence::observe::workloads::{Holdings, KeptPod};
use crate::keep::{self, Stay};

/// At its default timers, Kubernetes taints a silent node as unreachable this long after its last heartbeat.
const KUBERNETES_TAINTS_AFTER: Duration = Duration::from_secs(55);

pub fn check_something_would_move(holdings: &Holdings) -> Result<(), Hold> {
    if holdings.would_move { Ok(()) } else { Err(Hold::NothingWouldMove) }
}

/// This comes before a switch-off too, so that a machine stays on where an edit is refused.
pub fn before_the_taint(view: &View, holdings: &Holdings) -> Option<Step> {
    keep_pods(view, holdings.kept.iter())
}

/// A Pod that is Terminating cannot be kept, and would hold the whole node back. So a Pod with data is kept before
/// Kubernetes can evict it, while the fencer still waits for its time.
pub fn before_kubernetes_evicts(view: &View, look: &Look, holdings: &Holdings) -> Option<Step> {
    if view.config.mode != Mode::Enforce || view.silence(look) < power_off_limits::BEFORE_THE_TAINT {
        return None;
    }
    keep_pods(view, holdings.kept.iter().filter(|kept| kept.stay == Stay::ForGood))
}

fn keep_pods<'a>(view: &View, pods: impl Iterator<Item = &'a KeptPod>) -> Option<Step> {
    let head_start =
        KUBERNETES_TAINTS_AFTER.saturating_sub(view.config.suspect_after).as_secs().cast_signed();
    let unedited = pods.filter(|kept| !kept.is_edited);
    let edits: Vec<_> = unedited.filter_map(|kept| keep::keep(&kept.pod, kept.stay, head_start)).collect();
    (!edits.is_empty()).then_some(Step::KeepPods(edits))
}

pub fn taint(holdings: &Holdings) -> Change {
    if holdings.kept.is_empty() { Change::Taint } else { Change::TaintAroundKeptPods }
}

pub fn after_the_taint(view: &View, look: &Look) -> Option<Step> {
    let holdings = view.dossier.survey.as_ref()?.holdings.as_ref().ok()?;
    if holdings.pods.is_empty() || !evictions::may_be_finished(&look.node) {
        return None;
    }
    // Someone may have given a kept Pod seconds again.
    if look.node.keeps_pods()
        && let Some(step) = before_the_taint(view, holdings)
    {
        return Some(step);
    }
    let is_due = view.dossier.pod_work.last_sweep.is_none_or(|sweep| {
        let pause = if sweep.expects_more { view.period() / 5 } else { view.period() * 2 };
        view.now >= sweep.ended + pause
    });
    is_due.then_some(Step::FinishEvictions)
}

/// Only a heartbeat that came after the survey shows that no other replica is about to release the node.
pub fn while_heard(view: &View) -> Option<Step> {
    let work = &view.dossier.pod_work;
    let is_back = view.node.is_ready() && view.pulse.heard > Some(work.restorations_seen);
    (is_back && !work.restorations.is_empty()).then(|| Step::RestorePods(work.restorations.clone()))
}

/// The end of a sentence about a release.
pub fn kept_in_words(holdings: &Holdings) -> String {
    let mut text = String::new();
    for (stay, how_long) in [
        (Stay::UntilKubernetesWouldEvict, "until Kubernetes evicts them"),
        (Stay::ForGood, "with their data"),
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
