//! `outlive check` beside conftest.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::OUTLIVE;
use crate::measure::{compare, growth, interleaved, program, timed};
use crate::objects::{claim, deployment};

/// Half are Deployments and half their claims, a file each, in block style.
fn write(folder: &Path, manifests: usize) {
    fn block(value: &Value, pad: &str) -> String {
        let inner = format!("{pad}  ");
        match value {
            Value::Object(map) => {
                map.iter().map(|(key, value)| format!("\n{pad}{key}:{}", block(value, &inner))).collect()
            }
            Value::Array(items) => {
                items.iter().map(|item| format!("\n{pad}- {}", block(item, &inner).trim_start())).collect()
            }
            scalar => format!(" {scalar}"),
        }
    }
    for number in 0..manifests / 2 {
        let name = format!("app-{number}");
        for (suffix, object) in [("deployment", deployment(&name, 5)), ("claim", claim(&name))] {
            std::fs::write(folder.join(format!("{name}-{suffix}.yaml")), block(&object, "") + "\n").unwrap();
        }
    }
}

pub fn run() {
    let (usual, tenfold) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    write(usual.path(), 10_000);
    write(tenfold.path(), 100_000);
    let command = |contestant: usize| {
        let mut command = Command::new(if contestant == 1 { program("conftest") } else { OUTLIVE.into() });
        match contestant {
            1 => command.args(["test", "--combine", "-o", "json", "-p", "benches/webhook/files.rego"]),
            _ => command.args(["check", "--no-notes", "-o", "json"]),
        };
        command.arg(if contestant == 2 { tenfold.path() } else { usual.path() });
        command
    };
    let [ours, theirs] = [0, 1].map(|contestant| {
        serde_json::from_slice::<Value>(&command(contestant).output().unwrap().stdout).unwrap()
    });
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let ours: BTreeSet<_> = ours["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| format!("{}: {}", text(&each["rule"]), text(&each["name"])))
        .collect();
    assert_eq!(
        (ours.len(), &ours),
        (5000, &theirs[0]["warnings"].as_array().unwrap().iter().map(|each| text(&each["msg"])).collect())
    );

    let [ours, conftest, large] = interleaved(9, |contestant| timed(&mut command(contestant)));
    compare("`check`, 10,000 manifests", "s", &ours[0], ("conftest", &conftest[0]), Some(0.1));
    compare("its memory", "MiB", &ours[1], ("conftest", &conftest[1]), None);
    growth("`check`, 100,000 manifests", "s", &large[0], &ours[0], 10.0);
    growth("its memory", "MiB", &large[1], &ours[1], 10.0);
}
