//! Without proof, or where a release would lose a Pod, the fencer waits and says why.

use outlive_lab::{PATIENCE, eventually};
use serde_json::json;

use super::{FencedSite, assert_says};
use crate::cluster::OUTLIVE;

const BARE: &str = "{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {nodeName: c, containers: [{name: a, image: a}]}}";

#[test]
fn a_device_that_hangs_is_no_proof_and_delays_no_other_and_a_bare_pod_that_cannot_be_kept_holds_its_release()
{
    let site = FencedSite::new("mode: enforce");
    site.lab.apply("plant", BARE).ok();
    eventually("the bare Pod runs", PATIENCE, || site.ready_on(|node| node == "c") == 1);
    ["a", "b", "c"].iter().for_each(|node| site.run_something_on(node));
    // The role of version 0.1.0 had none of these permissions.
    let mut role = site.lab.get("clusterrole outlive-fence");
    let rules = role["rules"].as_array_mut().unwrap();
    rules.retain(|rule| rule["verbs"] != json!(["patch", "delete"]));
    rules.retain(|rule| {
        rule["resources"] != json!(["resourcequotas"]) && rule["resources"] != json!(["replicas"])
    });
    site.lab.kubectl_stdin("replace -f -", &role.to_string()).ok();
    let replica = site.lab.fencer(OUTLIVE, "");
    site.await_status("/nodes/2/delayed/code", "would-lose");
    assert_says(&site.outlive("what-if c"), "it releases c only at 356 s");
    assert_says(&site.outlive("fence status"), "account may not patch pods, delete pods");
    assert_says(&site.outlive("fence status"), "account may not list resourcequotas");

    site.plugs[0].set_hanging(true);
    site.plugs.iter().for_each(|plug| plug.set(false));
    eventually("b is released", PATIENCE, || site.is_released("b"));
    site.await_status("/nodes/0/waiting/code", "device-unreadable");
    site.await_status("/nodes/2/waiting/code", "would-lose");
    assert!(!site.is_released("a") && !site.is_released("c"));
    let why = site.outlive("why a");
    assert_says(&why, "outlive release a --powered-off");
    assert!(!why.stdout.contains("a is Ready"), "{why}");
    assert_eq!(replica.metrics().sum("outlive_fence_node_releasable", &[("node", "a")]), 0.0);
    assert_eq!(replica.metrics().sum("outlive_fence_node_releasable", &[("node", "c")]), 1.0);
    assert_says(&site.outlive("fence status"), "Pod plant/bare would lose everything");

    // As Kubernetes' own eviction would, minutes later.
    site.lab.kubectl("delete pod bare -n plant --wait=false").ok();
    eventually("c is released", PATIENCE, || site.is_released("c"));

    // A person's taint in place of the fencer's own.
    let replace = "taint node b node.kubernetes.io/out-of-service=mine:NoExecute --overwrite";
    site.lab.kubectl(replace).ok();
    site.plugs[1].set(true);
    site.plugs[2].set(true);
    site.await_event("c", "Returned");
    site.await_status("/nodes/1/waiting/code", "released-by-another");
    assert!(site.is_released("b") && !site.is_released("a"));
}
