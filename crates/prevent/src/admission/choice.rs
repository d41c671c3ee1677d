//! Finds the choice `outlive.dev/on-node-loss` on the workload of a new Pod, which the Pod itself does not show.

use outlive_model::ObjectKind;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::Workload;

use crate::engine::RuleEngine;

/// This is what the lookup found out about the topmost of a Pod's controllers.
#[derive(Default)]
pub enum LookedUpWorkload {
    /// The webhook did not ask, or there is no such workload.
    #[default]
    None,
    Found(Box<Workload>),
    /// The lookup failed, so the workload may overrule a `move` on its Namespace.
    Unknown,
}

/// Returns the controller to look up. The cache has every Deployment and StatefulSet with a choice. For a Pod of any
/// other kind, the webhook asks only if the answer can change the Pod's tolerations.
pub fn controller_to_look_up<'a>(
    engine: RuleEngine,
    pod: &'a Workload,
    has_unknown_claims: bool,
) -> Option<(ObjectKind, &'a str)> {
    let (kind, name) = pod.source_workload()?;
    if matches!(kind, ObjectKind::Deployment | ObjectKind::StatefulSet) || OnNodeLoss::of(&pod.meta).is_some()
    {
        return None;
    }
    let if_it_moves = engine.tuning_under(pod, None, Some(OnNodeLoss::Move));
    let may_matter = has_unknown_claims || if_it_moves != engine.tuning_under(pod, None, None);
    if may_matter { Some((kind, name)) } else { None }
}
