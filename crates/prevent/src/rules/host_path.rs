//! The rule `host-path` finds a workload that can move, but keeps its data on its node.

use outlive_model::facts::HostResource;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "host-path",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a movable workload that writes to a hostPath",
    explanation: "\
The replacement Pod starts on another node, and gets that node's folder. The folder is empty, or it
holds older data.

This rule fires on a hostPath that a container mounts for writing, directly or through a claim. It
does not fire on a pinned workload. It ignores sockets, devices, `/var/log` and the node's own
system folders. It also ignores these folders, which hold no data:

- `plugins`, a driver's folder in it, `plugins_registry`, `device-plugins` and `pods`, under any
  folder called `kubelet`;
- Longhorn's `engine-binaries` and `unix-domain-socket`;
- Rook's `exporter`, `log` and `crash` under `/var/lib/rook`.

outlive does not tune a Pod that writes data to a hostPath, so that it stays with its data while the
node reboots.",
    help: "Keep the data on replicated or networked storage. If the data is a cache, use an emptyDir. If \
           every node has the same files, mount them with readOnly: true. If the Pod can do without \
           the data, and a second copy can harm none of its volumes, annotate it with \
           outlive.dev/on-node-loss: move. If the data must stay there, pin the \
           workload to that node, and annotate it with outlive.dev/on-node-loss: accept.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    if !input.moves() {
        return None;
    }
    let tie = input.obstacles.host_dependency(HostResource::Data)?;
    let remedy = if input.obstacles.risks_a_second_writer(input.workload) {
        "Use networked storage, or for a cache, an emptyDir"
    } else {
        "Use networked storage, or for a cache, outlive.dev/on-node-loss: move"
    };
    Some(Finding::new(&tie.pointer, format!("the data in {} stays behind on a dead node", tie.label), remedy))
}
