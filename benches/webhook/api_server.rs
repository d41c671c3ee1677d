//! Measures how much time each contestant adds to a Pod's creation through the real API server.

use std::time::Instant;

use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::contestants::{Contestants, FLOOR_PORT, OPA_PORT};
use crate::measure::{Samples, compare, growth};
use crate::objects::{TENFOLD_VARIABLES, USUAL_VARIABLES, pod};

const ROUNDS: usize = 9;
/// Each contestant reviews the namespace of its own name. No webhook reviews the first namespace.
const NAMESPACES: [&str; 6] = ["default", "outlive", "twin", "floor", "opa", "built-in"];

/// The servers share outlive's Service, and so its certificate.
fn register(lab: &Lab) {
    let only = |name: &str| json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let ports = json!({"spec": {"ports": [{"name": "opa", "port": OPA_PORT}, {"name": "floor", "port": FLOOR_PORT}]}});
    lab.api()
        .patch(&format!("/api/v1/namespaces/{NAMESPACE}/services/outlive"), &ports)
        .unwrap()
        .text()
        .unwrap();
    // The twin is the floor again, with both of outlive's entries for Pods. The second never calls it.
    for (phase, name, port, path) in [
        ("mutating", "opa", OPA_PORT, "/v0/data/outlive/mutate"),
        ("mutating", "floor", FLOOR_PORT, "/mutate"),
        ("mutating", "twin", FLOOR_PORT, "/mutate"),
        ("validating", "twin", FLOOR_PORT, "/validate"),
    ] {
        let mut copy = lab.get(&format!("{phase}webhookconfiguration outlive"));
        let mut entry = copy["webhooks"][0].take();
        assert_eq!(entry["name"], "pods.outlive.dev");
        entry["namespaceSelector"] = only(name);
        entry["clientConfig"]["service"] =
            json!({"namespace": NAMESPACE, "name": "outlive", "port": port, "path": path});
        (copy["metadata"], copy["webhooks"]) = (json!({"name": name}), json!([entry]));
        lab.apply("default", &copy.to_string()).ok();
    }
    let expression = "[0, 1].filter(at, object.spec.tolerations[at].tolerationSeconds == 300).map(at, \
        JSONPatch{op: 'replace', path: '/spec/tolerations/' + string(at) + '/tolerationSeconds', value: 30})";
    let rule =
        json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]});
    let policy = json!({
        "matchConstraints": {"namespaceSelector": only("built-in"), "resourceRules": [rule]}, "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    });
    for (kind, spec) in [
        ("MutatingAdmissionPolicy", policy),
        ("MutatingAdmissionPolicyBinding", json!({"policyName": "built-in"})),
    ] {
        let object = json!({"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind, "metadata": {"name": "built-in"}, "spec": spec});
        lab.apply("default", &object.to_string()).ok();
    }
    NAMESPACES[2..].iter().for_each(|name| lab.namespace(name, &[]));
}

fn create(lab: &Lab, namespace: &str, pod: &Value) -> outlive_lab::Reply {
    lab.api().post(&format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), pod).unwrap()
}

/// Returns a sample for each round and namespace: the median time of a creation, minus that of the first namespace.
fn added<const N: usize>(lab: &Lab, pod: &Value, rounds: usize, creations: usize) -> [Samples; N] {
    let mut added = std::array::from_fn(|_| Samples::default());
    for _ in 0..rounds {
        let mut times = vec![Samples::default(); N];
        // The order rotates, so that each namespace takes every place.
        for at in (0..creations).flat_map(|turn| (0..N).map(move |place| (turn + place) % N)) {
            let started = Instant::now();
            assert_eq!(create(lab, NAMESPACES[at], pod).status, 201);
            times[at].0.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        added.iter_mut().zip(&times).for_each(|(added, own)| added.0.push(own.median() - times[0].median()));
    }
    added
}

pub fn run() {
    let lab = Lab::builder()
        .api_server_flag("--feature-gates=MutatingAdmissionPolicy=true")
        .api_server_flag("--runtime-config=admissionregistration.k8s.io/v1beta1=true")
        .start();
    let servers = Contestants::start(&lab, "--keep-connections");
    register(&lab);
    let [usual, tenfold] = [USUAL_VARIABLES, TENFOLD_VARIABLES].map(|size| pod("p", "web", size));
    for name in &NAMESPACES[1..] {
        let tuned =
            |pod: Value| [0, 1].iter().all(|at| pod["spec"]["tolerations"][at]["tolerationSeconds"] == 30);
        eventually(&format!("{name} tunes"), PATIENCE, || create(&lab, name, &usual).json().is_ok_and(tuned));
    }
    let [_, ours, twin, floor, opa, built_in] = added(&lab, &usual, ROUNDS, 300);
    let work = "latency added to a Pod CREATE over a kept connection";
    compare(work, "ms", &ours, ("a fixed patch, registered as outlive is", &twin), Some(1.1));
    compare("the same", "ms", &ours, ("a fixed patch, mutating entry alone", &floor), Some(1.1));
    compare("the same", "ms", &ours, ("OPA, mutating entry alone", &opa), None);
    compare("the same", "ms", &ours, ("MutatingAdmissionPolicy", &built_in), None);
    let [_, large] = added(&lab, &tenfold, 3, 100);
    let [small_size, size] = [usual, tenfold].map(|pod| create(&lab, "default", &pod).body.len() as f64);
    growth(&format!("{work}, {:.0} KB", size / 1000.0), "ms", &large, &ours, size / small_size);

    drop(servers.outlive);
    let _closing = lab.serve(crate::OUTLIVE, "");
    let [_, by_default, _, _, opa] = added(&lab, &pod("p", "web", USUAL_VARIABLES), ROUNDS, 300);
    let work = "latency added at the defaults, with a new connection each time";
    compare(work, "ms", &by_default, ("OPA at its defaults, mutating entry alone", &opa), None);
    compare("the same", "ms", &by_default, ("outlive over a kept connection", &ours), None);
}
