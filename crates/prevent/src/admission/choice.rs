//! Finds the choice `outlive.dev/on-node-loss` on the workload of a new Pod, which the Pod itself does not show.

use outlive_model::ObjectKind;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::Workload;

use crate::engine::RuleEngine;

/// This is what the lookup found out about the topmost of a Pod's controllers.
#[derive(Default)]
pub enum LookedUpWorkload {
    /// The webhook did not ask.
    #[default]
    None,
    Found(Box<Workload>),
    /// The lookup failed or found nothing, so the workload may overrule a `move` on its Namespace.
    Unknown,
}

/// Returns the controller to look up. The webhook asks only if the answer can change the Pod's tolerations.
///
/// The cache has the Deployments and StatefulSets with a choice, but a new one's Pod can arrive before the watch brings
/// it. Missing a `move` that way only leaves the Pod untuned. Missing an `accept` would let the Namespace's `move` win.
pub fn controller_to_look_up<'a>(
    engine: RuleEngine,
    pod: &'a Workload,
    is_cached: bool,
    has_unknown_claims: bool,
) -> Option<(ObjectKind, &'a str)> {
    let (kind, name) = pod.source_workload()?;
    if is_cached || OnNodeLoss::of(&pod.meta).is_some() {
        return None;
    }
    let is_watched = matches!(kind, ObjectKind::Deployment | ObjectKind::StatefulSet);
    if is_watched && engine.facts.on_node_loss(pod) != Some(OnNodeLoss::Move) {
        return None;
    }
    let if_it_moves = engine.tuning_under(pod, None, Some(OnNodeLoss::Move));
    let may_matter = has_unknown_claims || if_it_moves != engine.tuning_under(pod, None, None);
    if may_matter { Some((kind, name)) } else { None }
}
