//! Finds the mode and the policy of each namespace in a cluster.

use jiff::Timestamp;
use outlive_model::cluster::Cluster;
use outlive_model::facts::storage::Claim;
use outlive_model::facts::{Facts, Table};
use outlive_model::object::meta::POLICY_LABEL;

use crate::engine::RuleEngine;
use crate::policy::Policies;

pub struct PolicyResolver<'a> {
    facts: &'a Facts,
    policies: &'a Policies,
    now: Timestamp,
    no_claims: Table<Claim>,
}

impl<'a> PolicyResolver<'a> {
    pub fn new(cluster: &'a Cluster, policies: &'a Policies, now: Timestamp) -> Self {
        PolicyResolver::from_facts(cluster.facts(), policies, now)
    }

    /// Builds a resolver for a caller that does not hold the cluster's Pods, such as `scan`.
    pub fn from_facts(facts: &'a Facts, policies: &'a Policies, now: Timestamp) -> Self {
        PolicyResolver { facts, policies, now, no_claims: Table::default() }
    }

    /// Returns a resolver with the same policies, for a cluster whose facts would differ.
    pub fn with_facts(&self, facts: &'a Facts) -> Self {
        PolicyResolver::from_facts(facts, self.policies, self.now)
    }

    pub fn enforces(&self, namespace: &str) -> bool {
        self.facts.is_at_enforce(namespace)
    }

    pub fn has_an_invalid_policy(&self, namespace: &str) -> bool {
        self.policies.is_in_doubt(self.policy_name(namespace))
    }

    /// Returns a message for each namespace whose labels do not have their full effect. `only` names one namespace,
    /// or is empty for all.
    pub fn complaints(&self, only: &str) -> Vec<String> {
        let names = self.facts.namespaces.within("").map(|(name, _)| name);
        let mut complaints: Vec<_> = names
            .filter(|name| only.is_empty() || *name == only)
            .filter_map(|name| Some(format!("namespace {name}: {}", self.complaint(name)?)))
            .collect();
        complaints.sort();
        complaints
    }

    fn complaint(&self, namespace: &str) -> Option<String> {
        if self.facts.is_excluded(namespace) {
            Some("the chart's excludedNamespaces names it, so it is not tuned".into())
        } else if self.enforces(namespace) {
            self.policies.unknown(self.policy_name(namespace))
        } else {
            None
        }
    }

    pub fn engine(&self, namespace: &str) -> RuleEngine<'_> {
        let policy = self.policies.get(self.policy_name(namespace));
        RuleEngine { policy, facts: self.facts, fresh_claims: &self.no_claims, user: None, now: self.now }
    }

    fn policy_name(&self, namespace: &str) -> Option<&str> {
        self.facts.namespaces.get("", namespace)?.get(POLICY_LABEL)
    }
}
