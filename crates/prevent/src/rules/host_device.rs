//! The rule `host-device` finds a workload that can move, but needs a device of its node.

use outlive_model::facts::HostResource;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "host-device",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a movable workload that needs a device of its node",
    explanation: "\
The replacement Pod starts on another node. That node does not have the USB stick, the serial port
or the accelerator, or it has a different one.

This rule fires on a hostPath that is a device, on a device plugin's resource, and on a resource
claim. It does not fire on a pinned workload, or on a device that nearly every node has, such as
`/dev/net/tun`, `/dev/fuse` or `/dev/dri`.

outlive cannot see a device that a privileged container opens without a volume, or through a volume
of the whole `/dev`. In that case, mount the device itself, or pin the workload.

outlive does not tune these Pods, so that they stay with their device while the node reboots.",
    help: "Reach the device over the network. Or use a nodeSelector to pin the workload to the node that \
           has the device, and annotate it with outlive.dev/on-node-loss: accept. If any device of that \
           type is good enough, as with a GPU, and a second copy can harm none of its volumes, annotate it \
           with outlive.dev/on-node-loss: move.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    if !input.moves() {
        return None;
    }
    let tie = input.obstacles.host_dependency(HostResource::Device)?;
    let remedy = if input.obstacles.risks_a_second_writer(input.workload) {
        "Pin it there, or use a network device"
    } else {
        "Pin it there, or if any will do, set outlive.dev/on-node-loss: move"
    };
    Some(Finding::new(
        &tie.pointer,
        format!("the device behind {} stays with a dead node", tie.label),
        input.remedy_under_a_selector().unwrap_or(remedy),
    ))
}
