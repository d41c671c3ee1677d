//! The rule `host-device` finds a workload that can move, but needs a device of its node.

use outlive_model::facts::HostResource;

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "host-device",
    default: Level::Note,
    scope: RuleScope::Everywhere,
    summary: "a movable workload that needs a device of its node",
    explanation: "\
The replacement Pod starts on another node. That node does not have the USB stick, the serial port
or the accelerator, or it has a different one.

This rule fires on a hostPath that is a device, on a device plugin's resource, and on a resource
claim. It does not fire on a pinned workload, or on a device that nearly every node has, such as
`/dev/net/tun`, `/dev/fuse` or `/dev/dri`.

outlive cannot see a device that a privileged container opens without a volume, or through a volume
of the whole `/dev`. In that case, mount the device itself, or pin the workload.

outlive never tunes these Pods, so that they stay with their device while the node reboots.",
    help: "Use a nodeSelector to pin the workload to the node that has the device, or reach the device \
           over the network. If any device of that type is good enough, as with a GPU, add the not-ready \
           and unreachable tolerations to the template, so that the Pod moves sooner.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    if !input.moves() {
        return None;
    }
    let tie = input.obstacles.host_dependency(HostResource::Device)?;
    Some(Finding::new(
        &tie.pointer,
        format!("the device behind {} stays with a dead node", tie.label),
        "Pin it to the device's node, or reach it over the network",
    ))
}
