//! A movable workload that leaves its data on the node.

use outlive_model::facts::HostResource;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "host-path",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    summary: "a movable workload that writes to a hostPath",
    explanation: "\
The replacement starts on another node, and finds that node's folder: empty, or with older data. This
rule fires on a hostPath that a container mounts for writing, directly or through a claim. Sockets,
devices, `/var/log` and the node's own system folders do not count. Nor does a pinned workload.

These folders hold no data either:

- `plugins`, a driver's folder in it, `plugins_registry`, `device-plugins` and `pods`, under a folder called
  `kubelet`, wherever the distribution puts that;
- Longhorn's `engine-binaries` and `unix-domain-socket`;
- Rook's `exporter`, `log` and `crash` under `/var/lib/rook`.

Such Pods are never tuned, so that they sit out a reboot where their data is.",
    help: "Keep the data on replicated or networked storage. If it is a cache use an emptyDir, and if every \
           node has the same files, mount them with readOnly: true.",
    check,
};

fn check(subject: &RuleInput) -> Option<Finding> {
    if !subject.moves() {
        return None;
    }
    let tie = subject.obstacles.host_dependency(HostResource::Data)?;
    Some(Finding::new(
        &tie.pointer,
        format!("the data in {} stays behind on a dead node", tie.label),
        "Use networked storage",
    ))
}
