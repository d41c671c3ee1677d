//! Applies the rules to a database that an operator runs. If the database has several instances, the operator fails
//! over with any storage.

use outlive_model::vendors::DatabaseKind;

use super::{Rule, RuleInput, pinned_to_node, single_copy_volume, single_replica};
use crate::finding::Finding;

const MORE_INSTANCES: &str = "Run three instances";

pub fn findings(input: &RuleInput, database: &DatabaseKind) -> Vec<(&'static Rule, Finding)> {
    if input.workload.replicas != 1 {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for rule in [&pinned_to_node::RULE, &single_copy_volume::RULE] {
        let finding = (rule.check)(input);
        findings.extend(finding.map(|found| {
            (
                rule,
                Finding { pointer: database.storage_pointer.into(), remedy: MORE_INSTANCES.into(), ..found },
            )
        }));
    }
    let effect = "it has one instance, so nothing takes over from a dead node";
    findings.push((&single_replica::RULE, Finding::new(database.instances_pointer, effect, MORE_INSTANCES)));
    findings
}
