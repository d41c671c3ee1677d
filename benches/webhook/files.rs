//! Measures `outlive check` beside conftest.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::OUTLIVE;
use crate::measure::{compare, growth, interleaved, program, timed};
use crate::objects::{claim, deployment, pod_spec};

const VARIABLES: usize = 5;

/// Returns ten manifests: a workload for each of the seven rules that warn or deny, a sound one, and two claims.
fn group(number: usize) -> [Value; 10] {
    let name = |role: &str| format!("{role}-{number}");
    let pod = |role, restart: &str| {
        let mut spec = pod_spec(VARIABLES);
        spec["restartPolicy"] = restart.into();
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name(role)}, "spec": spec})
    };
    let [recreate, mut rolling, mut sound, mut pinned, mut tolerant, mut stateful] =
        ["recreate", "rolling", "sound", "pinned", "tolerant", "stateful"]
            .map(|role| deployment(&name(role), VARIABLES));
    rolling["spec"]["strategy"]["type"] = "RollingUpdate".into();
    for each in [&mut sound, &mut pinned, &mut tolerant, &mut stateful] {
        each["spec"]["template"]["spec"] = pod_spec(VARIABLES);
        each["spec"].as_object_mut().unwrap().shift_remove("strategy");
    }
    pinned["spec"]["template"]["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": "edge-1"});
    tolerant["spec"]["template"]["spec"]["tolerations"] =
        json!([{"key": "node.kubernetes.io/unreachable", "operator": "Exists"}]);
    stateful["kind"] = "StatefulSet".into();
    let [first, second] = ["recreate", "rolling"].map(|role| claim(&name(role)));
    [
        recreate,
        rolling,
        sound,
        pinned,
        tolerant,
        stateful,
        pod("bare", "Always"),
        pod("once", "Never"),
        first,
        second,
    ]
}

/// Writes each manifest to a file of its own, in block style.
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
    for (number, object) in (0..manifests / 10).flat_map(group).enumerate() {
        std::fs::write(folder.join(format!("{number}.yaml")), block(&object, "") + "\n").unwrap();
    }
}

pub fn run() {
    let usual = tempfile::tempdir().unwrap();
    let tenfold = tempfile::tempdir().unwrap();
    write(usual.path(), 10_000);
    write(tenfold.path(), 100_000);
    // Without this, the kernel would write the files out during the first rounds, on a core that the contestants need.
    rustix::fs::syncfs(std::fs::File::open(usual.path()).unwrap()).unwrap();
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
    let theirs = ["warnings", "failures"].iter().flat_map(|level| theirs[0][level].as_array().unwrap());
    assert_eq!((ours.len(), &ours), (7000, &theirs.map(|each| text(&each["msg"])).collect()));

    let [ours, conftest, large] = interleaved(9, |contestant| timed(&mut command(contestant)));
    compare("`check`, 10,000 manifests", "s", &ours[0], ("conftest", &conftest[0]), Some(0.1));
    compare("its memory", "MiB", &ours[1], ("conftest", &conftest[1]), None);
    growth("`check`, 100,000 manifests", "s", &large[0], &ours[0], 10.0);
    growth("its memory", "MiB", &large[1], &ours[1], 10.0);
}
