//! Defines a policy: the built-in values, and the settings that override them key by key.

mod document;
mod exemption;
mod parse;
mod set;
mod stored;
#[cfg(test)]
mod tests;
mod values;

pub use document::{schema, schema_for_helm};
pub use exemption::{Exemption, User};
use outlive_model::facts::Facts;
pub use outlive_model::yaml::config::ConfigProblem;
pub use parse::{check_part, parse, parse_new, read, read_new};
pub use set::Policies;
pub use stored::StoredPolicy;

use crate::finding::{Finding, Level};
use crate::rules::{self, Rule};
use crate::tuning::Tuning;

/// A ConfigMap holds its policy under this key.
pub const KEY: &str = "policy.yaml";
/// Errors call a whole policy by this name.
pub const NAME: &str = "a policy";

#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    /// If a rule is listed several times, its last level counts.
    levels: Vec<(&'static Rule, Level)>,
    /// The policy says `bare-pod: rewrite`. The rule's level is then `deny`, for a Pod that cannot be rewritten.
    pub rewrites: bool,
    pub tuning: Tuning,
    pub spreads_replicas: bool,
    pub releases_dead_nodes: bool,
    pub builtin_exemptions: bool,
    pub annotation_exemptions: bool,
    pub exemptions: Vec<Exemption>,
}

impl Default for Policy {
    fn default() -> Self {
        Policy {
            levels: Vec::new(),
            rewrites: false,
            tuning: Tuning::default(),
            spreads_replicas: false,
            releases_dead_nodes: false,
            builtin_exemptions: true,
            annotation_exemptions: true,
            exemptions: Vec::new(),
        }
    }
}

/// A setting is one key of a policy document.
#[derive(Debug, Clone, PartialEq)]
pub enum PolicySetting {
    Level(&'static Rule, Level),
    Rewrite,
    /// The fields are a taint's index in `NodeLossTaint::BOTH`, and its seconds.
    Stateless(usize, i64),
    Stateful(usize, i64),
    ClusterDefault(i64),
    OwnerKinds(Vec<String>),
    SpreadReplicas(bool),
    ReleasesDeadNodes(bool),
    BuiltinExemptions(bool),
    AnnotationExemptions(bool),
    Exemption(Exemption),
}

impl Policy {
    pub fn overridden_by(mut self, settings: &[PolicySetting]) -> Policy {
        for setting in settings.iter().cloned() {
            match setting {
                PolicySetting::Level(rule, level) => {
                    if rule == &rules::BARE_POD {
                        self.rewrites = false;
                    }
                    self.levels.push((rule, level));
                }
                PolicySetting::Rewrite => {
                    self.rewrites = true;
                    self.levels.push((&rules::BARE_POD, Level::Deny));
                }
                PolicySetting::Stateless(taint, seconds) => self.tuning.stateless[taint] = seconds,
                PolicySetting::Stateful(taint, seconds) => self.tuning.stateful[taint] = seconds,
                PolicySetting::ClusterDefault(seconds) => self.tuning.cluster_default = seconds,
                PolicySetting::OwnerKinds(kinds) => self.tuning.owner_kinds = kinds,
                PolicySetting::SpreadReplicas(on) => self.spreads_replicas = on,
                PolicySetting::ReleasesDeadNodes(on) => self.releases_dead_nodes = on,
                PolicySetting::BuiltinExemptions(on) => self.builtin_exemptions = on,
                PolicySetting::AnnotationExemptions(on) => self.annotation_exemptions = on,
                PolicySetting::Exemption(exemption) => self.exemptions.push(exemption),
            }
        }
        self
    }

    pub fn level(&self, rule: &Rule, finding: &Finding, facts: &Facts) -> Level {
        let is_released = self.releases_dead_nodes || facts.every_node_is_fenced;
        let level = match self.levels.iter().rfind(|(each, _)| *each == rule) {
            Some(&(_, level)) => level,
            None if finding.cured_by_storage || (is_released && finding.cured_by_release) => Level::Note,
            None => rule.default,
        };
        if finding.uncertain { level.min(Level::Warn) } else { level }
    }
}
