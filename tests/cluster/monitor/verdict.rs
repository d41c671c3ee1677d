//! Tests the monitor's verdict, and its messages about the verdict and about a power device.

use jiff::Timestamp;
use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use super::hook::MockHook;
use super::{FLAGS, await_metric, stored};
use crate::cluster::OUTLIVE;

const NOT_READY: &str = "The site is no longer ready";
const READY: &str = "The site is ready";
const OUT_OF_REACH: &str = "outlive cannot read the power device of a.";
const ANSWERS: &str = "outlive can read the power device of a again.";

/// Writes what a fencer on `b` would report about `a`.
fn report_as_the_fencer(lab: &Lab, node: &Value) {
    let report = json!({
        "version": 1, "at": Timestamp::now(), "node": "b", "mode": "enforce", "paused": false, "suspectAfter": 20,
        "forceAfter": 180, "onLoss": "wait", "problems": [], "warnings": [], "nodes": {"a": node},
    });
    let map = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "outlive-fence-replicas"},
        "data": {"replica": report.to_string()},
    });
    lab.apply("default", &map.to_string()).ok();
}

#[test]
fn a_change_of_the_verdict_or_of_a_device_is_posted_once_and_stale_data_is_never_ready() {
    let lab = &Lab::builder().nodes(&["a", "b"]).start();
    lab.install_monitor("monitor.yaml");
    let hook = MockHook::start();
    let flags = format!("{FLAGS} --notify-after 2s --fence-namespace default --notify {}", hook.url);
    let start = || lab.monitor(OUTLIVE, &flags);
    let [mut first, second] = [start(), start()];
    await_metric(&first, "outlive_site_ready", &[], 1.0);

    lab.kubectl("run bare -n default --image app:1").ok();
    hook.await_message(NOT_READY);
    assert!(first.metrics().0.contains("\noutlive_site_ready 0\n"));
    first.process.stop();
    let restarted = start();

    let cause = json!({"code": "device-unreadable", "text": "the plug cannot be read: timed out"});
    let unread = json!({"phase": "heard", "wiring": "plug", "noRelease": cause});
    let read = json!({"phase": "heard", "wiring": "plug", "power": "on"});
    for (node, text) in [(unread, OUT_OF_REACH), (read, ANSWERS)] {
        eventually(text, PATIENCE, || {
            report_as_the_fencer(lab, &node);
            hook.taken().iter().any(|message| message.starts_with(text))
        });
    }
    lab.kubectl("delete -n default configmap/outlive-fence-replicas pod/bare").ok();
    hook.await_message(READY);
    eventually("no message waits", PATIENCE, || {
        stored(lab, NAMESPACE, "messages.json")["waiting"] == json!([])
    });

    let posted = hook.taken();
    assert_eq!(posted.len(), 4, "{posted:#?}");
    for (message, start) in posted.iter().zip([NOT_READY, OUT_OF_REACH, ANSWERS, READY]) {
        assert!(message.starts_with(start), "{posted:#?}");
    }
    assert!(posted[0].contains("default/bare") && posted[1].contains("timed out"), "{posted:#?}");

    drop(second);
    await_metric(&restarted, "outlive_site_ready", &[], 1.0);
    lab.stop_api_server();
    await_metric(&restarted, "outlive_monitor_stale", &[], 1.0);
    assert!(restarted.metrics().0.contains("\noutlive_site_ready 0\n"));
}

#[test]
#[ignore = "slow"]
fn slow_a_webhook_that_is_registered_but_not_reached_is_never_ready() {
    let lab = &Lab::builder().nodes(&["a", "b"]).start();
    let webhook = lab.install(OUTLIVE);
    lab.install_monitor("monitor.yaml");
    let monitor = lab.monitor(OUTLIVE, &format!("{FLAGS} --within 10m"));
    let await_text = |text: &str| eventually(text, PATIENCE, || monitor.page().contains(text));
    await_metric(&monitor, "outlive_site_ready", &[], 1.0);
    await_text("whether the webhook tunes a new Pod");

    let set_bundle = |bundle: &str| {
        let patch = json!([{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}]);
        lab.kubectl(&format!("patch mutatingwebhookconfiguration outlive --type json -p '{patch}'")).ok();
    };
    let read = lab
        .kubectl("get mutatingwebhookconfiguration outlive -o jsonpath={.webhooks[0].clientConfig.caBundle}");
    set_bundle("");
    await_text("the caBundle of the mutating webhook");
    set_bundle(read.stdout.trim());
    await_metric(&monitor, "outlive_site_ready", &[], 1.0);

    // The webhook's simulated Pods stay Ready, so only a dry run shows that nothing answers.
    drop(webhook);
    await_metric(&monitor, "outlive_site_ready", &[], 0.0);
    await_text("it does not reach the validating webhook");
    for command in ["doctor", "what-if -o html"] {
        let output = lab.run(OUTLIVE, command, &lab.kubeconfig());
        assert!(output.stdout.contains("Repair the webhook"), "{output}");
    }
    let record = lab.kubectl(&format!("get configmap outlive-outages -n {NAMESPACE} -o yaml"));
    assert!(record.success() && !record.stdout.contains("outlive.dev/probe"), "{record}");
}
