//! Who and what a policy excuses from a rule, and until when.

use jiff::Timestamp;

use crate::model::object::selector::Selector;
use crate::model::object::{List, fields};
use crate::model::workload::Workload;
use crate::prevent::rules::Rule;

fields! {
    /// Who sent a request.
    pub struct User {
        pub username: String,
        pub groups: List<String>,
    }
}

/// It applies when all the parts that are given match; `users` and `groups` together are one part.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Exemption {
    pub rules: Vec<&'static Rule>,
    pub namespaces: Vec<String>,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub selector: Option<Selector>,
    pub until: Option<Timestamp>,
}

impl Exemption {
    /// Files and stored objects have no user, so an exemption by user or group never covers them.
    pub fn covers(&self, rule: &Rule, workload: &Workload, user: Option<&User>, now: Timestamp) -> bool {
        let anyone = self.users.is_empty() && self.groups.is_empty();
        let named = |user: &User| {
            listed(&self.users, &user.username) || user.groups.iter().any(|group| listed(&self.groups, group))
        };
        let selects = |selector: &Selector| {
            let own = &workload.meta.labels;
            let from_template = workload.template.metadata.labels.iter().filter(|(key, _)| !own.has(key));
            selector.matches(&own.iter().chain(from_template).collect())
        };
        (self.rules.is_empty() || self.rules.contains(&rule))
            && (self.namespaces.is_empty() || listed(&self.namespaces, &workload.meta.namespace))
            && (anyone || user.is_some_and(named))
            && self.selector.as_ref().is_none_or(selects)
            && self.until.is_none_or(|until| now < until)
    }
}

/// A pattern is a name, or a prefix that ends in `*`.
fn listed(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => pattern == name,
    })
}
