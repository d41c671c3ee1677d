//! The rule `single-copy-volume` finds a networked volume that has only one replica.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "single-copy-volume",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    is_about_downtime: true,
    summary: "a networked volume that has only one replica",
    explanation: "\
Any node can attach the volume, but its data is on one node. That need not be the Pod's node. When
the node with the data dies, the Pod hangs wherever it runs, and a release does not help. When that
node's disk fails, the data is lost.

For Longhorn, Mayastor, LINSTOR and Portworx, this rule reads the number of replicas from the volume
or its StorageClass. If `scan` can list Longhorn's own Replica objects, it counts the nodes that
have a healthy replica instead. For a `strict-local` volume, `pinned-to-node` fires instead of this
rule.",
    help: "Give the volume two or more replicas. In Longhorn, set numberOfReplicas in the StorageClass for \
           new volumes, and in the Volume object for an existing one. One replica is enough if the \
           application replicates its own data.",
    check,
};

fn check(input: &RuleInput) -> Option<Finding> {
    let mut mounts = input.obstacles.mounts.iter();
    let mount = mounts.find(|mount| mount.replica_count == Some(1) && mount.node_bound.is_none())?;
    Some(Finding::new(
        &mount.pointer,
        format!("{} has one replica, and is down while that replica's node is", mount.label),
        "Keep two or more volume replicas",
    ))
}
