//! Tests a notification Secret that appears, changes and vanishes while one monitor keeps running.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use super::hook::MockHook;
use super::{await_metric, stored};
use crate::cluster::OUTLIVE;

const TOKEN: &str = "Zq8wLm3secret";
const KEYS: [&str; 3] = ["url", "format", "heartbeat-url"];

/// Replaces all files at once, by the kubelet's swap of the link `..data`.
fn mount(folder: &Path, data: &[(&str, &str)]) {
    let version = tempfile::Builder::new().prefix("..").tempdir_in(folder).unwrap().keep();
    for (key, value) in data {
        fs::write(version.join(key), format!("{value}\n")).unwrap();
    }
    for key in KEYS.iter().filter(|key| !folder.join(key).is_symlink()) {
        symlink(Path::new("..data").join(key), folder.join(key)).unwrap();
    }
    symlink(&version, folder.join("..data_tmp")).unwrap();
    fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
}

fn add_an_unreachable_node(lab: &Lab, name: &str) {
    let ready = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": Timestamp::now()});
    let node = json!({"metadata": {"name": name}, "status": {"conditions": [ready]}});
    lab.api().post("/api/v1/nodes", &node).unwrap().text().unwrap();
}

#[test]
fn a_new_changed_wrong_or_deleted_secret_needs_no_restart_and_loses_no_message() {
    let lab = Lab::start();
    lab.install_monitor("monitor.yaml");
    let secret = tempfile::tempdir().unwrap();
    let secret = secret.path();
    let monitor = lab.monitor(OUTLIVE, &format!("--interval 1 --notify-dir '{}'", secret.display()));
    let await_log = |words: &str| {
        eventually(&format!("the log has {words}"), PATIENCE, || monitor.process.logs().contains(words))
    };
    let [first, second, heartbeat] = [(); 3].map(|()| MockHook::start());
    let url = |hook: &MockHook| format!("{}/{TOKEN}", hook.url);

    mount(secret, &[("url", &url(&first)), ("heartbeat-url", &url(&heartbeat))]);
    heartbeat.await_requests(1);
    add_an_unreachable_node(&lab, "one");
    first.await_message("one is down");

    // Both new values are wrong, so both old ones stay in use.
    mount(secret, &[("url", &format!("ntfy.example/{TOKEN}")), ("heartbeat-url", TOKEN)]);
    first.await_message("/url takes a URL that starts with https://");
    await_metric(&monitor, "outlive_monitor_problems", &[], 2.0);
    heartbeat.await_requests(heartbeat.requests().len() + 2);
    add_an_unreachable_node(&lab, "two");
    first.await_message("two is down");

    mount(secret, &[]);
    await_log("URL was removed");
    add_an_unreachable_node(&lab, "three");
    eventually("the message is stored", PATIENCE, || {
        stored(&lab, NAMESPACE, "messages.json")["waiting"].to_string().contains("three is down")
    });
    await_metric(&monitor, "outlive_monitor_problems", &[], 1.0);
    let heartbeats = heartbeat.requests().len();

    mount(secret, &[("url", &url(&second)), ("format", "json")]);
    second.await_message("three is down");
    await_metric(&monitor, "outlive_monitor_problems", &[], 0.0);
    assert!(second.taken().iter().all(|body| serde_json::from_str::<Value>(body).is_ok()));
    assert!(!first.taken().concat().contains("three is down"));
    assert_eq!(heartbeat.requests().len(), heartbeats);
    for text in [monitor.process.logs(), monitor.page(), first.taken().concat()] {
        assert!(!text.contains(TOKEN), "{text}");
    }
}

#[test]
fn a_monitor_that_starts_with_a_wrong_secret_sends_no_heartbeat_and_keeps_its_messages() {
    let lab = Lab::start();
    lab.install_monitor("monitor.yaml");
    add_an_unreachable_node(&lab, "one");
    let (secret, hook, heartbeat) = (tempfile::tempdir().unwrap(), MockHook::start(), MockHook::start());
    mount(secret.path(), &[("url", &hook.url), ("format", TOKEN), ("heartbeat-url", &heartbeat.url)]);
    let monitor = lab.monitor(OUTLIVE, &format!("--interval 1 --notify-dir '{}'", secret.path().display()));
    await_metric(&monitor, "outlive_monitor_problems", &[], 1.0);
    let logs = monitor.process.logs();
    assert!(
        logs.contains("/format must hold one of these formats: text,") && !logs.contains(TOKEN),
        "{logs}"
    );

    eventually("the message is stored", PATIENCE, || {
        stored(&lab, NAMESPACE, "messages.json")["waiting"].to_string().contains("one is down")
    });
    // A monitor with fresh data would call the heartbeat URL twice in this time.
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(heartbeat.requests().len(), 0);

    mount(secret.path(), &[("url", &hook.url), ("heartbeat-url", &heartbeat.url)]);
    hook.await_message("one is down");
    heartbeat.await_requests(1);
}

#[test]
fn the_test_message_finds_the_secret_and_a_flag_wins_over_its_file() {
    let (secret, in_the_file, in_the_flag) =
        (tempfile::tempdir().unwrap(), MockHook::start(), MockHook::start());
    mount(secret.path(), &[("url", &in_the_file.url), ("format", "json")]);
    for flags in [vec![], vec!["--notify", &in_the_flag.url, "--notify-format", "text"]] {
        let mut command = Command::new(OUTLIVE);
        command.args(["monitor", "--test-notify"]).args(flags);
        let output = command.env("KUBECONFIG", "/dev/null").env("OUTLIVE_NOTIFY_DIR", secret.path()).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }
    let first_letters =
        |hook: &MockHook| Vec::from_iter(hook.taken().iter().map(|body| body[..1].to_owned()));
    assert_eq!(first_letters(&in_the_file), ["{"]);
    assert_eq!(first_letters(&in_the_flag), ["T"]);
}
