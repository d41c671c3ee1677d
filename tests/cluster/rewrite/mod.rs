//! Bare Pods become Deployments, under the real controller manager.

mod applying_again;
mod conversion;
mod label_keys;
mod permissions;
mod pruning;
mod recovery;
mod second_copy;
mod stored_deployments;

use std::sync::LazyLock;

use outlive_lab::{Lab, NAMESPACE, PATIENCE, Process, eventually};
use serde_json::Value;

use crate::cluster::{MODE, OUTLIVE, POLICY, TestCluster, TestNamespace};
use crate::objects::pod;

/// Returns a cluster with the add-on's manifest, in which no rewriter runs yet.
fn with_add_on(lab: Lab) -> TestCluster {
    let cluster = TestCluster::on(lab, "");
    cluster.lab.kubectl("apply -f manifests/rewrite.yaml").ok();
    cluster.apply_policy("rewrite", "rules: {bare-pod: rewrite}").ok();
    let probe = namespace(&cluster, "enforce");
    probe.kubectl("create role pods --verb create --resource pods").ok();
    probe.kubectl("create rolebinding pods --role pods --user probe").ok();
    eventually("the webhook marks Pods and the admission policies hold", PATIENCE, || {
        probe
            .send("create --dry-run=server --as probe", &pod("p"))
            .stderr
            .contains("may not create Deployments")
    });
    cluster
}

fn start_rewriter(lab: &Lab) -> Process {
    lab.spawn(OUTLIVE, "rewriter", &lab.kubeconfig_for(NAMESPACE, "outlive-rewriter"))
}

fn shared() -> &'static TestCluster {
    static SHARED: LazyLock<(TestCluster, Process)> = LazyLock::new(|| {
        let cluster = with_add_on(Lab::builder().nodes(&["a"]).start());
        let rewriter = start_rewriter(&cluster.lab);
        (cluster, rewriter)
    });
    &SHARED.0
}

fn namespace<'a>(cluster: &'a TestCluster, mode: &str) -> TestNamespace<'a> {
    cluster.labelled(&[(MODE, mode), (POLICY, "rewrite")])
}

fn deployments(namespace: &TestNamespace) -> Vec<Value> {
    namespace.lab.api().list(&format!("/apis/apps/v1/namespaces/{}/deployments", namespace.name)).unwrap()
}

fn bare_pods(namespace: &TestNamespace) -> Vec<Value> {
    namespace.list("pods").into_iter().filter(|pod| pod["metadata"]["ownerReferences"].is_null()).collect()
}

/// Returns the namespace's Deployments, once no bare Pod is left.
#[track_caller]
fn settled(namespace: &TestNamespace) -> Vec<Value> {
    eventually("the bare Pods are gone", PATIENCE, || bare_pods(namespace).is_empty());
    deployments(namespace)
}

#[track_caller]
fn running(namespace: &TestNamespace, count: usize) -> Vec<Value> {
    eventually("the Deployments' Pods run", PATIENCE, || {
        let pods = namespace.list("pods");
        let runs = |pod: &Value| {
            pod["status"]["phase"] == "Running" && pod["metadata"]["ownerReferences"].is_array()
        };
        (pods.len() == count && pods.iter().all(runs)).then_some(pods)
    })
}

#[track_caller]
fn await_failure_event(namespace: &TestNamespace, words: &str) {
    eventually(&format!("an Event says {words}"), PATIENCE, || {
        let says = |event: &Value| {
            event["reason"] == "RewriteFailed" && event["message"].as_str().unwrap().contains(words)
        };
        namespace.list("events").iter().any(says)
    });
}
