//! Tests the safety checks and the output of `outlive release`. No controller runs, so each Node and Lease stays as
//! the test writes it.

use std::thread;
use std::time::Duration;

use outlive_lab::{CommandOutput, Lab, PATIENCE, eventually, has_taint};
use serde_json::{Value, json};

use crate::cluster::{OUTLIVE, words};
use crate::objects::{WithField, pod};

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
const LONG_AGO: &str = "2001-01-01T00:00";
const FAR_AHEAD: &str = "2099-01-01T00:00";

fn outlive(lab: &Lab, args: &str) -> CommandOutput {
    lab.run(OUTLIVE, args, &lab.kubeconfig())
}

#[track_caller]
fn assert_refused(output: CommandOutput, expected: &str) {
    assert!(output.status == Some(2) && output.stderr.contains(expected), "{output}");
}

fn add_node(lab: &Lab, name: &str, ready: &str) {
    let node =
        json!({"metadata": {"name": name}, "spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
    lab.api().post("/api/v1/nodes", &node).unwrap().text().unwrap();
    post_status(lab, name, ready, &format!("{LONG_AGO}:00Z"));
}

fn post_status(lab: &Lab, node: &str, ready: &str, time: &str) {
    let status = json!({"status": {"nodeInfo": {"bootID": "first"}, "conditions": [{"type": "Ready", "status": ready, "lastHeartbeatTime": time}]}});
    lab.api().patch(&format!("/api/v1/nodes/{node}/status"), &status).unwrap().text().unwrap();
}

fn renew_lease(lab: &Lab, node: &str, time: &str) {
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": node},
        "spec": {"renewTime": time, "leaseDurationSeconds": 40},
    });
    lab.apply("kube-node-lease", &lease.to_string()).ok();
}

fn taints(lab: &Lab, node: &str) -> Vec<Value> {
    let node = lab.get(&format!("node {node}"));
    node["spec"]["taints"].as_array().unwrap().iter().map(|taint| taint["key"].clone()).collect()
}

fn is_released(lab: &Lab, node: &str) -> bool {
    has_taint(&lab.get(&format!("node {node}")), OUT_OF_SERVICE)
}

/// Runs `release`, and meanwhile calls `heartbeat` every 10 s, as a kubelet would. Its argument is the seconds so far.
fn release_while(lab: &Lab, node: &str, heartbeat: impl Fn(u64) + Sync) -> CommandOutput {
    thread::scope(|scope| {
        let release = scope.spawn(|| outlive(lab, &format!("release {node} --powered-off --timeout 0")));
        for second in 1..60 {
            thread::sleep(Duration::from_secs(1));
            if release.is_finished() {
                break;
            }
            if second % 10 == 0 {
                heartbeat(second);
            }
        }
        release.join().unwrap()
    })
}

#[test]
fn a_node_counts_as_running_while_its_lease_or_its_status_changes_whatever_its_clock_says() {
    let lab = &Lab::start();
    for (node, ready) in [
        ("ready", "True"),
        ("sick", "False"),
        ("slow", "Unknown"),
        ("leaseless", "Unknown"),
        ("fast", "Unknown"),
        ("busy", "Unknown"),
    ] {
        add_node(lab, node, ready);
    }
    renew_lease(lab, "slow", &format!("{LONG_AGO}:00.000000Z"));
    renew_lease(lab, "fast", &format!("{FAR_AHEAD}:00.000000Z"));
    assert_refused(outlive(lab, "release ready --powered-off"), "it is Ready");
    assert_refused(outlive(lab, "release sick --powered-off"), "itself reports NotReady");
    thread::scope(|scope| {
        scope.spawn(|| {
            let heartbeat = |second| renew_lease(lab, "slow", &format!("{LONG_AGO}:{second}.000000Z"));
            assert_refused(release_while(lab, "slow", heartbeat), "renewed its Lease");
        });
        scope.spawn(|| {
            let heartbeat =
                |second| post_status(lab, "leaseless", "Unknown", &format!("{LONG_AGO}:{second}Z"));
            assert_refused(release_while(lab, "leaseless", heartbeat), "posted its status");
        });
        scope.spawn(|| {
            lab.apply("default", &pod("operator").with("spec/nodeName", "busy").to_string()).ok();
            let heartbeat = |second| {
                let spec = json!({"holderIdentity": "operator_1f", "renewTime": format!("{LONG_AGO}:{second}.000000Z")});
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "leader"}});
                lab.apply("default", &lease.with("spec", spec).to_string()).ok();
            };
            heartbeat(59);
            assert_refused(release_while(lab, "busy", heartbeat), "a program on the node renewed the Lease default/leader");
        });
        outlive(lab, "release fast --powered-off --timeout 0").ok();
    });
    let released = ["ready", "sick", "slow", "leaseless", "fast"].map(|node| is_released(lab, node));
    assert_eq!(released, [false, false, false, false, true]);

    assert_refused(outlive(lab, "release sloww --powered-off"), "did you mean \"slow\"");
    for unlike_or_healthy in ["banana", "readyy"] {
        assert_refused(
            outlive(lab, &format!("release {unlike_or_healthy} --powered-off")),
            "outlive why names the nodes",
        );
    }
    let undone = outlive(lab, "release fast --undo");
    assert!(words(&undone.ok().stdout).contains("fast is still not Ready"), "{undone}");
}

#[test]
fn a_release_lists_the_losses_before_it_asks_changes_only_its_taint_and_can_be_undone() {
    let lab = Lab::start();
    add_node(&lab, "a", "Unknown");
    lab.apply("default", &pod("old").with("spec/nodeName", "a").to_string()).ok();
    let source = json!({"persistentVolumeName": "disk-1"});
    let attachment =
        json!({"metadata": {"name": "held"}, "spec": {"attacher": "x", "nodeName": "a", "source": source}});
    lab.api().post("/apis/storage.k8s.io/v1/volumeattachments", &attachment).unwrap().text().unwrap();
    let before = taints(&lab, "a");

    assert_refused(outlive(&lab, "release a"), "add --powered-off");
    let dry_run = outlive(&lab, "release a --powered-off --dry-run");
    assert!(
        dry_run.ok().stdout.contains("disk-1") && dry_run.stdout.contains("loses: Pod default/old"),
        "{dry_run}"
    );
    // script(1) gives the command a terminal, so the command must ask.
    let on_a_terminal = format!("-c 'echo n | script -qec \"{OUTLIVE} release a --powered-off\" /dev/null'");
    let asked = lab.run("/bin/sh", &on_a_terminal, &lab.kubeconfig()).failed();
    for expected in [
        "disk-1",
        "permanently lose Pod default/old",
        "DANGER: If a is still running",
        "[y/N]",
        "not confirmed",
    ] {
        assert!(asked.stdout.contains(expected), "{asked}");
    }
    assert_eq!(taints(&lab, "a"), before);

    let released = outlive(&lab, "release a --powered-off --timeout 1");
    assert!(released.status == Some(1) && released.stdout.contains("remains: Pod default/old"), "{released}");
    assert_eq!(taints(&lab, "a"), [before.clone(), vec![json!(OUT_OF_SERVICE)]].concat());
    let annotations = lab.get("node a")["metadata"]["annotations"].take();
    assert!(
        annotations["outlive.dev/released-by"] == "admin"
            && annotations["outlive.dev/released-at"].is_string()
    );
    let by_outlive = |event: &&Value| event["userAgent"].as_str().unwrap_or("").starts_with("outlive");
    let deletes = lab.audit_log().iter().filter(by_outlive).any(|event| event["verb"] == "delete");
    assert!(!deletes, "without controllers, no taint has evicted the Pod");

    post_status(&lab, "a", "True", &format!("{LONG_AGO}:30Z"));
    for command in ["why", "scan"] {
        assert!(words(&outlive(&lab, command).stdout).contains("outlive release a --undo"), "{command}");
    }
    assert_refused(outlive(&lab, "release a --undo"), "Pod default/old");
    lab.kubectl("delete pod old --force").ok();
    assert_refused(outlive(&lab, "release a --undo"), "VolumeAttachment held");
    lab.kubectl("delete volumeattachment held").ok();
    let undone = outlive(&lab, "release a --undo");
    assert!(
        undone.ok().stdout.contains("a was never off") && undone.stdout.contains("in service again"),
        "{undone}"
    );
    assert_eq!(
        (taints(&lab, "a"), lab.get("node a")["metadata"]["annotations"].take()),
        (before, Value::Null)
    );
}

#[test]
fn a_release_does_not_assume_that_attachments_are_gone_if_it_may_not_list_them() {
    let lab = Lab::start();
    add_node(&lab, "a", "Unknown");
    lab.kubectl("create serviceaccount limited").ok();
    lab.kubectl("create clusterrole limited --verb * --resource nodes,pods,leases").ok();
    lab.kubectl("create clusterrolebinding limited --clusterrole limited --serviceaccount default:limited")
        .ok();
    let limited = lab.kubeconfig_for("default", "limited");
    let cannot_tell = "cannot tell whether volumes are still attached";
    eventually("the permissions apply", PATIENCE, || {
        lab.run(OUTLIVE, "release a --undo", &limited).stderr.contains(cannot_tell)
    });
    let released = lab.run(OUTLIVE, "release a --powered-off", &limited);
    let said = words(&released.stdout);
    assert!(
        released.status == Some(1) && said.contains(cannot_tell) && !said.contains("no volume"),
        "{released}"
    );
}

#[test]
fn a_node_that_comes_back_during_its_release_is_reported_as_a_danger() {
    let lab = &Lab::start();
    add_node(lab, "a", "Unknown");
    lab.apply("default", &pod("old").with("spec/nodeName", "a").to_string()).ok();
    let released = thread::scope(|scope| {
        let release = scope.spawn(|| outlive(lab, "release a --powered-off"));
        eventually("it is released", PATIENCE, || is_released(lab, "a"));
        renew_lease(lab, "a", &format!("{LONG_AGO}:00.000000Z"));
        release.join().unwrap()
    });
    assert!(released.status == Some(1) && released.stdout.contains("DANGER: a came back"), "{released}");
}
