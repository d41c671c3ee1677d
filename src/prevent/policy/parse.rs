//! The policy document's keys, and what each may hold.

mod exemptions;

use jiff::Timestamp;

use super::Setting;
use super::reader::{Problem, Reader};
use crate::prevent::finding::Level;
use crate::prevent::rules;
use crate::yaml::{self, Entry, Node};

pub const WEEK: i64 = 7 * 24 * 3600;
/// Below this, a kubelet restart or a short network drop evicts Pods.
const HASTY: i64 = 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    pub settings: Vec<Setting>,
    pub warnings: Vec<Problem>,
    /// The first of the warnings that would have [`parse_new`] refuse the policy.
    pub blank: Option<Problem>,
}

/// Reads a policy that is in use, stored or in a file. A blank in an exemption matches nothing, and gets a
/// warning: to refuse the policy would take all its other settings away.
///
/// `now` only decides which exemptions are reported as expired.
pub fn parse(text: &str, now: Timestamp) -> Result<Parsed, Vec<Problem>> {
    let Parser { read: Reader { errors, warnings, mut blanks, .. }, settings, .. } = read(text, now);
    if !errors.is_empty() {
        return Err(by_line(errors));
    }
    for blank in &mut blanks {
        blank.cause += ", and a blank in an exemption matches nothing; the rest of the policy applies";
    }
    let blank = blanks.first().cloned();
    Ok(Parsed { settings, warnings: [blanks, warnings].concat(), blank })
}

/// Reads a policy that is being applied, and refuses a blank in an exemption too.
pub fn parse_new(text: &str, now: Timestamp) -> Result<Parsed, Vec<Problem>> {
    let Parser { read: Reader { mut errors, warnings, blanks, .. }, settings, .. } = read(text, now);
    for mut blank in blanks {
        blank.cause += "; fill it in, or leave it out";
        errors.push(blank);
    }
    if !errors.is_empty() {
        return Err(by_line(errors));
    }
    Ok(Parsed { settings, warnings, blank: None })
}

fn by_line(mut problems: Vec<Problem>) -> Vec<Problem> {
    problems.sort_by_key(|problem| problem.line);
    problems
}

fn read(text: &str, now: Timestamp) -> Parser<'_> {
    let mut parser = Parser { read: Reader::new(text), settings: Vec::new(), now };
    let filled = yaml::documents(text).filter(|document| !document.as_ref().is_ok_and(Node::is_null));
    for (index, document) in filled.enumerate() {
        match document {
            Ok(root) if index == 0 => parser.root(&root),
            Ok(root) => parser.reject(root.span.start, "a policy is one YAML document"),
            Err(error) => parser.reject(error.offset, error.cause),
        }
    }
    parser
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
}
