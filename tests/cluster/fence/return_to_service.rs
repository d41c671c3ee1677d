//! A released node returns, even where the attacher and the fencer itself can run nowhere else.

use outlive_lab::{FENCE_NAMESPACE, PATIENCE, eventually, has_taint, is_serving};
use serde_json::{Value, json};

use super::{FencedSite, assert_says};
use crate::cluster::OUTLIVE;

#[test]
fn the_taint_goes_though_the_attacher_and_the_fencer_can_run_only_on_that_node() {
    let site = FencedSite::new("mode: enforce");
    let lab = &site.lab;
    site.deploy();
    // An attacher removes its finalizer once it has detached the volume. This one never runs.
    let attachments = "/apis/storage.k8s.io/v1/volumeattachments";
    for attachment in lab.api().list(attachments).unwrap() {
        let path = format!("{attachments}/{}", attachment["metadata"]["name"].as_str().unwrap());
        let held = json!({"metadata": {"finalizers": ["external-attacher/disk-lab-example"]}});
        lab.api().patch(&path, &held).unwrap().text().unwrap();
    }
    lab.kubectl("cordon b c").ok();
    let mut replica = lab.fencer(OUTLIVE, "");
    eventually("every node can be fenced", PATIENCE, || site.outlive("fence status").success());

    site.plugs[0].set(false);
    site.await_event("a", "Released");
    eventually("its Pods are gone", PATIENCE, || lab.pods().iter().all(|pod| pod["spec"]["nodeName"] != "a"));
    replica.process.stop();
    assert_says(
        &site.outlive("release a --undo"),
        "does not block the undo after the node has rebooted and is Ready",
    );

    eventually("Kubernetes has seen the mark", PATIENCE, || {
        has_taint(&site.node("a"), "node.kubernetes.io/unreachable")
    });
    lab.kubectl("apply -f manifests/fence.yaml").ok();
    let fencers = || -> Vec<Value> {
        lab.pods().into_iter().filter(|pod| pod["metadata"]["namespace"] == FENCE_NAMESPACE).collect()
    };
    eventually("no replica is put on the dead node", PATIENCE, || {
        fencers().iter().filter(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable").count()
            == 2
    });

    site.plugs[0].set(true);
    eventually("a replica runs there under the taint", PATIENCE, || fencers().iter().any(is_serving));
    assert!(site.is_released("a"));
    assert_says(site.outlive("release a --undo --dry-run").ok(), "the taint would be removed");
    let _on_the_node = lab.fencer(OUTLIVE, "--node-name a");
    site.await_event("a", "Returned");
    assert!(!site.is_released("a"));
    assert_eq!(lab.api().list(attachments).unwrap().len(), 2);
}
