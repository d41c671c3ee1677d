//! The rule `pinned-to-node` finds a template that only one node can run.

use outlive_model::vendors;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "pinned-to-node",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a template that only one node can run",
    explanation: "\
No other node can run a replacement, so the workload is down for as long as its node is down.

Each of these pins a workload:

- `nodeName`. Each replacement is bound to the dead node again, and gets stuck there too.
- A selector or a required affinity for one hostname.
- A volume or a StorageClass that keeps its data on one node, such as k3s's default `local-path`.

The rule never fires on a DaemonSet, or on the Deployments that Rook creates for each node.",
    help: "Select a label that several nodes have, and keep the data on replicated or networked storage. \
           Releasing the node does not help. If you pinned the workload on purpose, for example to a \
           device, annotate it with outlive.dev/on-node-loss: accept.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    let workload = input.workload;
    let is_a_pinned_storage_daemon =
        vendors::storage_daemon(workload).is_some_and(|daemon| daemon.pinned_host.is_some());
    if !workload.should_move() || vendors::belongs_to_its_node(workload) || is_a_pinned_storage_daemon {
        return None;
    }
    let pin = input.obstacles.pin.as_ref()?;
    let way_to_unpin =
        if pin.is_by_storage() { "Use networked storage" } else { "Select a label that several nodes have" };
    let remedy = input.remedy_for_staying().unwrap_or(way_to_unpin);
    let effect = format!("{pin}, so it is down while that node is");
    Some(Finding { uncertain: !pin.certain, ..Finding::new(&pin.pointer, effect, remedy) })
}
