//! A movable workload that needs a device of its node.

use outlive_model::facts::HostResource;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "host-device",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    summary: "a movable workload that needs a device of its node",
    explanation: "\
The replacement starts on another node, without the USB stick, the serial port or the accelerator, or
with a different one. This rule fires on a hostPath that is a device, on a device plugin's resource and on
a resource claim. What nearly every node has, such as `/dev/net/tun`, `/dev/fuse` and `/dev/dri`, does not
count. Nor does a pinned workload. A device cannot be seen where a privileged container opens it without a volume,
or through a volume of all `/dev`. Mount the device itself, or pin the workload.

Such Pods are never tuned, so that they sit out a reboot where their device is.",
    help: "Pin it to the node that has the device with a nodeSelector, or reach it over the network. Where any device of \
           that sort will do, as with a GPU, write the not-ready and unreachable tolerations into the template \
           to move sooner.",
    check,
};

fn check(subject: &RuleInput) -> Option<Finding> {
    if !subject.moves() {
        return None;
    }
    let tie = subject.obstacles.host_dependency(HostResource::Device)?;
    Some(Finding::new(
        &tie.pointer,
        format!("the device behind {} stays with a dead node", tie.label),
        "Pin it to its device, or reach that over the network",
    ))
}
