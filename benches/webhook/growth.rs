//! Measures how the ranking of a dump grows, for the shapes in which one Pod's forecast depends on many others.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::OUTLIVE;
use crate::measure::{growth, interleaved, timed};

const USUAL_PODS: usize = 300;
const ROUNDS: usize = 5;
const NAMESPACE: &str = "shop";
const HOSTNAME: &str = "kubernetes.io/hostname";
/// The nodes grow with the Pods, as they do in a real cluster.
const PODS_PER_NODE: usize = 30;
/// A node's loss stalls a whole chain, and each stalled workload is a row. With more nodes, the rows alone would grow
/// with the square of the input.
const NODES_UNDER_A_CHAIN: usize = 5;

/// Each entry is a shape's name, and the function that makes its objects for a number of Pods.
type Shape = (&'static str, fn(usize) -> Vec<Value>);

const SHAPES: [Shape; 4] = [
    ("one spread Deployment", spread_deployment),
    ("the StatefulSets of one namespace", stateful_sets),
    ("a chain of needs", |pods| needs(pods, false)),
    ("a cycle of needs", |pods| needs(pods, true)),
];

fn nodes(number: usize) -> Vec<Value> {
    let node = |number| {
        let name = format!("node-{number}");
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {HOSTNAME: name}}, "status": {
            "allocatable": {"cpu": "64", "memory": "256Gi", "pods": "1000"},
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"kubeletVersion": "v1.34.3"},
        }})
    };
    (0..number).map(node).collect()
}

fn template(app: &str) -> Value {
    let container = json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "10m"}}});
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]}})
}

fn controller(kind: &str, name: &str, replicas: usize, template: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": NAMESPACE, "uid": format!("{kind}-{name}")});
    let selector = json!({"matchLabels": template["metadata"]["labels"]});
    let spec = json!({"replicas": replicas, "selector": selector, "template": template});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn references_to(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true}])
}

/// Returns a Deployment and its ReplicaSet.
fn deployment(name: &str, replicas: usize, template: &Value) -> [Value; 2] {
    let deployment = controller("Deployment", name, replicas, template);
    let mut replica_set = controller("ReplicaSet", &format!("{name}-abc"), replicas, template);
    replica_set["metadata"]["ownerReferences"] = references_to(&deployment);
    [deployment, replica_set]
}

fn pod(owner: &Value, replica: usize, node: usize) -> Value {
    let mut pod = owner["spec"]["template"].clone();
    pod["apiVersion"] = "v1".into();
    pod["kind"] = "Pod".into();
    pod["metadata"]["name"] = format!("{}-{replica}", owner["metadata"]["name"].as_str().unwrap()).into();
    pod["metadata"]["namespace"] = NAMESPACE.into();
    pod["metadata"]["ownerReferences"] = references_to(owner);
    pod["spec"]["nodeName"] = format!("node-{node}").into();
    let tolerate =
        |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    pod["spec"]["tolerations"] =
        json!([tolerate("node.kubernetes.io/not-ready"), tolerate("node.kubernetes.io/unreachable")]);
    pod["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    pod
}

fn service(app: &str) -> Value {
    let spec = json!({"selector": {"app": app}, "ports": [{"port": 80}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": app, "namespace": NAMESPACE}, "spec": spec})
}

fn spread_deployment(pods: usize) -> Vec<Value> {
    let node_count = pods / PODS_PER_NODE;
    let mut template = template("web");
    template["spec"]["topologySpreadConstraints"] = json!([{
        "maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }]);
    let [deployment, replica_set] = deployment("web", pods, &template);
    let mut objects = nodes(node_count);
    objects.extend((0..pods).map(|replica| pod(&replica_set, replica, replica % node_count)));
    objects.extend([deployment, replica_set, service("web")]);
    objects
}

fn stateful_sets(pods: usize) -> Vec<Value> {
    let node_count = pods / PODS_PER_NODE;
    let mut objects = nodes(node_count);
    for number in 0..pods {
        let name = format!("db-{number}");
        let mut set = controller("StatefulSet", &name, 1, &template(&name));
        set["spec"]["serviceName"] = name.as_str().into();
        objects.extend([pod(&set, 0, number % node_count), service(&name), set]);
    }
    objects
}

/// Each Deployment needs the Service of the next one. In a cycle, the last one needs the first.
fn needs(pods: usize, is_a_cycle: bool) -> Vec<Value> {
    let mut objects = nodes(NODES_UNDER_A_CHAIN);
    for number in 0..pods {
        let name = format!("app-{number}");
        let mut template = template(&name);
        if is_a_cycle || number + 1 < pods {
            template["metadata"]["annotations"] =
                json!({"outlive.dev/needs": format!("app-{}", (number + 1) % pods)});
        }
        let [deployment, replica_set] = deployment(&name, 1, &template);
        objects.extend([
            pod(&replica_set, 0, number % NODES_UNDER_A_CHAIN),
            service(&name),
            deployment,
            replica_set,
        ]);
    }
    objects
}

fn ranking(dump: &Path) -> Command {
    let mut command = Command::new(OUTLIVE);
    command.args(["what-if", "-o", "json", "--from"]).arg(dump);
    command
}

/// Writes the dump, and checks that the ranking accounts for every Pod in it.
fn prepare(dump: &Path, objects: &[Value], pods: usize) {
    std::fs::write(dump, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
    let report: Value = serde_json::from_slice(&ranking(dump).output().unwrap().stdout).unwrap();
    let rows = report["workloads"].as_array().unwrap();
    assert_eq!(rows.iter().map(|row| row["pods"].as_array().unwrap().len()).sum::<usize>(), pods);
}

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    for (shape, objects) in SHAPES {
        let dumps = [USUAL_PODS, 10 * USUAL_PODS].map(|pods| {
            let dump = folder.path().join(format!("{pods}.json"));
            prepare(&dump, &objects(pods), pods);
            dump
        });
        let [usual, large] = interleaved(ROUNDS, |size| {
            let [seconds, ..] = timed(&mut ranking(&dumps[size]));
            [1000.0 * seconds]
        });
        growth(&format!("ranking {shape}"), "ms", &large[0], &usual[0], 10.0);
    }
}
