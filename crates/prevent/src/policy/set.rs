//! The named policies of a cluster, each with its last good text.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use outlive_model::text::{did_you_mean, quoted};

use super::{ConfigProblem, Policy, PolicySetting, StoredPolicy, parse};

pub const DEFAULT: &str = "default";

#[derive(Debug, Clone, Default)]
pub struct Policies {
    documents: BTreeMap<String, Vec<PolicySetting>>,
    /// For each policy whose stored text is bad, the first thing wrong with it.
    broken: BTreeMap<String, ConfigProblem>,
    /// For each policy that is in force with a blank in an exemption, the first such blank.
    blanks: BTreeMap<String, ConfigProblem>,
    default: Arc<Policy>,
    named: BTreeMap<String, Arc<Policy>>,
}

impl Policies {
    /// Takes a policy's new text, or with `None` its deletion. A bad text leaves the last good one in force.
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

    /// An invalid policy is no error here, since [`Policies::broken`] lists it.
    pub fn add(&mut self, policy: &StoredPolicy) {
        let _ = self.set(&policy.name, Some(&policy.text));
    }

    /// Lays `default` over the built-in values, and each named policy over that.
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

    /// The policy of that name, or else `default`.
    pub fn get(&self, name: Option<&str>) -> &Arc<Policy> {
        name.and_then(|name| self.named.get(name)).unwrap_or(&self.default)
    }

    /// Every name that a namespace may ask for.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let stored = self
            .documents
            .keys()
            .chain(self.broken.keys().filter(|name| !self.documents.contains_key(*name)));
        std::iter::once(DEFAULT).chain(stored.map(String::as_str).filter(|name| *name != DEFAULT))
    }

    /// Each stored policy that could not be applied as it is. One with a mere blank is in force, as its problem says.
    pub fn broken(&self) -> impl Iterator<Item = (&str, &ConfigProblem)> {
        self.broken.iter().chain(&self.blanks).map(|(name, problem)| (name.as_str(), problem))
    }

    /// Whether what applies under this name may differ from what its author meant, or from what the webhook still has.
    pub fn is_in_doubt(&self, name: Option<&str>) -> bool {
        self.broken.keys().any(|broken| broken == DEFAULT || Some(broken.as_str()) == name)
    }

    /// Whether the policy of that name, or `default` beneath it, is invalid and has no last good version.
    pub fn is_unreadable(&self, name: Option<&str>) -> bool {
        let lacks_a_good_text =
            |name: &str| self.broken.contains_key(name) && !self.documents.contains_key(name);
        lacks_a_good_text(DEFAULT) || name.is_some_and(lacks_a_good_text)
    }

    /// What to say where no policy has that name.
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

    /// What users of a namespace should hear about the policy that it names.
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
