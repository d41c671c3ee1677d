//! Every manifest in `tests/cases` gets the findings of its `# expect:` line.

use std::collections::BTreeSet;
use std::fs;

use outlive_lab::repository;

use crate::cluster::{Cluster, Verdict, shared};

fn expected(manifest: &str) -> BTreeSet<String> {
    let line =
        manifest.lines().find_map(|line| line.strip_prefix("# expect:")).expect("a case says what to expect");
    line.split([',', ' ']).filter(|rule| !["", "none"].contains(rule)).map(str::to_owned).collect()
}

#[test]
fn every_case_gets_its_expected_findings() {
    let files: Vec<_> =
        repository().join("tests/cases").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    let mut mismatches = Vec::new();
    for file in files {
        let manifest = fs::read_to_string(&file).unwrap();
        // A default class would be given to the claims of every other test.
        let own = manifest.contains("is-default-class").then(Cluster::start);
        let namespace = own.as_ref().unwrap_or_else(|| shared()).namespace("enforce");
        let applied = namespace.lab.apply(&namespace.name, &manifest);
        let expected = expected(&manifest);
        if applied.rules() != expected || applied.success() == expected.contains("bare-pod") {
            mismatches.push(format!("{} expects {expected:?} from {applied}", file.display()));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}
