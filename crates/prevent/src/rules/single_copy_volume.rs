//! Networked storage whose only copy is on one node.

use super::{Rule, RuleInput, RuleScope};
use crate::finding::{Finding, Level};

pub static RULE: Rule = Rule {
    id: "single-copy-volume",
    default: Level::Warn,
    scope: RuleScope::Everywhere,
    summary: "networked storage that keeps one copy",
    explanation: "\
The volume can be attached anywhere, but its data is on one node, which need not be the Pod's. When that
node dies, the Pod stalls wherever it runs, and a release does not help. When its disk dies, the data is gone.

This rule reads the number of copies from the volume or its class, for Longhorn, Mayastor, LINSTOR and
Portworx. Where `scan` can list Longhorn's own replicas, it counts the nodes with a sound one instead. A
`strict-local` volume gets `pinned-to-node`.",
    help: "Keep two or more copies. In Longhorn that is numberOfReplicas in the class for new volumes, and in the \
           Volume object for one that exists. One copy will do where the application replicates its own data.",
    check,
};

fn check(subject: &RuleInput) -> Option<Finding> {
    let mut mounts = subject.obstacles.mounts.iter();
    let mount = mounts.find(|mount| mount.copies == Some(1) && mount.node_bound.is_none())?;
    Some(Finding::new(
        &mount.pointer,
        format!("{} has one copy, and is away for as long as that copy's node is", mount.label),
        "Keep two or more copies",
    ))
}
