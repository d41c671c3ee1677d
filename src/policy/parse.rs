//! The policy document's keys, and what each may hold.

use jiff::{Timestamp, civil, tz::TimeZone};

use super::reader::{Problem, Reader};
use super::{Exemption, Setting};
use crate::finding::Level;
use crate::object::meta::Labels;
use crate::object::selector::{Requirement, Selector};
use crate::rules;
use crate::text::{did_you_mean, quoted};
use crate::yaml::{self, Content, Entry, Node};

pub const WEEK: i64 = 7 * 24 * 3600;
/// Below this, a kubelet restart or a short network drop evicts Pods.
const HASTY: i64 = 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    pub settings: Vec<Setting>,
    pub warnings: Vec<Problem>,
}

/// `now` only decides which exemptions are reported as expired.
pub fn parse(text: &str, now: Timestamp) -> Result<Parsed, Vec<Problem>> {
    let mut parser = Parser { read: Reader::new(text), settings: Vec::new(), now };
    let filled = yaml::documents(text).filter(|document| !document.as_ref().is_ok_and(Node::is_null));
    for (index, document) in filled.enumerate() {
        match document {
            Ok(root) if index == 0 => parser.root(&root),
            Ok(root) => parser.reject(root.span.start, "a policy is one YAML document"),
            Err(error) => parser.reject(error.offset, error.cause),
        }
    }
    let Parser { read: Reader { mut errors, warnings, .. }, settings, .. } = parser;
    errors.sort_by_key(|problem| problem.line);
    if errors.is_empty() { Ok(Parsed { settings, warnings }) } else { Err(errors) }
}

struct Parser<'a> {
    read: Reader<'a>,
    settings: Vec<Setting>,
    now: Timestamp,
}

impl Parser<'_> {
    fn reject(&mut self, offset: usize, cause: impl Into<String>) {
        self.read.fail::<()>(offset, cause);
    }

    fn root(&mut self, root: &Node) {
        let keys = [
            "version",
            "rules",
            "tolerations",
            "cluster",
            "builtinExemptions",
            "annotationExemptions",
            "exemptions",
        ];
        for entry in self.read.mapping(root, "key", &keys) {
            match entry.key.as_str() {
                "version" if entry.value.scalar().is_some_and(|version| version == 1) => {}
                "version" => {
                    self.reject(entry.key_span.start, "this outlive reads policies of \"version: 1\"")
                }
                "rules" => self.rules(&entry.value),
                "tolerations" => self.tolerations(&entry.value),
                "cluster" => {
                    for entry in self.read.mapping(&entry.value, "key", &["releasesDeadNodes"]) {
                        self.settings.extend(self.read.flag(entry).map(Setting::ReleasesDeadNodes));
                    }
                }
                "builtinExemptions" => {
                    self.settings.extend(self.read.flag(entry).map(Setting::BuiltinExemptions))
                }
                "annotationExemptions" => {
                    self.settings.extend(self.read.flag(entry).map(Setting::AnnotationExemptions));
                }
                _ => self.read.list(entry).iter().for_each(|item| self.exemption(item)),
            }
        }
    }

    fn rules(&mut self, node: &Node) {
        for entry in self.read.mapping(node, "rule", &rules::ids().collect::<Vec<_>>()) {
            let Some(rule) = rules::by_id(&entry.key) else { continue };
            let mut choices = Level::ALL.map(Level::name).to_vec();
            choices.extend((rule == &rules::BARE_POD).then_some("rewrite"));
            let Some(word) = self.read.one_of(entry, &choices) else { continue };
            let level = Level::ALL.into_iter().find(|level| level.name() == word);
            self.settings.push(level.map_or(Setting::Rewrite, |level| Setting::Level(rule, level)));
        }
    }

    fn tolerations(&mut self, node: &Node) {
        for entry in
            self.read.mapping(node, "key", &["stateless", "stateful", "clusterDefault", "ownerKinds"])
        {
            match entry.key.as_str() {
                "stateless" => self.pair(&entry.value, Setting::Stateless),
                "stateful" => self.pair(&entry.value, Setting::Stateful),
                "clusterDefault" => {
                    let seconds = self.seconds(entry);
                    self.settings.extend(seconds.map(Setting::ClusterDefault));
                }
                _ => self.owner_kinds(entry),
            }
        }
    }

    fn owner_kinds(&mut self, entry: &Entry) {
        let kinds = self.read.names(entry);
        for kind in &kinds {
            let cause = match kind.as_str() {
                "Deployment" | "Rollout" => "does not own Pods itself; list ReplicaSet",
                "DeploymentConfig" => "does not own Pods itself; list ReplicationController",
                "CronJob" => "does not own Pods itself; list Job",
                "DaemonSet" => "Pods are never tuned",
                _ => continue,
            };
            self.read.warn(entry.key_span.start, format!("{kind} {cause}"));
        }
        self.settings.push(Setting::OwnerKinds(kinds));
    }

    fn pair(&mut self, node: &Node, setting: fn(usize, i64) -> Setting) {
        for entry in self.read.mapping(node, "key", &["notReady", "unreachable"]) {
            let Some(seconds) = self.seconds(entry) else { continue };
            if seconds < HASTY {
                let cause = format!("{} is under {HASTY} s, so a brief network drop evicts Pods", entry.key);
                self.read.warn(entry.key_span.start, cause);
            }
            self.settings.push(setting(usize::from(entry.key == "unreachable"), seconds));
        }
    }

    fn seconds(&mut self, entry: &Entry) -> Option<i64> {
        let seconds = entry.value.scalar().and_then(|value| value.as_i64());
        seconds
            .filter(|seconds| (0..=WEEK).contains(seconds))
            .or_else(|| self.read.mistyped(entry, &format!("whole seconds from 0 to {WEEK} (a week)")))
    }

    fn exemption(&mut self, node: &Node) {
        let keys = ["rules", "namespaces", "users", "groups", "selector", "reason", "until"];
        let errors = self.read.errors.len();
        let mut exemption = Exemption::default();
        for entry in self.read.mapping(node, "key", &keys) {
            if matches!(&entry.value.content, Content::Sequence(items) if items.is_empty()) {
                self.reject(
                    entry.key_span.start,
                    format!("{} is empty; name some, or leave it out", quoted(&entry.key)),
                );
            }
            match entry.key.as_str() {
                "rules" => {
                    for (id, at) in self.read.words(entry) {
                        let unknown =
                            || format!("unknown rule {}{}", quoted(id), did_you_mean(id, rules::ids()));
                        exemption.rules.extend(rules::by_id(id).or_else(|| self.read.fail(at, unknown())));
                    }
                }
                "namespaces" => exemption.namespaces = self.read.names(entry),
                "users" => exemption.users = self.read.names(entry),
                "groups" => exemption.groups = self.read.names(entry),
                "selector" => {
                    exemption.selector =
                        Some(self.selector(&entry.value)).filter(|selector| !selector.is_empty())
                }
                "until" => exemption.until = self.until(entry),
                _ if entry.value.scalar().is_some() => {}
                _ => self.reject(entry.key_span.start, "\"reason\" must be text"),
            }
        }
        if errors == self.read.errors.len()
            && exemption == (Exemption { until: exemption.until, ..Exemption::default() })
        {
            self.reject(node.span.start, "an exemption needs rules, namespaces, users, groups or a selector");
        }
        self.settings.push(Setting::Exemption(exemption));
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

    fn selector(&mut self, node: &Node) -> Selector {
        let mut selector = Selector::default();
        for entry in self.read.mapping(node, "key", &["matchLabels", "matchExpressions"]) {
            if entry.key == "matchLabels" {
                let labels = serde_json::from_value::<Labels>(entry.value.to_json()).ok();
                selector.match_labels =
                    labels.or_else(|| self.read.mistyped(entry, "a mapping of text")).unwrap_or_default();
            } else {
                selector.match_expressions =
                    self.read.list(entry).iter().map(|item| self.requirement(item)).collect();
            }
        }
        selector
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
