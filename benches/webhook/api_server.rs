//! What each contestant adds to a Pod's creation through the real API server.

use std::time::Instant;

use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::measure::{Samples, compare};
use crate::objects::pod;
use crate::reviews::{FLOOR_PORT, OPA_PORT};

pub fn lab() -> Lab {
    let lab = Lab::builder().api_server_flag("--feature-gates=MutatingAdmissionPolicy=true");
    lab.api_server_flag("--runtime-config=admissionregistration.k8s.io/v1beta1=true").start()
}

/// Each contestant judges the namespace of its own name. The servers share the Service, and so its certificate.
fn register(lab: &Lab) {
    let only = |name: &str| json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let mut copy = lab.get("mutatingwebhookconfiguration outlive");
    for (name, port, path) in [("opa", OPA_PORT, "/v0/data/outlive/mutate"), ("floor", FLOOR_PORT, "/mutate")]
    {
        let ports = json!({"spec": {"ports": [{"name": name, "port": port}]}});
        lab.api()
            .patch(&format!("/api/v1/namespaces/{NAMESPACE}/services/outlive"), &ports)
            .unwrap()
            .text()
            .unwrap();
        copy["metadata"] = json!({"name": name});
        copy["webhooks"][0]["namespaceSelector"] = only(name);
        copy["webhooks"][0]["clientConfig"]["service"] =
            json!({"namespace": NAMESPACE, "name": "outlive", "port": port, "path": path});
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
    ["opa", "floor", "built-in"].iter().for_each(|name| lab.namespace(name, &[]));
}

pub fn run(lab: &Lab) {
    register(lab);
    let (names, object) = (["default", "outlive", "floor", "opa", "built-in"], pod("p", "web", 22));
    let create = |namespace: &str| {
        lab.api().post(&format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &object).unwrap()
    };
    let seconds = |pod: Value| pod["spec"]["tolerations"][1]["tolerationSeconds"].clone();
    names[1..].iter().for_each(|name| {
        eventually(&format!("{name} tunes"), PATIENCE, || {
            create(name).json().is_ok_and(|pod| seconds(pod) == 30)
        })
    });
    let mut added: [Samples; 5] = Default::default();
    for _ in 0..crate::measure::ROUNDS {
        let mut times: [Samples; 5] = Default::default();
        for turn in 0..300 * names.len() {
            let (at, started) = (turn % names.len(), Instant::now());
            assert_eq!(create(names[at]).status, 201);
            times[at].0.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        added.iter_mut().zip(&times).for_each(|(added, own)| added.0.push(own.median() - times[0].median()));
    }
    compare("latency added to a Pod CREATE", "ms", &added[1], ("a fixed patch", &added[2]), Some(1.1));
    compare("the same", "ms", &added[1], ("OPA", &added[3]), None);
    compare("the same", "ms", &added[1], ("MutatingAdmissionPolicy", &added[4]), None);
}
