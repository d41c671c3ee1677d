//! Tests the chart's schema with the real helm. It must refuse a mistake, and nothing that outlive accepts.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use outlive_lab::{CommandOutput, install_programs, repository};
use outlive_model::yaml::documents;
use serde_json::{Map, Value, json};

use crate::{finish, folder, outlive};

fn helm_template(values: &str, flags: &[&str]) -> CommandOutput {
    let files = folder(&[("values.yaml", values)]);
    let args = [&["template", "-n", "outlive-system", "-f", "values.yaml", "outlive"], flags].concat();
    let mut command = Command::new(install_programs().join("helm"));
    command.args(&args).arg(repository().join("manifests/chart"));
    command.current_dir(files.path()).env("KUBECONFIG", "/dev/null");
    finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), &args)
}

fn with_fence_config(config: &Value) -> String {
    json!({"fence": {"enabled": true, "config": config}}).to_string()
}

fn yaml(text: &str) -> Value {
    documents(text).next().unwrap().unwrap().to_json()
}

fn paths_in(folder: &str) -> Vec<PathBuf> {
    repository().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_mistake_in_a_policy_or_in_the_fencers_configuration_fails_helm() {
    for (values, named) in [
        ("fence: {config: {version: 1, onLos: release}}", "onLos"),
        ("fence: {config: {version: 1, onLoss: relaese}}", "onLoss"),
        ("fence: {config: {onLoss: release}}", "version"),
        ("fence: {config: {version: 1, nodes: {a: {power: [{shely: {url: x}}]}}}}", "shely"),
        ("fence: {config: {version: 1, nodes: {a: {power: [{tasmota: {url: x, relay: 0}}]}}}}", "relay"),
        ("policies: {edge: {rules: {bare-pods: warn}}}", "bare-pods"),
        ("policies: {edge: {rules: {host-path: rewrite}}}", "host-path"),
        ("policies: {edge: {exemptions: [{namespace: [shop]}]}}", "namespace"),
        ("policies: {edge: {exemptions: [{until: tomorrow}]}}", "until"),
    ] {
        let output = helm_template(values, &[]).failed();
        assert!(output.stderr.contains("schema") && output.stderr.contains(named), "{values}: {output}");
    }
}

#[test]
fn check_finds_in_helms_output_what_the_schema_cannot() {
    let values = with_fence_config(&json!({"version": 1, "suspectAfter": 90, "forceAfter": 60}));
    let rendered = helm_template(&values, &[]).ok().stdout.clone();
    let line = 1 + rendered.lines().position(|line| line.trim() == "suspectAfter: 90").unwrap();
    assert_eq!(super::error_lines(&rendered), [line as u64]);
}

#[test]
fn the_values_of_each_released_chart_and_the_ready_made_policies_pass() {
    for version in paths_in("certs-job/tests/install/released") {
        let values = fs::read_to_string(version.join("values.yaml")).unwrap();
        helm_template(&values, &["--set", "fence.enabled=true"]).ok();
    }
    let mut policies = Map::new();
    for path in paths_in("policies") {
        let map = yaml(&fs::read_to_string(path).unwrap());
        let policy = yaml(map["data"]["policy.yaml"].as_str().unwrap());
        policies.insert(map["metadata"]["name"].as_str().unwrap().into(), policy);
    }
    let output = helm_template(&json!({"policies": policies}).to_string(), &[]);
    assert!(output.ok().stdout.contains("bare-pod: rewrite"));
}

#[test]
fn the_blanks_and_the_loose_types_that_outlive_reads_pass() {
    let policy = "{version: null, rules: {bare-pod: null}, tolerations: {stateless: null}, exemptions: [null, {}, \
        {namespaces: [], users: [ada, '', null], groups: ' ', rules: {}, selector: {}, until: '', reason: 7}, \
        {selector: {matchExpressions: [{key: a, operator: Exists, values: []}]}}, \
        {selector: {matchLabels: {a: null}, matchExpressions: null}, until: 2099-3-1, reason: yes}]}";
    let files = folder(&[("policy.yaml", policy)]);
    outlive(&["check", "--policy", files.path().join("policy.yaml").to_str().unwrap(), "-"], "").ok();
    helm_template(&format!("policies: {{loose: {policy}, empty: {{}}}}"), &[]).ok();
    for config in [
        "{version: 1, mode: null, nodes: null, bootGrace: 0}",
        "{version: 1, nodes: {a: {verified: null, power: [\
            {shelly: null, command: {agent: x, options: {a: 1, b: true, c: d}, secretOptions: null}}, \
            {proxmox: {url: 'https://a', vmid: 999999999, credentials: c, caFile: d, pinSha256: []}}]}}}",
    ] {
        outlive(&["fence", "check", "-"], config).ok();
        let rendered = helm_template(&with_fence_config(&yaml(config)), &[]);
        outlive(&["fence", "check", "-"], &rendered.ok().stdout).ok();
    }
}

#[test]
fn the_manuals_examples_pass() {
    let mut policies = Map::new();
    let mut devices = Vec::new();
    let mut configs = Vec::new();
    for page in ["policies", "fence", "devices", "watchdog", "home-assistant"] {
        let text = fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
        for block in text.split("```yaml\n").skip(1) {
            let example = yaml(block.split("```").next().unwrap());
            if example.get("exemptions").is_some() {
                policies.insert(format!("example-{}", policies.len()), example);
            } else if example.get("nodes").is_some() && example.get("version").is_some() {
                configs.push(example);
            } else if let Value::Array(entries) = example {
                devices.extend(entries);
            }
        }
    }
    assert!(!policies.is_empty() && !configs.is_empty() && devices.len() >= 6);
    helm_template(&json!({"policies": policies}).to_string(), &[]).ok();
    configs.push(json!({"version": 1, "nodes": {"a": {"power": devices}}}));
    for config in configs {
        helm_template(&with_fence_config(&config), &[]).ok();
    }
}
