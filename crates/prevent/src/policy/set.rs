//! Keeps the named policies of a cluster, each with its last valid text.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use outlive_model::text::{did_you_mean, quoted};

use super::{ConfigProblem, Policy, PolicySetting, StoredPolicy, parse};

pub const DEFAULT: &str = "default";

#[derive(Debug, Clone, Default)]
pub struct Policies {
    documents: BTreeMap<String, Vec<PolicySetting>>,
    /// This holds the first error of each policy whose stored text is invalid.
    broken: BTreeMap<String, ConfigProblem>,
    /// This holds the first blank of each policy that applies with a blank in an exemption.
    blanks: BTreeMap<String, ConfigProblem>,
    default: Arc<Policy>,
    named: BTreeMap<String, Arc<Policy>>,
}

impl Policies {
    /// Returns a set that gives every namespace this one policy, as `--policy` asks.
    pub fn only(policy: Policy) -> Policies {
        Policies { default: Arc::new(policy), ..Policies::default() }
    }

    /// Stores a policy's new text, or deletes the policy for `None`. After an invalid text, the last valid one
    /// applies.
    pub fn set(&mut self, name: &str, text: Option<&str>) -> Result<(), ConfigProblem> {
        self.broken.remove(name);
        self.blanks.remove(name);
        if let Some(text) = text {
            let parsed = match parse(text, Timestamp::MIN) {
                Ok(parsed) => parsed,
                Err(mut problems) => {
                    let first = problems.swap_remove(0);
                    self.broken.insert(name.into(), first.clone());
                    return Err(first);
                }
            };
            if let Some(problem) = parsed.blank {
                self.blanks.insert(name.into(), problem);
            }
            self.documents.insert(name.into(), parsed.settings);
        } else {
            self.documents.remove(name);
        }
        self.rebuild();
        Ok(())
    }

    /// Adds a policy. An invalid one is not an error here, because [`Policies::broken`] lists it.
    pub fn add(&mut self, policy: &StoredPolicy) {
        let _ = self.set(&policy.name, Some(&policy.text));
    }

    /// Applies `default` over the built-in values, and each named policy over the result.
    fn rebuild(&mut self) {
        let default = Policy::default().overridden_by(self.documents.get(DEFAULT).map_or(&[], Vec::as_slice));
        self.named.clear();
        for (name, settings) in &self.documents {
            if name != DEFAULT {
                self.named.insert(name.clone(), Arc::new(default.clone().overridden_by(settings)));
            }
        }
        self.default = Arc::new(default);
    }

    /// Returns the policy of that name, or else `default`.
    pub fn get(&self, name: Option<&str>) -> &Arc<Policy> {
        name.and_then(|name| self.named.get(name)).unwrap_or(&self.default)
    }

    /// Returns every name that a namespace's label may use.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let stored = self
            .documents
            .keys()
            .chain(self.broken.keys().filter(|name| !self.documents.contains_key(*name)));
        std::iter::once(DEFAULT).chain(stored.map(String::as_str).filter(|name| *name != DEFAULT))
    }

    /// Returns each stored policy that is invalid or has a blank. A policy that only has a blank still applies.
    pub fn broken(&self) -> impl Iterator<Item = (&str, &ConfigProblem)> {
        self.broken.iter().chain(&self.blanks).map(|(name, problem)| (name.as_str(), problem))
    }

    /// Returns whether this policy or `default` is invalid. The webhook may then still use an older text.
    pub fn is_in_doubt(&self, name: Option<&str>) -> bool {
        self.broken.keys().any(|broken| broken == DEFAULT || Some(broken.as_str()) == name)
    }

    /// Returns whether this policy or `default` is invalid, and has no earlier valid text.
    pub fn is_unreadable(&self, name: Option<&str>) -> bool {
        let lacks_a_good_text =
            |name: &str| self.broken.contains_key(name) && !self.documents.contains_key(name);
        lacks_a_good_text(DEFAULT) || name.is_some_and(lacks_a_good_text)
    }

    /// Returns a message if no policy has that name.
    pub fn unknown(&self, name: Option<&str>) -> Option<String> {
        let name = name?;
        if self.names().any(|known| known == name) {
            return None;
        }
        Some(format!(
            "unknown policy {}, so \"default\" applies{}",
            quoted(name),
            did_you_mean(name, self.names())
        ))
    }

    /// Returns the warnings for the users of a namespace that names this policy.
    pub fn complaints(&self, name: Option<&str>) -> Vec<String> {
        let mut complaints = Vec::from_iter(self.unknown(name));
        for (broken, problem) in self.broken() {
            if broken != DEFAULT && Some(broken) != name {
                continue;
            }
            if self.blanks.contains_key(broken) {
                complaints.push(format!("policy {}: {problem}", quoted(broken)));
                continue;
            }
            let fallback = if self.documents.contains_key(broken) {
                "its last good version applies"
            } else {
                "nothing here is tuned or denied"
            };
            complaints.push(format!("policy {} is invalid, so {fallback}: {problem}", quoted(broken)));
        }
        complaints
    }
}
