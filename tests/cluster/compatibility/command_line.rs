//! The commands, flags, exit statuses, JSON fields and rules of version 0.1.0.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use outlive_lab::{FENCE_NAMESPACE, repository, workspace_binary};
use serde::Deserialize;
use serde_json::Value;

use super::fencer::store_report;
use super::{released, stored_format, without_a_cluster};
use crate::cluster::{MODE, OUTLIVE, words};
use crate::snapshots::site_in_an_outage;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Usage {
    with: Vec<String>,
    flags: Vec<Flag>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Flag {
    names: Vec<String>,
    takes: Vec<String>,
    repeats: bool,
    default: Option<String>,
    env: Option<String>,
}

impl Flag {
    /// Each name with each value.
    fn spellings(&self) -> Vec<String> {
        if self.takes.is_empty() {
            return self.names.clone();
        }
        let mut spellings = Vec::new();
        for name in &self.names {
            for value in &self.takes {
                spellings.push(format!("{name} {value}"));
            }
        }
        if self.repeats {
            spellings.push(format!("{0} {0}", spellings[0]));
        }
        spellings
    }
}

/// What a line that starts with a program's name prints, or its complaint.
fn run(line: &str) -> Result<String, String> {
    let mut args = line.split_whitespace();
    let name = args.next().unwrap();
    let mut program = Path::new(OUTLIVE).with_file_name(name);
    if !program.exists() {
        program = workspace_binary(name);
    }
    let output = Command::new(program).args(args).env_clear().output().unwrap();
    if output.status.success() {
        Ok(String::from_utf8(output.stdout).unwrap())
    } else {
        Err(String::from_utf8(output.stderr).unwrap())
    }
}

/// The arguments are read in order, so a last `--help` proves the others good and keeps the command from running.
fn parse(line: &str) -> Result<String, String> {
    run(&format!("{line} --help"))
}

/// What the help says of one flag, on one line.
fn entry(help: &str, name: &str) -> String {
    let starts_an_entry = |line: &str| line.starts_with("  -") || line.starts_with("      --");
    let is_this_one =
        |line: &str| starts_an_entry(line) && line.split_whitespace().take(2).any(|word| word == name);
    let mut lines = help.lines().skip_while(|line| !is_this_one(line));
    let mut text = lines.next().unwrap_or_else(|| panic!("{name} is not in: {help}")).to_owned();
    text.extend(lines.take_while(|line| !starts_an_entry(line)));
    words(&text)
}

#[test]
fn every_command_still_takes_its_arguments_flags_and_values() {
    for wrong in ["outlive chek", "outlive check --formt json", "outlive check -o xml", "outlive why a b"] {
        assert!(parse(wrong).is_err(), "{wrong} passes, so this test proves nothing");
    }
    for (command, usage) in released::<BTreeMap<String, Usage>>("/commands") {
        let mut samples = vec![String::new()];
        samples.extend(usage.with);
        samples.extend(usage.flags.iter().flat_map(Flag::spellings));
        for sample in samples {
            assert_eq!(parse(&format!("{command} {sample}")).err(), None, "{command} {sample}");
        }
    }
}

#[test]
fn every_flag_keeps_its_default_and_its_variable() {
    for (command, usage) in released::<BTreeMap<String, Usage>>("/commands") {
        let help = parse(&command).unwrap();
        for flag in usage.flags {
            let entry = entry(&help, &flag.names[0]);
            if let Some(default) = flag.default {
                assert!(entry.contains(&format!("[default: {default}]")), "{command}: {entry}");
            }
            if let Some(variable) = flag.env {
                // The help hides the value of a variable that may hold a password.
                let is_named = ["=", "]"].iter().any(|end| entry.contains(&format!("[env: {variable}{end}")));
                assert!(is_named, "{command}: {entry}");
            }
        }
    }
}

#[test]
fn every_command_keeps_its_exit_statuses() {
    for (line, status) in released::<BTreeMap<String, i32>>("/exitStatuses") {
        let output = without_a_cluster(&line, "");
        assert_eq!(output.status, Some(status), "{output}");
        assert!(!output.stderr.contains("Usage:"), "the line itself was refused: {output}");
    }
}

#[test]
fn a_baseline_may_hold_every_outcome() {
    let status = |outcome: &str| {
        let row = format!(r#"{{"kind": "Pod", "namespace": "shop", "name": "p", "outcome": "{outcome}"}}"#);
        let baseline = format!(r#"{{"workloads": [{row}], "nodes": []}}"#);
        without_a_cluster("what-if --from k3s.yaml --fail-on never --baseline -", &baseline).status
    };
    assert_eq!(status("no-such-outcome"), Some(2));
    for outcome in released::<Vec<String>>("/outcomes") {
        assert_eq!(status(&outcome), Some(0), "{outcome}");
    }
}

#[test]
fn the_annotation_still_declares_what_a_workload_needs() {
    let site = std::fs::read_to_string(repository().join("tests/fixtures/site/k3s.yaml")).unwrap();
    let waits =
        |dump: &str| without_a_cluster("what-if --from - -o json", dump).stdout.contains("waits-for-service");
    let annotation: String = released("/metadata/needs");
    assert!(waits(&site));
    assert!(!waits(&site.replace(&annotation, "example.com/other")));
}

/// The types of all the values at a path, which passes through lists.
fn types_at(value: &Value, path: &[&str]) -> Vec<&'static str> {
    match (value, path) {
        (Value::Array(items), _) => items.iter().flat_map(|item| types_at(item, path)).collect(),
        (_, [key, rest @ ..]) => value.get(key).map(|inner| types_at(inner, rest)).unwrap_or_default(),
        (Value::Null, []) => vec!["null"],
        (Value::Bool(_), []) => vec!["boolean"],
        (Value::Number(_), []) => vec!["number"],
        (Value::String(_), []) => vec!["string"],
        (Value::Object(_), []) => vec!["object"],
    }
}

#[test]
fn every_json_field_is_still_there_with_its_type() {
    let lab = site_in_an_outage();
    let mut reports: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    let mut report = |command, args: &str| {
        let output = lab.run(OUTLIVE, &format!("{command} {args} --format json"), &lab.kubeconfig());
        let json = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON from {output}"));
        reports.entry(command).or_default().push(json);
    };
    let site = "tests/fixtures/site";
    report("check", &format!("{site}/deploy {site}/broken --policy {site}/policy.yaml --exclude nothing"));
    report("what-if", &format!("--from {site}/dump.yaml"));
    report("what-if", &format!("server --from {site}/dump.yaml"));
    report("what-if", &format!("--from {site}/k3s.yaml"));
    report("what-if", &format!("k3s-2 --release-after 60 --from {site}/k3s.yaml"));
    report("what-if", &format!("k3s-1 --drain --from {site}/k3s.yaml"));
    report("scan", "-A");
    report("tune", "-A --dry-run");
    report("why", "");
    report("status", "");
    let _webhook = lab.install(OUTLIVE);
    report("status", "");
    lab.kubectl(&format!("label namespaces --all {MODE}-")).ok();
    report("status", "");
    lab.namespace(FENCE_NAMESPACE, &[]);
    for command in ["what-if", "why", "status"] {
        store_report(&lab, FENCE_NAMESPACE, &stored_format("/fencer/report"));
        report(command, "");
    }

    for (command, fields) in released::<BTreeMap<String, BTreeMap<String, Vec<String>>>>("/json") {
        let reports = Value::from(reports[command.as_str()].clone());
        for (expected, paths) in fields {
            for path in paths {
                let types = types_at(&reports, &path.split('.').collect::<Vec<_>>());
                assert!(types.contains(&expected.as_str()), "{command}: {path} is no {expected}: {types:?}");
            }
        }
    }
}

/// Today's rules, with their default levels.
fn rules() -> BTreeMap<String, String> {
    let list = run("outlive explain").unwrap();
    let mut rules = BTreeMap::new();
    for line in list.lines().take_while(|line| !line.is_empty()) {
        let mut columns = line.split_whitespace().map(String::from);
        rules.insert(columns.next().unwrap(), columns.next().unwrap());
    }
    rules
}

#[test]
fn every_rule_keeps_its_id_and_its_default_level() {
    let today = rules();
    for (id, level) in released::<BTreeMap<String, String>>("/rules") {
        assert_eq!(today.get(&id), Some(&level), "{id}");
    }
}

#[test]
fn no_new_rule_denies_by_default_and_the_changelog_names_each_that_warns() {
    let changelog = include_str!("../../../CHANGELOG.md");
    let old: BTreeMap<String, String> = released("/rules");
    for (id, level) in rules().iter().filter(|(id, _)| !old.contains_key(*id)) {
        assert_ne!(level, "deny", "{id} would refuse what 0.1.0 admitted");
        if level == "warn" {
            assert!(changelog.contains(&format!("`{id}`")), "CHANGELOG.md does not announce {id}");
        }
    }
}
