//! The rule `rollout-would-hang` finds a Recreate rollout that would wait for a Pod on a dead node.

use outlive_model::ObjectKind;
use outlive_model::text::clip;
use outlive_model::workload::RolloutStrategy;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "rollout-would-hang",
    default: Level::Deny,
    scope: RuleScope::AtAdmission,
    is_about_downtime: false,
    summary: "a rollout of a Recreate Deployment while one of its Pods is on a dead node",
    explanation: "\
Recreate stops every old Pod, and starts the new Pods only when all the old ones have ended. A Pod
on a dead node never ends. So the rollout stops the healthy replacement and starts nothing, with or
without a volume. The rule ignores a Pod with a grace period of 0, because Kubernetes removes that
Pod at once.

Only the webhook can see this. It checks when the template changes, and when a paused rollout is
resumed. It admits scaling, changes to the metadata, and the rollback of a rollout that already
hangs.

The webhook looks up the Pods only while some node is not Ready. If it cannot tell, it admits the
change.",
    help: "Make sure that the machine is off and release the node, or wait until the node comes back. Then \
           apply the change again. `outlive why` shows what else waits for that node.",
    check,
};

/// The message still fits its limit with two names of this length.
const NAME_LENGTH: usize = 48;

fn check(RuleInput { workload, dead_pod, .. }: &RuleInput) -> Option<Finding> {
    let dead = (*dead_pod)?;
    if workload.kind != ObjectKind::Deployment
        || workload.strategy != RolloutStrategy::Recreate
        || workload.replicas <= 0
    {
        return None;
    }
    Some(Finding::new(
        "/spec/template",
        format!("Pod {} is on a dead node, so Recreate would start none", clip(&dead.name, NAME_LENGTH)),
        format!("Once it is off: outlive release {} --powered-off", clip(&dead.node, NAME_LENGTH)),
    ))
}
