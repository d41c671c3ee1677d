//! With `spreadReplicas`, the real scheduler puts replicas on separate nodes where it can.

use outlive_lab::{Lab, PATIENCE, SimulatedNode, eventually};
use serde_json::{Value, json};

use crate::cluster::{AdmissionOutput, MODE, TestCluster, TestNamespace, shared};
use crate::objects::*;

const SPREAD: &str = "version: 1\nspreadReplicas: true";

fn two_replicas(kind: &str, name: &str) -> Value {
    let requests = json!({"cpu": "10m", "memory": "20Mi"});
    let containers = json!([{"name": "app", "image": "app:1", "resources": {"requests": requests}}]);
    workload(kind, name).with("spec/replicas", 2).with("spec/template/spec/containers", containers)
}

fn in_pool(workload: Value, pool: &str) -> Value {
    workload.with("spec/template/spec/nodeSelector/pool", pool)
}

/// Runs a Pod that requests this share of the node's 4 CPUs and 8 GiB.
fn fill(namespace: &TestNamespace, node: &str, percent: u32) {
    let requests =
        json!({"cpu": format!("{}m", 40 * percent), "memory": format!("{}Mi", 8192 * percent / 100)});
    let containers = json!([{"name": "app", "image": "app:1", "resources": {"requests": requests}}]);
    namespace.apply(&pod(node).with("spec/nodeName", node).with("spec/containers", containers)).ok();
}

/// Applies the workload, and returns its Pods' nodes once only two Pods of this template are left, and both run.
fn nodes_after_applying(namespace: &TestNamespace, workload: &Value) -> Vec<String> {
    let stored = namespace.apply(workload).json();
    assert_eq!(stored["spec"]["template"]["spec"]["affinity"], Value::Null, "templates are never edited");
    let template = &workload["spec"]["template"]["metadata"];
    eventually("both replicas run", PATIENCE, || {
        let mut pods = namespace.list("pods");
        pods.retain(|pod| pod["metadata"]["labels"]["app"] == template["labels"]["app"]);
        let is_settled = |pod: &Value| {
            pod["status"]["phase"] == "Running"
                && pod["metadata"]["annotations"]["revision"] == template["annotations"]["revision"]
        };
        if pods.len() != 2 || !pods.iter().all(is_settled) {
            return None;
        }
        let mut nodes =
            Vec::from_iter(pods.iter().map(|pod| pod["spec"]["nodeName"].as_str().unwrap().to_owned()));
        nodes.sort();
        Some(nodes)
    })
}

#[test]
fn replicas_that_shared_the_emptiest_node_land_on_separate_nodes_and_zones() {
    let node = |name, pool| SimulatedNode::new(name).label("pool", pool);
    let lab = Lab::builder()
        .node(node("empty", "bare"))
        .node(node("full", "bare"))
        .node(node("a-empty", "zoned").zone("a"))
        .node(node("a-full", "zoned").zone("a"))
        .node(node("b-full", "zoned").zone("b"))
        .start();
    let cluster = TestCluster::on(lab, "");
    let others = cluster.labelled(&[]);
    // `a-full` has more room than `b-full`, so only the default spread over zones sends a Pod to zone b.
    for (node, percent) in [("full", 95), ("a-full", 85), ("b-full", 95)] {
        fill(&others, node, percent);
    }
    let bare = in_pool(two_replicas("Deployment", "bare"), "bare");
    let zoned = in_pool(two_replicas("Deployment", "zoned"), "zoned");
    let stateful = in_pool(two_replicas("StatefulSet", "stateful"), "bare");

    let plain = cluster.namespace("enforce");
    assert_eq!(nodes_after_applying(&plain, &bare), ["empty", "empty"]);
    assert_eq!(nodes_after_applying(&plain, &zoned), ["a-empty", "a-empty"]);
    assert_eq!(nodes_after_applying(&plain, &stateful), ["empty", "empty"]);

    let spread = cluster.namespace_under(SPREAD);
    assert_eq!(nodes_after_applying(&spread, &bare), ["empty", "full"]);
    assert_eq!(nodes_after_applying(&spread, &zoned), ["a-empty", "b-full"]);
    assert_eq!(nodes_after_applying(&spread, &stateful), ["empty", "full"]);

    // With this surge, both new Pods are scheduled while both old ones run.
    let rolled_out = bare
        .with("spec/strategy/rollingUpdate", json!({"maxSurge": 2, "maxUnavailable": 0}))
        .with("spec/template/metadata/annotations/revision", "2");
    assert_eq!(nodes_after_applying(&spread, &rolled_out), ["empty", "full"]);
}

#[test]
fn a_cluster_of_one_node_runs_both_replicas() {
    let cluster = TestCluster::on(Lab::builder().nodes(&["only"]).start(), "");
    let namespace = cluster.namespace_under(SPREAD);
    assert_eq!(nodes_after_applying(&namespace, &two_replicas("Deployment", "web")), ["only", "only"]);
    for pod in namespace.list("pods") {
        assert!(pod["spec"]["affinity"]["podAntiAffinity"].is_object(), "{pod}");
    }
}

fn replica() -> Value {
    pod_of("ReplicaSet").with("metadata/labels/app", "web")
}

#[test]
fn the_preference_joins_a_node_affinity_and_the_tuning_and_is_added_once() {
    let namespace = shared().namespace_under(SPREAD);
    let ssd = json!({"matchExpressions": [{"key": "ssd", "operator": "Exists"}]});
    let nodes =
        json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": ssd}]});
    let once = namespace.dry_run(&replica().with("spec/affinity/nodeAffinity", nodes.clone())).json();
    let term =
        json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}});
    let apart = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]});
    let expected = json!({"nodeAffinity": nodes, "podAntiAffinity": apart});
    assert_eq!(once["spec"]["affinity"], expected);
    assert_eq!(seconds(&once), [30, 30]);

    let twice = namespace.dry_run(&replica().with("spec/affinity", expected.clone())).json();
    assert_eq!(twice["spec"]["affinity"], expected);
}

#[test]
fn pods_that_share_a_read_write_once_claim_are_not_pushed_apart() {
    let namespace = shared().namespace_under(SPREAD);
    for (name, access_mode, is_spread) in [("one", "ReadWriteOnce", false), ("many", "ReadWriteMany", true)] {
        namespace.apply(&claim(name, access_mode)).ok();
        let stored = namespace.dry_run(&replica().with("spec/volumes", claim_volumes(name))).json();
        assert_eq!(stored["spec"]["affinity"].is_object(), is_spread, "{access_mode}");
    }
}

#[test]
fn warn_only_says_what_enforce_would_add_and_audit_is_silent() {
    let namespace = shared().namespace_under(&format!("{SPREAD}\nrules: {{slow-eviction: ignore}}"));
    namespace.relabel("warn");
    let warned = namespace.dry_run(&replica());
    assert!(warned.assert_warned("unspread-replicas").contains("a preference for separate nodes"));
    assert_eq!(warned.json()["spec"]["affinity"], Value::Null);

    namespace.kubectl(&format!("label namespace {} {MODE}=audit --overwrite", namespace.name)).ok();
    eventually("the warning ends", PATIENCE, || namespace.dry_run(&replica()).stderr.is_empty());
    assert_eq!(namespace.dry_run(&replica()).json()["spec"]["affinity"], Value::Null);
}
