//! Gives unit tests a rule engine for a manifest and a policy.

use jiff::Timestamp;
use outlive_model::facts::storage::Claim;
use outlive_model::facts::{Facts, Table};
pub use outlive_model::testing::*;
use outlive_model::workload::Workload;

use crate::engine::{RuleEngine, RuleFinding};
use crate::policy::{self, Policy};

pub fn policy(yaml: &str) -> Policy {
    Policy::default().overridden_by(&policy::parse(yaml, Timestamp::MIN).unwrap().settings)
}

#[derive(Default)]
pub struct RuleFixture {
    pub policy: Policy,
    pub facts: Facts,
    pub workloads: Vec<Workload>,
    none: Table<Claim>,
}

impl RuleFixture {
    pub fn new(policy_yaml: &str, manifest: &str) -> RuleFixture {
        let (workloads, facts) = workloads_and_facts(manifest);
        RuleFixture { policy: policy(policy_yaml), facts, workloads, none: Table::default() }
    }

    pub fn engine(&self) -> RuleEngine<'_> {
        let now = "2030-06-15T12:00:00Z".parse().unwrap();
        RuleEngine { policy: &self.policy, facts: &self.facts, fresh_claims: &self.none, user: None, now }
    }

    /// Returns the findings on the last workload, without the exempted ones.
    pub fn findings(&self) -> Vec<RuleFinding> {
        self.engine()
            .findings(self.workloads.last().unwrap())
            .into_iter()
            .filter(|found| !found.exempt)
            .collect()
    }
}
