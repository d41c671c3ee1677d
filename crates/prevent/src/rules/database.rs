//! What the rules say of a CloudNativePG Cluster. With several instances its operator fails over, whatever the storage.

use super::{Rule, Subject, pinned_to_node, single_copy_volume, single_replica};
use crate::finding::Finding;

const MORE_INSTANCES: &str = "Run three instances";

pub fn findings(subject: &Subject) -> Vec<(&'static Rule, Finding)> {
    if subject.workload.replicas != 1 {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for rule in [&pinned_to_node::RULE, &single_copy_volume::RULE] {
        let finding = (rule.check)(subject);
        findings.extend(finding.map(|found| {
            (rule, Finding { pointer: "/spec/storage".into(), remedy: MORE_INSTANCES.into(), ..found })
        }));
    }
    let effect = "it has one instance, so nothing takes over from a dead node";
    findings.push((&single_replica::RULE, Finding::new("/spec/instances", effect, MORE_INSTANCES)));
    findings
}
