//! Turns a policy's text into settings, with the checks and warnings that its types cannot express.

mod exemptions;

use jiff::Timestamp;
use outlive_model::text::{nearest, quoted};
use outlive_model::yaml::config::{ConfigLines, ConfigProblem, ConfigTree};

use super::document::{PolicyYaml, SecondsByTaintYaml, TolerationsYaml};
use super::values::{Levels, TolerationSeconds};
use super::{NAME, PolicySetting};

/// With fewer seconds, a kubelet restart or a short network outage evicts Pods.
const MIN_SAFE_SECONDS: i64 = 10;
/// More errors or warnings than this would hide the first one.
const MAX_PROBLEMS: usize = 10;

#[derive(Debug, Clone, PartialEq)]
pub struct ParsedPolicy {
    pub settings: Vec<PolicySetting>,
    pub warnings: Vec<ConfigProblem>,
    /// This is the first warning about a blank. [`parse_new`] would refuse the policy for it.
    pub blank: Option<ConfigProblem>,
}

/// Reads a policy that is in use, from the cluster or a file. A blank in an exemption matches nothing, and gets only
/// a warning. Refusing the policy would also drop all its other settings.
///
/// `now` only decides which exemptions are reported as expired.
pub fn parse(text: &str, now: Timestamp) -> Result<ParsedPolicy, Vec<ConfigProblem>> {
    read(&ConfigTree::parse(text, NAME).map_err(|problem| vec![problem])?, now)
}

/// Does the same as [`parse`], for a policy that may be a part of a file.
pub fn read(tree: &ConfigTree, now: Timestamp) -> Result<ParsedPolicy, Vec<ConfigProblem>> {
    let PolicyChecker { settings, errors, warnings, mut blanks, .. } = check(tree, now)?;
    if !errors.is_empty() {
        return Err(errors);
    }
    for blank in &mut blanks {
        blank.cause += ", and a blank in an exemption matches nothing; the rest of the policy applies";
    }
    let blank = blanks.first().cloned();
    Ok(ParsedPolicy { settings, warnings: [blanks, warnings].concat(), blank })
}

/// Reads a policy that is being applied, and refuses a blank in an exemption too.
pub fn parse_new(text: &str, now: Timestamp) -> Result<ParsedPolicy, Vec<ConfigProblem>> {
    read_new(&ConfigTree::parse(text, NAME).map_err(|problem| vec![problem])?, now)
}

/// Does the same as [`parse_new`], for a policy that may be a part of a file.
pub fn read_new(tree: &ConfigTree, now: Timestamp) -> Result<ParsedPolicy, Vec<ConfigProblem>> {
    let PolicyChecker { settings, mut errors, warnings, blanks, .. } = check(tree, now)?;
    for mut blank in blanks {
        blank.cause += "; fill it in, or leave it out";
        errors.push(blank);
    }
    if !errors.is_empty() {
        errors.sort_by_key(|problem| problem.line);
        return Err(errors);
    }
    Ok(ParsedPolicy { settings, warnings, blank: None })
}

/// Checks only the keys and their values, for a policy of which some parts are not known.
pub fn check_part(tree: &ConfigTree) -> Result<(), ConfigProblem> {
    tree.read::<PolicyYaml>(NAME).map(drop)
}

fn check<'a>(tree: &ConfigTree<'a>, now: Timestamp) -> Result<PolicyChecker<'a>, Vec<ConfigProblem>> {
    let (document, lines) = tree.read(NAME).map_err(|problem| vec![problem])?;
    let mut checker = PolicyChecker {
        lines,
        now,
        settings: Vec::new(),
        errors: Vec::new(),
        warnings: Vec::new(),
        blanks: Vec::new(),
    };
    checker.document(document);
    for problems in [&mut checker.errors, &mut checker.warnings, &mut checker.blanks] {
        problems.sort_by_key(|problem| problem.line);
    }
    Ok(checker)
}

struct PolicyChecker<'a> {
    lines: ConfigLines<'a>,
    now: Timestamp,
    settings: Vec<PolicySetting>,
    errors: Vec<ConfigProblem>,
    warnings: Vec<ConfigProblem>,
    /// These parts of exemptions were left blank.
    blanks: Vec<ConfigProblem>,
}

impl PolicyChecker<'_> {
    fn reject(&mut self, path: &[&str], cause: &str) {
        if self.errors.len() < MAX_PROBLEMS {
            self.errors.push(ConfigProblem { line: self.lines.of(path), cause: cause.into() });
        }
    }

    fn warn(&mut self, path: &[&str], cause: String) {
        if self.warnings.len() < MAX_PROBLEMS {
            self.warnings.push(ConfigProblem { line: self.lines.of(path), cause });
        }
    }

    fn blank(&mut self, path: &[&str], what: &str) {
        if self.blanks.len() < MAX_PROBLEMS {
            self.blanks.push(ConfigProblem { line: self.lines.of(path), cause: format!("{what} is blank") });
        }
    }

    fn document(&mut self, document: PolicyYaml) {
        if let Some(Levels(levels)) = document.rules {
            self.settings.extend(levels);
        }
        if let Some(tolerations) = document.tolerations {
            self.tolerations(tolerations);
        }
        if let Some(on) = document.spread_replicas {
            self.settings.push(PolicySetting::SpreadReplicas(on));
        }
        if let Some(on) = document.cluster.and_then(|cluster| cluster.releases_dead_nodes) {
            self.settings.push(PolicySetting::ReleasesDeadNodes(on));
        }
        if let Some(on) = document.builtin_exemptions {
            self.settings.push(PolicySetting::BuiltinExemptions(on));
        }
        if let Some(on) = document.annotation_exemptions {
            self.settings.push(PolicySetting::AnnotationExemptions(on));
        }
        for (index, exemption) in document.exemptions.into_iter().flatten().enumerate() {
            self.exemption(&["exemptions", &index.to_string()], exemption);
        }
    }

    fn tolerations(&mut self, tolerations: TolerationsYaml) {
        if let Some(seconds) = tolerations.stateless {
            self.seconds_by_taint("stateless", seconds, PolicySetting::Stateless);
        }
        if let Some(seconds) = tolerations.stateful {
            self.seconds_by_taint("stateful", seconds, PolicySetting::Stateful);
        }
        if let Some(TolerationSeconds(seconds)) = tolerations.cluster_default {
            self.settings.push(PolicySetting::ClusterDefault(seconds));
        }
        if let Some(kinds) = tolerations.owner_kinds {
            self.owner_kinds(kinds);
        }
    }

    fn seconds_by_taint(
        &mut self,
        section: &str,
        given: SecondsByTaintYaml,
        setting: fn(usize, i64) -> PolicySetting,
    ) {
        let by_taint = [("notReady", given.not_ready), ("unreachable", given.unreachable)];
        for (taint, (key, seconds)) in by_taint.into_iter().enumerate() {
            let Some(TolerationSeconds(seconds)) = seconds else { continue };
            if seconds < MIN_SAFE_SECONDS {
                let cause =
                    format!("{key} is under {MIN_SAFE_SECONDS} s, so a brief network drop evicts Pods");
                self.warn(&["tolerations", section, key], cause);
            }
            self.settings.push(setting(taint, seconds));
        }
    }

    fn owner_kinds(&mut self, kinds: Vec<String>) {
        for kind in &kinds {
            if let Some(cause) = why_nothing_is_tuned(kind) {
                self.warn(&["tolerations", "ownerKinds"], cause);
            }
        }
        self.settings.push(PolicySetting::OwnerKinds(kinds));
    }
}

/// Returns why an entry of `ownerKinds` has no effect. An unknown kind passes, since an operator may define it.
fn why_nothing_is_tuned(kind: &str) -> Option<String> {
    const OWNERS: [&str; 4] = ["ReplicaSet", "ReplicationController", "StatefulSet", "Job"];
    let cause = match kind {
        "Deployment" | "Rollout" => "does not own Pods itself; list ReplicaSet",
        "DeploymentConfig" => "does not own Pods itself; list ReplicationController",
        "CronJob" => "does not own Pods itself; list Job",
        "DaemonSet" => "Pods are never tuned",
        _ => {
            let meant = nearest(kind, OWNERS).filter(|owner| *owner != kind)?;
            return Some(format!("{} is not a built-in kind; did you mean {}?", quoted(kind), quoted(meant)));
        }
    };
    Some(format!("{kind} {cause}"))
}
