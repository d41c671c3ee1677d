//! Reads an exemption, and handles its blank parts.
//!
//! A part that is left out matches everything. A blank part is probably a template's unset variable, so it matches
//! nothing.

use jiff::Timestamp;
use outlive_model::object::selector::{LabelSelector, Requirement};
use outlive_model::text::quoted;
use outlive_model::yaml::config::OrBlank;

use super::PolicyChecker;
use crate::policy::document::{self, ExemptionPart, ExpressionYaml};
use crate::policy::values::{Pattern, Until};
use crate::policy::{Exemption, PolicySetting};

/// Returns the path of something inside the value at `path`.
fn inside<'a>(path: &[&'a str], steps: &[&'a str]) -> Vec<&'a str> {
    [path, steps].concat()
}

impl PolicyChecker<'_> {
    pub(super) fn exemption(&mut self, path: &[&str], written: OrBlank<document::ExemptionYaml>) {
        let OrBlank::Filled(written) = written else {
            self.blank(path, "an exemption");
            return;
        };
        let has_rules = written.rules.is_some();
        let has_namespaces = written.namespaces.is_some();
        let has_workloads = written.workloads.is_some();
        let has_senders = written.users.is_some() || written.groups.is_some();
        let has_selector = written.selector.is_some();
        let has_end = written.until.is_some();
        if !(has_rules || has_namespaces || has_workloads || has_senders || has_selector) {
            self.reject(path, "an exemption needs rules, namespaces, workloads, users, groups or a selector");
        }

        let exemption = Exemption {
            rules: self.filled_items(path, "rules", written.rules).into_iter().map(|id| id.0).collect(),
            namespaces: self.patterns(path, "namespaces", written.namespaces),
            workloads: self.patterns(path, "workloads", written.workloads),
            users: self.patterns(path, "users", written.users),
            groups: self.patterns(path, "groups", written.groups),
            selector: self.selector(path, written.selector),
            reason: written.reason.map(|reason| reason.0),
            until: self.until(path, written.until),
        };
        let matches_nothing = (has_rules && exemption.rules.is_empty())
            || (has_namespaces && exemption.namespaces.is_empty())
            || (has_workloads && exemption.workloads.is_empty())
            || (has_senders && exemption.users.is_empty() && exemption.groups.is_empty())
            || (has_selector && exemption.selector.is_none())
            || (has_end && exemption.until.is_none());
        if !matches_nothing {
            self.settings.push(PolicySetting::Exemption(exemption));
        }
    }

    fn blank_key(&mut self, path: &[&str], key: &str) {
        self.blank(&inside(path, &[key]), &quoted(key));
    }

    /// Returns `None` if the part is left out or blank.
    fn filled<T>(&mut self, path: &[&str], key: &str, part: ExemptionPart<T>) -> Option<T> {
        match part? {
            OrBlank::Filled(value) => Some(value),
            OrBlank::Blank => {
                self.blank_key(path, key);
                None
            }
        }
    }

    fn filled_items<T>(&mut self, path: &[&str], key: &str, part: ExemptionPart<Vec<OrBlank<T>>>) -> Vec<T> {
        let mut values = Vec::new();
        for (index, item) in self.filled(path, key, part).into_iter().flatten().enumerate() {
            match item {
                OrBlank::Filled(value) => values.push(value),
                OrBlank::Blank => {
                    let what = format!("an item of {}", quoted(key));
                    self.blank(&inside(path, &[key, &index.to_string()]), &what);
                }
            }
        }
        values
    }

    fn patterns(
        &mut self,
        path: &[&str],
        key: &str,
        part: ExemptionPart<Vec<OrBlank<Pattern>>>,
    ) -> Vec<String> {
        self.filled_items(path, key, part).into_iter().map(|pattern| pattern.0).collect()
    }

    fn until(&mut self, path: &[&str], part: ExemptionPart<Until>) -> Option<Timestamp> {
        let until = self.filled(path, "until", part)?;
        if until.time <= self.now {
            self.warn(&inside(path, &["until"]), format!("this exemption expired on {}", until.written));
        }
        Some(until.time)
    }

    /// Returns `None` if the selector is left out or empty, or if any part of it is blank.
    fn selector(
        &mut self,
        exemption: &[&str],
        part: ExemptionPart<document::SelectorYaml>,
    ) -> Option<LabelSelector> {
        let written = self.filled(exemption, "selector", part)?;
        let path = inside(exemption, &["selector"]);
        let mut has_blank = false;

        if let Some(None) = written.match_labels {
            self.blank_key(&path, "matchLabels");
            has_blank = true;
        }
        let mut labels = Vec::new();
        for (key, value) in written.match_labels.flatten().unwrap_or_default() {
            // An empty string is a valid label value, so only a missing value is blank.
            if let Some(value) = value {
                labels.push((key, value));
            } else {
                self.blank_key(&inside(&path, &["matchLabels"]), &key);
                has_blank = true;
            }
        }

        if let Some(None) = written.match_expressions {
            self.blank_key(&path, "matchExpressions");
            has_blank = true;
        }
        let mut requirements = Vec::new();
        for (index, expression) in written.match_expressions.flatten().into_iter().flatten().enumerate() {
            let Some(requirement) = requirement(expression) else {
                let cause = "an expression needs a key, an operator, and values for In and NotIn alone";
                self.reject(&inside(&path, &["matchExpressions", &index.to_string()]), cause);
                return None;
            };
            requirements.push(requirement);
        }

        if has_blank {
            return None;
        }
        if labels.is_empty() && requirements.is_empty() {
            self.blank_key(exemption, "selector");
            return None;
        }
        Some(LabelSelector {
            match_labels: labels.into_iter().collect(),
            match_expressions: requirements.into_iter().collect(),
        })
    }
}

/// Returns `None` if a part is missing, or if the values do not suit the operator.
fn requirement(expression: ExpressionYaml) -> Option<Requirement> {
    let key = expression.key?;
    let operator = expression.operator?;
    let values = expression.values.unwrap_or_default();
    let has_values = !values.is_empty();
    if key.is_empty() || has_values != operator.takes_values() {
        return None;
    }
    Some(Requirement { key, operator: operator.name().into(), values: values.into_iter().collect() })
}
