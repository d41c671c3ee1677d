//! Tests every rule against its fixtures.
//!
//! In `tests/fixtures/rules/RULE.yaml`, a workload's name gives the expected result: `fail-…`, `unsure-…` or
//! `pass-…`. The workload's annotation `outlive.dev/says` holds a part of the expected message.

use outlive_model::facts::DeadPod;
use outlive_model::workload::Workload;

use super::*;
use crate::capacity::{Resource, Shortfall};
use crate::finding::MAX_MESSAGE;
use crate::testing::RuleFixture;

fn fixtures(rule: &Rule) -> String {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/rules");
    let read = |name: &str| {
        std::fs::read_to_string(folder.join(name)).unwrap_or_else(|_| panic!("no fixtures: {name}"))
    };
    read("storage.yaml") + "---\n" + &read(&format!("{}.yaml", rule.id))
}

fn finding(rule: &Rule, fixture: &RuleFixture, workload: &Workload) -> Option<Finding> {
    // The annotation stands for what the webhook would look up.
    let dead = workload
        .meta
        .annotations
        .get("outlive.dev/dead-node")
        .map(|node| DeadPod { name: format!("{node}-pod"), node: node.into() });
    let rollout = dead.and_then(|dead| fixture.engine().rollout(workload, &dead));
    let capacity = workload.meta.annotations.get("outlive.dev/short-node").and_then(|node| {
        let shortfall = Shortfall {
            node: node.into(),
            resource: Resource::Memory,
            amount: 3 << 29,
            is_fragmented: false,
        };
        fixture.engine().capacity(workload, &shortfall)
    });
    fixture
        .engine()
        .findings(workload)
        .into_iter()
        .chain(rollout)
        .chain(capacity)
        .find(|found| found.rule == rule)
        .map(|found| found.finding)
}

#[test]
fn every_rule_has_passing_and_failing_fixtures_and_agrees_with_them() {
    for rule in ALL {
        let fixture = RuleFixture::new("", &fixtures(rule));
        for prefix in ["fail-", "pass-"] {
            assert!(
                fixture.workloads.iter().any(|each| each.meta.name.starts_with(prefix)),
                "{}: no {prefix}",
                rule.id
            );
        }
        for workload in &fixture.workloads {
            let (name, found) = (&workload.meta.name, finding(rule, &fixture, workload));
            let verdict =
                found.as_ref().map_or("pass-", |found| if found.uncertain { "unsure-" } else { "fail-" });
            assert!(name.starts_with(verdict), "{}: {name} got {found:?}", rule.id);
            if let Some(found) = found {
                let (message, says) =
                    (found.message(rule.id, workload), workload.meta.annotations.get("outlive.dev/says"));
                assert!(says.is_some_and(|says| message.contains(says)), "{name}: {message}");
            }
        }
    }
}

#[test]
fn the_advice_survives_the_longest_and_strangest_names() {
    let long = format!("\\n\\e{}", "é".repeat(250));
    for rule in ALL {
        let mut fixture = RuleFixture::new(
            "",
            &fixtures(rule).replace("vol-", &"v".repeat(240)).replace("edge-", &"e".repeat(240)),
        );
        let name = crate::testing::json(&format!("\"{long}\""));
        fixture.workloads.iter_mut().for_each(|workload| workload.meta.name = name.as_str().unwrap().into());
        for workload in &fixture.workloads {
            let Some(found) = finding(rule, &fixture, workload) else { continue };
            let message = found.message(rule.id, workload);
            assert!(
                message.starts_with(&format!("{}: ", rule.id)) && message.ends_with(&found.remedy),
                "{message}"
            );
            assert!(
                message.chars().count() <= MAX_MESSAGE && !message.contains(char::is_control),
                "{message}"
            );
            assert!(!format!("{message}{}", rule.help).contains("RollingUpdate"), "{message}");
        }
    }
}

#[test]
fn no_owner_can_accept_what_goes_beyond_downtime() {
    let others: Vec<_> = ALL.iter().filter(|rule| !rule.is_about_downtime).map(|rule| rule.id).collect();
    assert_eq!(
        others,
        [
            "rollout-would-hang",
            "no-failover-capacity",
            "unfenced-volume",
            "webhook-blocks-recovery",
            "second-writer",
            "budget-blocks-drain"
        ]
    );
}
