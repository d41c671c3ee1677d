//! A disk that nothing keeps a second node from mounting.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "unfenced-volume",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    summary: "a single-writer block volume that a second node can mount",
    explanation: "\
Kubernetes keeps a ReadWriteOnce volume on one node by attaching it. Where the CSIDriver says
`attachRequired: false`, nothing is attached, so a replacement mounts the volume while a node that is only
cut off still writes to it. A rolling update does the same. That destroys a disk file system.

This rule fires on a volume of such a driver that has a disk file system, such as ext4 or xfs, or
`volumeMode: Block`. It fires too on an `iscsi` or `fc` disk that is inline, or whose volume has a mode for many
nodes. A shared file system such as NFS gets `second-writer` instead. A pinned volume or workload does not count.
A volume with no `fsType` counts only where its driver's name says iSCSI, NVMe, RBD or FC.

A StatefulSet is safe until its Pod is deleted by force. Such Pods are never tuned.",
    help: "Mount it through a ReadWriteOncePod claim and keep a grace period: the scheduler then places no second Pod until \
           the first has ended or its node is released. A Deployment then needs maxSurge: 0 and maxUnavailable: 1. Or use a \
           driver that attaches its volumes.",
    check,
};

fn check(subject: &RuleInput) -> Option<Finding> {
    if !subject.moves() {
        return None;
    }
    let mount = subject.obstacles.unfenced_mount()?;
    let remedy = if subject.workload.pod_spec().vanishes_on_eviction() {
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
