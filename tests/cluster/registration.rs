//! The API server calls the webhook only where it must, and carries on without it.

use std::time::{Duration, Instant};

use outlive_lab::{NAMESPACE, PATIENCE, Signal, eventually};
use serde_json::json;

use crate::cluster::{AdmissionOutput, MODE, TestCluster, TestNamespace};
use crate::objects::{WithField, claim, deployment_with_claim, pod, pod_of, seconds, workload};

#[test]
fn no_call_is_made_that_is_not_needed() {
    let cluster = TestCluster::start();
    let calls_for = |namespace: &TestNamespace, object| {
        let before = cluster.reviews(&[]);
        namespace.dry_run(&object).ok();
        cluster.reviews(&[]) - before
    };
    let enforced = cluster.namespace("enforce");
    assert_eq!(calls_for(&enforced, pod_of("ReplicaSet")), 1.0);
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true});
    assert_eq!(
        calls_for(&enforced, workload("ReplicaSet", "web").with("metadata/ownerReferences", [owner])),
        0.0
    );
    assert_eq!(calls_for(&cluster.labelled(&[]), pod("sensor")), 0.0);

    for name in ["kube-system", NAMESPACE] {
        let system = TestNamespace { lab: &cluster.lab, name: name.into() };
        system.kubectl(&format!("label namespace {name} {MODE}=enforce")).ok();
        system.kubectl(&format!("label namespace {name} pod-security.kubernetes.io/enforce-")).ok();
        system.kubectl("create serviceaccount default").ok();
        assert_eq!(calls_for(&system, pod("sensor")), 0.0, "{name}");
    }

    // The webhook does not call the API server for what it already knows.
    let reads = || {
        let events = cluster.lab.audit_log().into_iter();
        let ours = events
            .filter(|event| event["user"]["username"] == "system:serviceaccount:outlive-system:outlive");
        ours.filter(|event| event["verb"] == "get" || event["verb"] == "list").count()
    };
    enforced.apply(&claim("data", "ReadWriteOnce")).ok();
    let database = deployment_with_claim("db", "Recreate", "data");
    enforced.dry_run(&database).ok();
    let before = reads();
    for _ in 0..3 {
        enforced.dry_run(&database).assert_warned("rwo-recreate");
    }
    assert_eq!(reads(), before);
}

#[test]
fn pods_are_created_while_the_webhook_hangs_or_is_dead_and_judged_once_it_is_back() {
    let TestCluster { mut webhook, lab } = TestCluster::start();
    lab.namespace("shop", &[(MODE, "enforce")]);
    let shop = TestNamespace { lab: &lab, name: "shop".into() };
    eventually("bare Pods are denied", PATIENCE, || shop.denies_bare_pods());

    webhook.signal(Signal::STOP);
    let start = Instant::now();
    let created =
        lab.api().post("/api/v1/namespaces/shop/pods", &pod_of("ReplicaSet")).unwrap().json().unwrap();
    assert!(start.elapsed() < Duration::from_secs(6), "one timeout of 3 s, not two: {:?}", start.elapsed());
    assert_eq!(seconds(&created), [300, 300]);

    webhook.stop();
    shop.apply(&pod("sensor")).assert_silent();

    webhook.restart();
    assert!(shop.denies_bare_pods());
}

#[test]
fn the_webhook_is_alive_but_not_ready_until_it_has_read_the_cluster() {
    let TestCluster { mut webhook, lab } = TestCluster::start();
    lab.stop_api_server();
    outlive_lab::Process::restart(&mut webhook);
    let status = |path| webhook.probes.get(path).map(|reply| reply.status);
    assert_eq!(eventually("the probe port answers", PATIENCE, || status("/healthz")), 200);
    assert_eq!(status("/readyz").unwrap(), 503);

    lab.restart_api_server();
    eventually("the webhook is ready", PATIENCE, || status("/readyz").is_ok_and(|status| status == 200));
}
