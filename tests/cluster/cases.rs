//! Every manifest in `tests/cases` gets the findings of its `# expect:` line.

use std::collections::BTreeSet;
use std::fs;

use outlive_lab::repository;

use crate::cluster::{AdmissionOutput, OUTLIVE, TestCluster, shared};

fn expected(manifest: &str) -> BTreeSet<String> {
    let line =
        manifest.lines().find_map(|line| line.strip_prefix("# expect:")).expect("a case says what to expect");
    line.split([',', ' ']).filter(|rule| !["", "none"].contains(rule)).map(str::to_owned).collect()
}

fn reported(output: &outlive_lab::CommandOutput) -> BTreeSet<String> {
    let report: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap().into())
        .collect()
}

#[test]
fn every_case_gets_its_expected_findings_from_the_webhook_check_and_scan() {
    let files: Vec<_> =
        repository().join("tests/cases").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    let mut mismatches = Vec::new();
    for file in files {
        let manifest = fs::read_to_string(&file).unwrap();
        // A default class would be given to the claims of every other test.
        let own = manifest.contains("is-default-class").then(TestCluster::start);
        let namespace = own.as_ref().unwrap_or_else(|| shared()).namespace("enforce");
        let applied = namespace.lab.apply(&namespace.name, &manifest);
        let expected = expected(&manifest);
        if applied.rules() != expected || applied.success() == expected.contains("bare-pod") {
            mismatches.push(format!("{} expects {expected:?} from {applied}", file.display()));
        }
        let checked = namespace.lab.run(
            OUTLIVE,
            &format!("check --no-notes -o json '{}'", file.display()),
            &namespace.lab.kubeconfig(),
        );
        let scanned = namespace.outlive("scan --no-notes -o json");
        // What was denied is not in the cluster to be scanned.
        let stored = expected.iter().filter(|rule| *rule != "bare-pod").cloned().collect();
        if reported(&checked) != expected || reported(&scanned) != stored {
            mismatches.push(format!("{} expects {expected:?} from {checked} and {scanned}", file.display()));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}
