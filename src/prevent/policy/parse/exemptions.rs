//! The parts of an exemption, and what a blank among them does.
//!
//! A part that is left out matches everything. A blank one is more likely a template's unset variable, so it
//! matches nothing.

use jiff::{Timestamp, civil, tz::TimeZone};

use super::Parser;
use crate::model::object::meta::Labels;
use crate::model::object::selector::{Requirement, Selector};
use crate::prevent::policy::{Exemption, Setting};
use crate::prevent::rules;
use crate::text::{did_you_mean, quoted};
use crate::yaml::{Content, Entry, Node};

fn is_blank(node: &Node) -> bool {
    match &node.content {
        Content::Sequence(items) => items.is_empty(),
        Content::Mapping(entries) => entries.is_empty(),
        Content::Scalar(_) => node.is_null() || node.as_str().is_some_and(|text| text.trim().is_empty()),
    }
}

impl Parser<'_> {
    pub(super) fn exemption(&mut self, node: &Node) {
        if is_blank(node) {
            self.read.blank(node.span.start, "an exemption");
            return;
        }
        let keys = ["rules", "namespaces", "users", "groups", "selector", "reason", "until"];
        let errors = self.read.errors.len();
        let entries = self.read.entries(node, "key", &keys);
        let mut exemption = Exemption::default();
        for entry in &entries {
            match entry.key.as_str() {
                "reason" if entry.value.scalar().is_some() => {}
                "reason" => self.reject(entry.key_span.start, "\"reason\" must be text"),
                key if is_blank(&entry.value) => self.read.blank(entry.key_span.start, &quoted(key)),
                "rules" => exemption.rules = self.exempted_rules(entry),
                "namespaces" => exemption.namespaces = self.patterns(entry),
                "users" => exemption.users = self.patterns(entry),
                "groups" => exemption.groups = self.patterns(entry),
                "selector" => exemption.selector = self.selector(entry),
                _ => exemption.until = self.until(entry),
            }
        }

        let given = |key: &str| entries.iter().any(|entry| entry.key == key);
        let has_subject = ["rules", "namespaces", "users", "groups", "selector"].into_iter().any(given);
        if !has_subject && errors == self.read.errors.len() {
            self.reject(node.span.start, "an exemption needs rules, namespaces, users, groups or a selector");
        }
        let names_nobody = exemption.users.is_empty() && exemption.groups.is_empty();
        let matches_nothing = (given("rules") && exemption.rules.is_empty())
            || (given("namespaces") && exemption.namespaces.is_empty())
            || ((given("users") || given("groups")) && names_nobody)
            || (given("selector") && exemption.selector.is_none())
            || (given("until") && exemption.until.is_none());
        if !matches_nothing {
            self.settings.push(Setting::Exemption(exemption));
        }
    }

    fn exempted_rules(&mut self, entry: &Entry) -> Vec<&'static rules::Rule> {
        let mut found = Vec::new();
        for (id, offset) in self.filled_words(entry) {
            match rules::by_id(id) {
                Some(rule) => found.push(rule),
                None => self
                    .reject(offset, format!("unknown rule {}{}", quoted(id), did_you_mean(id, rules::ids()))),
            }
        }
        found
    }

    fn patterns(&mut self, entry: &Entry) -> Vec<String> {
        self.filled_words(entry).into_iter().map(|(word, _)| word.to_owned()).collect()
    }

    /// The items of a list of text that are not blank, each with its offset.
    fn filled_words<'n>(&mut self, entry: &'n Entry) -> Vec<(&'n str, usize)> {
        let mut words = Vec::new();
        for item in self.read.list(entry) {
            if is_blank(item) {
                self.read.blank(item.span.start, &format!("an item of {}", quoted(&entry.key)));
            } else if let Some(word) = item.as_str() {
                words.push((word, item.span.start));
            } else {
                return self.read.mistyped(entry, "a list of text").unwrap_or_default();
            }
        }
        words
    }

    /// A date lasts through that day in UTC.
    fn until(&mut self, entry: &Entry) -> Option<Timestamp> {
        let text = entry.value.as_str().unwrap_or_default();
        let day_end = || {
            let date = civil::Date::strptime("%Y-%m-%d", text).ok()?;
            Some(
                date.tomorrow()
                    .and_then(|day| TimeZone::UTC.to_timestamp(day.into()))
                    .unwrap_or(Timestamp::MAX),
            )
        };
        let until = text.parse().ok().or_else(day_end).or_else(|| {
            self.read.mistyped(entry, "a date such as 2027-03-31, or a time such as 2027-03-31T18:00:00Z")
        })?;
        if until <= self.now {
            self.read.warn(entry.key_span.start, format!("this exemption expired on {text}"));
        }
        Some(until)
    }

    /// `None` where it asks for nothing, or where any of it is blank.
    fn selector(&mut self, whole: &Entry) -> Option<Selector> {
        let errors = self.read.errors.len();
        let mut selector = Selector::default();
        let mut blanks = Vec::new();
        for entry in self.read.entries(&whole.value, "key", &["matchLabels", "matchExpressions"]) {
            if entry.value.is_null() {
                blanks.push(entry);
            } else if entry.key == "matchExpressions" {
                selector.match_expressions =
                    self.read.list(entry).iter().map(|item| self.requirement(item)).collect();
            } else {
                // An empty text is a label's value like any other, so only a missing one is blank.
                if let Content::Mapping(labels) = &entry.value.content {
                    blanks.extend(labels.iter().filter(|label| label.value.is_null()));
                }
                let labels = serde_json::from_value::<Labels>(entry.value.to_json()).ok();
                selector.match_labels =
                    labels.or_else(|| self.read.mistyped(entry, "a mapping of text")).unwrap_or_default();
            }
        }
        if selector.is_empty() && blanks.is_empty() && errors == self.read.errors.len() {
            blanks.push(whole);
        }
        for entry in &blanks {
            self.read.blank(entry.key_span.start, &quoted(&entry.key));
        }
        blanks.is_empty().then_some(selector)
    }

    fn requirement(&mut self, node: &Node) -> Requirement {
        let mut requirement = Requirement::default();
        for entry in self.read.mapping(node, "key", &["key", "operator", "values"]) {
            match entry.key.as_str() {
                "key" => requirement.key = entry.value.as_str().unwrap_or_default().into(),
                "operator" => {
                    let operator = self.read.one_of(entry, &["In", "NotIn", "Exists", "DoesNotExist"]);
                    requirement.operator = operator.unwrap_or_default().into();
                }
                _ => requirement.values = self.read.names(entry).into_iter().collect(),
            }
        }
        let Requirement { key, operator, values } = &requirement;
        if key.is_empty() || operator.is_empty() || operator.ends_with("In") == values.is_empty() {
            self.reject(
                node.span.start,
                "an expression needs a key, an operator, and values for In and NotIn alone",
            );
        }
        requirement
    }
}
