//! The rule `unfenced-volume` finds a disk for one writer that a second node can still mount.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "unfenced-volume",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    is_about_downtime: false,
    summary: "a single-writer block volume that a second node can mount",
    explanation: "\
Kubernetes limits a ReadWriteOnce volume to one node by attaching it. If the CSIDriver says
`attachRequired: false`, Kubernetes attaches nothing. A replacement can then mount the volume while
the old node, which has only lost its network, still writes to it. A rolling update does the same.
Two writers destroy a disk file system.

This rule fires on:

- a volume of such a driver that has `volumeMode: Block`, or a disk file system such as ext4 or xfs;
- a volume of such a driver that has no `fsType`, if the driver's name says iSCSI, NVMe, RBD or FC;
- an `iscsi` or `fc` disk that is inline, or whose volume has an access mode for many nodes.

It does not fire on a pinned volume or workload. For a shared file system such as NFS,
`second-writer` fires instead.

A StatefulSet is safe until someone deletes its Pod by force. outlive does not tune a Pod that has
an unfenced volume, unless `outlive.dev/on-node-loss: move` says that a second copy does no harm.",
    help: "Mount the disk through a ReadWriteOncePod claim, and keep a grace period. The scheduler then \
           places no second Pod until the first has ended or its node is released. A Deployment then needs \
           maxSurge: 0 and maxUnavailable: 1. Or use a driver that attaches its volumes.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    if !input.moves() {
        return None;
    }
    let mount = input.obstacles.unfenced_mount()?;
    let remedy = if input.workload.pod_spec().vanishes_on_eviction() {
        "Use ReadWriteOncePod and a grace period"
    } else {
        "Use ReadWriteOncePod"
    };
    Some(Finding::new(
        &mount.pointer,
        format!("nothing keeps a second node from mounting {}, which corrupts it", mount.label),
        remedy,
    ))
}
