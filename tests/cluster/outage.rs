//! During an outage: the guards of `release`, and the rollout that would hang.

use std::time::Duration;

use outlive_lab::{Lab, Output, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Namespace, OUTLIVE, Verdict};
use crate::objects::{Edit, NOT_READY, UNREACHABLE, deployment, pod, toleration};

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

fn outlive(lab: &Lab, args: &str) -> Output {
    lab.run(OUTLIVE, args, &lab.kubeconfig())
}

#[track_caller]
fn assert_refused(output: Output, words: &str) {
    assert!(output.status == Some(2) && output.stderr.contains(words), "{output}");
}

fn taints(lab: &Lab) -> Vec<Value> {
    lab.get("node a")["spec"]["taints"].as_array().unwrap().iter().map(|taint| taint["key"].clone()).collect()
}

/// Without controllers, a node is what its status and its lease say.
fn report(lab: &Lab, ready: &str, seconds_ago: u64) {
    lab.api()
        .patch(
            "/api/v1/nodes/a/status",
            &json!({"status": {"conditions": [{"type": "Ready", "status": ready}]}}),
        )
        .unwrap()
        .text()
        .unwrap();
    let renewed = format!("{:.6}", jiff::Timestamp::now() - Duration::from_secs(seconds_ago));
    let spec = json!({"renewTime": renewed, "leaseDurationSeconds": 40});
    lab.apply("kube-node-lease", &json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "a"}, "spec": spec}).to_string()).ok();
}

#[test]
fn release_refuses_a_node_that_may_run_changes_only_its_taint_and_can_be_undone() {
    let lab = Lab::start();
    let node =
        json!({"metadata": {"name": "a"}, "spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
    lab.api().post("/api/v1/nodes", &node).unwrap().text().unwrap();
    lab.apply("default", &pod("old").with("spec/nodeName", "a").to_string()).ok();
    let attachment = json!({"metadata": {"name": "held"}, "spec": {"attacher": "x", "nodeName": "a", "source": {"persistentVolumeName": "disk-1"}}});
    lab.api().post("/apis/storage.k8s.io/v1/volumeattachments", &attachment).unwrap().text().unwrap();
    let before = taints(&lab);

    report(&lab, "True", 600);
    assert_refused(outlive(&lab, "release a --powered-off"), "it is Ready");
    report(&lab, "Unknown", 1);
    assert_refused(outlive(&lab, "release a --powered-off"), "renewed its lease");
    report(&lab, "Unknown", 600);
    assert_refused(outlive(&lab, "release a"), "add --powered-off");
    assert_refused(outlive(&lab, "release aa --powered-off"), "did you mean \"a\"");
    assert!(outlive(&lab, "release a --powered-off --dry-run").ok().stdout.contains("disk-1"));
    // script(1) gives it a terminal, on which it must ask.
    let on_a_terminal = format!("-c 'echo n | script -qec \"{OUTLIVE} release a --powered-off\" /dev/null'");
    let asked = lab.run("/bin/sh", &on_a_terminal, &lab.kubeconfig()).failed();
    assert!(["disk-1", "[y/N]", "not confirmed"].iter().all(|words| asked.stdout.contains(words)), "{asked}");
    assert_eq!(taints(&lab), before);

    let released = outlive(&lab, "release a --powered-off --timeout 1");
    assert!(released.status == Some(1) && released.stdout.contains("remains: Pod default/old"), "{released}");
    assert_eq!(taints(&lab), [before.clone(), vec![json!(OUT_OF_SERVICE)]].concat());
    let annotations = lab.get("node a")["metadata"]["annotations"].take();
    assert!(
        annotations["outlive.dev/released-by"] == "admin"
            && annotations["outlive.dev/released-at"].is_string()
    );
    assert!(lab.audit_log().iter().all(|event| event["verb"] != "delete"
        || !event["userAgent"].as_str().unwrap_or("").starts_with("outlive")));

    report(&lab, "True", 0);
    for command in ["why", "scan"] {
        assert!(
            outlive(&lab, command)
                .stdout
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .contains("outlive release a --undo"),
            "{command}"
        );
    }
    assert_refused(outlive(&lab, "release a --undo"), "Pod default/old");
    lab.kubectl("delete pod old --force").ok();
    assert_refused(outlive(&lab, "release a --undo"), "VolumeAttachment held");
    lab.kubectl("create serviceaccount nodes").ok();
    lab.kubectl("create clusterrole nodes --verb * --resource nodes,pods").ok();
    lab.kubectl("create clusterrolebinding nodes --clusterrole nodes --serviceaccount default:nodes").ok();
    let blind = lab.kubeconfig_for("default", "nodes");
    eventually("it will not guess at attachments that it may not list", PATIENCE, || {
        lab.run(OUTLIVE, "release a --undo", &blind)
            .stderr
            .contains("cannot tell whether volumes are still attached")
    });
    lab.kubectl("delete volumeattachment held").ok();
    outlive(&lab, "release a --undo").ok();
    assert_eq!((taints(&lab), lab.get("node a")["metadata"]["annotations"].take()), (before, Value::Null));
}

fn running_on(namespace: &Namespace, node: &str) -> Vec<String> {
    let pods = namespace
        .list("pods")
        .into_iter()
        .filter(|pod| pod["spec"]["nodeName"] == node && pod["status"]["phase"] == "Running");
    pods.map(|pod| pod["spec"]["containers"][0]["image"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_recreate_rollout_is_denied_while_it_would_hang_and_passes_after_the_release() {
    let second = Duration::from_secs(1);
    let cluster = Cluster::on(Lab::builder().nodes(&["a", "b"]).node_monitor(second, 8 * second).start(), "");
    let (lab, guarded, unguarded) = (&cluster.lab, cluster.namespace("enforce"), cluster.namespace("warn"));
    let web = deployment("web")
        .with("spec/strategy/type", "Recreate")
        .with("spec/template/spec/tolerations", [toleration(NOT_READY, 1), toleration(UNREACHABLE, 1)]);
    let await_on = |namespace: &Namespace, node, images: &[&str]| {
        eventually(&format!("{images:?} runs on {node}"), PATIENCE, || running_on(namespace, node) == images)
    };
    lab.kubectl("cordon b").ok();
    for namespace in [&guarded, &unguarded] {
        namespace.apply(&web).ok();
        await_on(namespace, "a", &["app:1"]);
    }
    lab.kubectl("uncordon b").ok();
    guarded.kubectl("set image deployment/web app=app:2 --dry-run=server").assert_silent();
    assert_eq!(cluster.webhook.metrics().sum("outlive_lookups_total", &[("resource", "pods")]), 0.0);

    lab.silence("a");
    await_on(&guarded, "b", &["app:1"]);
    await_on(&unguarded, "b", &["app:1"]);
    let denied = guarded.kubectl("set image deployment/web app=app:2").failed();
    assert!(
        denied.stderr.contains("rollout-would-hang: ")
            && denied.stderr.contains("Pod web-")
            && denied.stderr.contains("outlive release a --powered-off"),
        "{denied}"
    );
    guarded
        .kubectl(r#"patch deployment web -p '{"metadata": {"labels": {"a": "b"}}, "spec": {"replicas": 2}}'"#)
        .assert_silent();

    // Where nothing stops it, the rollout does hang, and `why` says so.
    assert!(
        unguarded.kubectl("set image deployment/web app=app:2").ok().rules().contains("rollout-would-hang")
    );
    await_on(&unguarded, "b", &[]);
    let why = unguarded.outlive("why a");
    assert!(why.status == Some(1) && why.stdout.contains("a Recreate rollout waits for Pod web-"), "{why}");
    unguarded.relabel("enforce");
    eventually("the status shows no Pod", PATIENCE, || {
        lab.get(&format!("deployment web -n {}", unguarded.name))["status"]["replicas"].is_null()
    });
    unguarded.kubectl("set image deployment/web app=app:3").assert_warned("rollout-would-hang");
    assert_eq!(running_on(&unguarded, "b"), [""; 0]);

    lab.kubectl(r#"patch lease a -n kube-node-lease -p '{"spec": {"leaseDurationSeconds": 5}}'"#).ok();
    let released = eventually("the node counts as silent", PATIENCE, || {
        Some(outlive(lab, "release a --powered-off")).filter(|output| output.status != Some(2))
    });
    assert!(
        released.ok().stdout.contains(&format!("Deployment {}/web is placed", unguarded.name)),
        "{released}"
    );
    await_on(&unguarded, "b", &["app:3"]);
    guarded.kubectl("set image deployment/web app=app:2").assert_silent();
    await_on(&guarded, "b", &["app:2", "app:2"]);
}
