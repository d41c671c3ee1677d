//! Holds today's product to what version 0.1.0 documented and stored. `interface.yaml` records the names, and
//! `formats.yaml` the formats of the add-ons.
//!
//! The rewritten Deployment is tested in `rewrite/stored_deployments.rs`, and the upgrade of the manifests in the tests of
//! `certs-job`.

mod command_line;
mod fencer;
mod installation;
mod manual;
mod monitor;
mod site;
mod stored;
mod tuned_pods;

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::process::Command;

use outlive_lab::{CommandOutput, Metrics, PATIENCE, eventually, repository};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::OUTLIVE;

/// One part of `interface.yaml`, by a path such as `/routes/probes`.
pub fn released<T: DeserializeOwned>(path: &str) -> T {
    part_of(include_str!("interface.yaml"), path)
}

/// One part of `formats.yaml`.
fn stored_format<T: DeserializeOwned>(path: &str) -> T {
    part_of(include_str!("formats.yaml"), path)
}

fn part_of<T: DeserializeOwned>(yaml: &str, path: &str) -> T {
    let record: Value = serde_saphyr::from_str(yaml).unwrap();
    let part = record.pointer(path).unwrap_or_else(|| panic!("the record has no {path}"));
    serde_json::from_value(part.clone()).unwrap()
}

/// The pointers to all the plain values in a document.
fn leaves(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, inner)| leaves(inner, &format!("{at}/{key}"))).collect()
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, inner)| leaves(inner, &format!("{at}/{index}")))
            .collect(),
        _ => vec![at.to_owned()],
    }
}

/// Whether `actual` has each value of `expected` in the same place. It may have more, since a version may add fields.
fn includes(actual: &Value, expected: &Value) -> Result<(), String> {
    for pointer in leaves(expected, "") {
        let (found, wanted) = (actual.pointer(&pointer), expected.pointer(&pointer));
        if found != wanted {
            return Err(format!("{pointer} is {found:?} and not {wanted:?}, in {actual}"));
        }
    }
    Ok(())
}

/// Runs outlive in `tests/fixtures/site`, with an empty kubeconfig.
fn without_a_cluster(line: &str, input: &str) -> CommandOutput {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let mut command = Command::new(OUTLIVE);
    command.args(line.split_whitespace()).env_clear().env("KUBECONFIG", "/dev/null").stdin(stdin);
    let output = command.current_dir(repository().join("tests/fixtures/site")).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    CommandOutput {
        command: line.into(),
        status: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// Waits until a program serves each of its recorded metrics, with all the recorded labels.
fn await_metrics(program: &str, scrape: impl Fn() -> Metrics) {
    for (name, labels) in released::<BTreeMap<String, Vec<String>>>(&format!("/metrics/{program}")) {
        let series = eventually(&format!("the {program} serves {name}"), PATIENCE, || {
            let text = scrape().0;
            text.lines().find(|line| line.split(['{', ' ']).next() == Some(&name)).map(String::from)
        });
        let pairs = series.split(['{', ',']).filter_map(|pair| pair.split_once('='));
        let served: Vec<_> = pairs.map(|(label, _)| label).collect();
        for label in labels {
            assert!(served.contains(&label.as_str()), "{series} lacks {label}");
        }
    }
}
