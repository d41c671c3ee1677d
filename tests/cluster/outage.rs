//! Tests the webhook and `why` on a rollout that would hang during an outage.

use std::time::Duration;

use outlive_lab::{Lab, PATIENCE, eventually};

use crate::cluster::{AdmissionOutput, OUTLIVE, TestCluster, TestNamespace};
use crate::objects::{NOT_READY, UNREACHABLE, WithField, deployment, toleration};

fn running_on(namespace: &TestNamespace, node: &str) -> Vec<String> {
    let pods = namespace
        .list("pods")
        .into_iter()
        .filter(|pod| pod["spec"]["nodeName"] == node && pod["status"]["phase"] == "Running");
    pods.map(|pod| pod["spec"]["containers"][0]["image"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_recreate_rollout_is_denied_while_it_would_hang_and_passes_after_the_release() {
    let second = Duration::from_secs(1);
    let cluster =
        TestCluster::on(Lab::builder().nodes(&["a", "b"]).node_monitor(second, 8 * second).start(), "");
    let lab = &cluster.lab;
    let guarded = cluster.namespace("enforce");
    let unguarded = cluster.namespace("warn");
    let web = deployment("web")
        .with("spec/strategy/type", "Recreate")
        .with("spec/template/spec/tolerations", [toleration(NOT_READY, 1), toleration(UNREACHABLE, 1)]);
    let await_on = |namespace: &TestNamespace, node, images: &[&str]| {
        eventually(&format!("{images:?} runs on {node}"), PATIENCE, || running_on(namespace, node) == images)
    };
    lab.kubectl("cordon b").ok();
    for namespace in [&guarded, &unguarded] {
        namespace.apply(&web).ok();
        await_on(namespace, "a", &["app:1"]);
    }
    let at_once = cluster.namespace("enforce");
    let lingering = [toleration(NOT_READY, 600), toleration(UNREACHABLE, 600)];
    let no_grace = web.clone().with("spec/template/spec/terminationGracePeriodSeconds", 0);
    at_once.apply(&no_grace.with("spec/template/spec/tolerations", lingering)).ok();
    await_on(&at_once, "a", &["app:1"]);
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

    // A Pod without a grace period holds no rollout up.
    at_once.kubectl("set image deployment/web app=app:2").assert_silent();
    await_on(&at_once, "b", &["app:2"]);

    // Where nothing stops it, the rollout does hang, and `why` says so.
    assert!(
        unguarded.kubectl("set image deployment/web app=app:2").ok().rules().contains("rollout-would-hang")
    );
    await_on(&unguarded, "b", &[]);
    let why = unguarded.outlive("why a --verbose");
    assert!(why.status == Some(1) && why.stdout.contains("a Recreate rollout waits for Pod web-"), "{why}");
    unguarded.relabel("enforce");
    eventually("the status shows no Pod", PATIENCE, || {
        lab.get(&format!("deployment web -n {}", unguarded.name))["status"]["replicas"].is_null()
    });
    unguarded.kubectl("set image deployment/web app=app:3").assert_warned("rollout-would-hang");
    assert_eq!(running_on(&unguarded, "b"), [""; 0]);

    let released = lab.run(OUTLIVE, "release a --powered-off", &lab.kubeconfig());
    assert!(
        released.ok().stdout.contains(&format!("Deployment {}/web is Ready", unguarded.name)),
        "{released}"
    );
    await_on(&unguarded, "b", &["app:3"]);
    guarded.kubectl("set image deployment/web app=app:2").assert_silent();
    await_on(&guarded, "b", &["app:2", "app:2"]);
}
