//! A template that one node alone can run.

use outlive_model::vendors;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "pinned-to-node",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    summary: "a template that one node alone can run",
    explanation: "\
A replacement can run nowhere else, so the workload is down for as long as the node is. It is tied by
`nodeName`, by a selector or a required affinity for one hostname, or by a volume or class that keeps
data on one node, such as k3s's default `local-path`. With `nodeName`, each replacement is bound to the
dead node again and gets stuck there too. DaemonSets never count, nor do the Deployments that Rook
makes for each node.",
    help: "Select a label that several nodes carry, and keep data on replicated or networked storage. \
           Releasing the node does not help. Where the tie is meant, as with a device on that node, \
           annotate the workload with outlive.dev/ignore: pinned-to-node.",
    check,
};

fn check(subject: &RuleInput) -> Option<Finding> {
    let workload = subject.workload;
    let is_a_pinned_storage_daemon =
        vendors::storage_daemon(workload).is_some_and(|daemon| daemon.pinned_host.is_some());
    if !workload.should_move() || vendors::belongs_to_its_node(workload) || is_a_pinned_storage_daemon {
        return None;
    }
    let pin = subject.obstacles.pin.as_ref()?;
    let remedy =
        if pin.is_by_storage() { "Use networked storage" } else { "Select a label that several nodes carry" };
    let effect = format!("{pin}, so it is down while that node is");
    Some(Finding { uncertain: !pin.certain, ..Finding::new(&pin.pointer, effect, remedy) })
}
