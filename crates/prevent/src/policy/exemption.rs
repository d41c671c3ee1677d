//! Decides whether a policy's exemption covers a workload.

use jiff::{SignedDuration, Timestamp};
use outlive_model::ObjectKind;
use outlive_model::object::selector::LabelSelector;
use outlive_model::object::{List, fields};
use outlive_model::text::few;
use outlive_model::workload::Workload;

use crate::rules::Rule;

fields! {
    /// This user sent the request.
    pub struct User {
        pub username: String,
        pub groups: List<String>,
    }
}

/// An exemption applies if all the parts that it has match. `users` and `groups` together count as one part.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Exemption {
    pub rules: Vec<&'static Rule>,
    pub namespaces: Vec<String>,
    /// Each item is `NAME` or `KIND/NAME`.
    pub workloads: Vec<String>,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub selector: Option<LabelSelector>,
    pub reason: Option<String>,
    pub until: Option<Timestamp>,
}

impl Exemption {
    /// Files and stored objects have no user, so an exemption by user or group never covers them.
    pub fn covers(&self, rule: &Rule, workload: &Workload, user: Option<&User>, now: Timestamp) -> bool {
        let anyone = self.users.is_empty() && self.groups.is_empty();
        let named = |user: &User| {
            listed(&self.users, &user.username) || user.groups.iter().any(|group| listed(&self.groups, group))
        };
        (anyone || user.is_some_and(named)) && self.covers_for_some_user(rule, workload, now)
    }

    /// Returns whether all parts match, apart from `users` and `groups`.
    pub fn covers_for_some_user(&self, rule: &Rule, workload: &Workload, now: Timestamp) -> bool {
        let selects = |selector: &LabelSelector| {
            let own = &workload.meta.labels;
            let from_template = workload.template.metadata.labels.iter().filter(|(key, _)| !own.has(key));
            selector.matches(&own.iter().chain(from_template).collect())
        };
        (self.rules.is_empty() || self.rules.contains(&rule))
            && (self.namespaces.is_empty() || listed(&self.namespaces, &workload.meta.namespace))
            && (self.workloads.is_empty() || self.names(workload))
            && self.selector.as_ref().is_none_or(selects)
            && self.until.is_none_or(|until| now < until)
    }

    /// Returns whether `workloads` names this workload. A controller's Pod goes by the name of its workload.
    fn names(&self, workload: &Workload) -> bool {
        let (kind, name) = if workload.kind == ObjectKind::Pod
            && let Some(source) = workload.source_workload()
        {
            source
        } else {
            (workload.kind, workload.meta.display_name())
        };
        self.workloads.iter().any(|pattern| match pattern.split_once('/') {
            Some((wanted, pattern)) => wanted.eq_ignore_ascii_case(kind.name()) && matches(pattern, name),
            None => matches(pattern, name),
        })
    }

    /// Returns a warning if the exemption ends within two weeks.
    pub fn warning(&self, now: Timestamp) -> Option<String> {
        const SOON: SignedDuration = SignedDuration::from_hours(14 * 24);
        let until = self.until?;
        if until <= now || until.duration_since(now) > SOON {
            return None;
        }
        let rules: Vec<_> = self.rules.iter().map(|rule| rule.id.to_owned()).collect();
        let parts =
            [rules, self.namespaces.clone(), self.workloads.clone(), self.users.clone(), self.groups.clone()]
                .concat();
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let what = if parts.is_empty() { "a selector".into() } else { few(&parts) };
        Some(format!("the exemption for {what}{reason} expires at {until:.0}, within 14 days"))
    }
}

/// A pattern is a name, or a prefix that ends in `*`.
fn matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => pattern == name,
    }
}

fn listed(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}
