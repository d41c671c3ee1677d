//! Gives the unit tests of every crate objects from YAML, and seeded random input.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::facts::{Facts, Inventory};
use crate::object::group_of;
use crate::workload::Workload;
use crate::{ObjectKind, yaml};

pub fn json(yaml: &str) -> Value {
    yaml::documents(yaml).next().unwrap().unwrap().to_json()
}

pub fn workload(object: &Value) -> Workload {
    let kind = ObjectKind::of_workload(
        group_of(object["apiVersion"].as_str().unwrap()),
        object["kind"].as_str().unwrap(),
    );
    Workload::read(kind.unwrap(), object).unwrap()
}

/// Returns the kind and the JSON of each object in a manifest.
fn objects(manifest: &str) -> impl Iterator<Item = (ObjectKind, String)> {
    yaml::documents(manifest).map(|document| {
        let object = document.unwrap().to_json();
        let group = group_of(object["apiVersion"].as_str().unwrap());
        (ObjectKind::of(group, object["kind"].as_str().unwrap()).unwrap(), object.to_string())
    })
}

pub fn cluster(dump: &str) -> Cluster {
    let mut cluster = Cluster::default();
    for (kind, object) in objects(dump) {
        cluster.add(kind, &object).unwrap();
    }
    cluster
}

pub fn workloads_and_facts(manifest: &str) -> (Vec<Workload>, Facts) {
    let mut inventory = Inventory::default();
    let workloads = objects(manifest).filter_map(|(kind, object)| inventory.add_json(kind, &object).unwrap());
    (workloads.collect(), inventory.facts)
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(300), failure_persistence: None, ..Config::default() }
}

pub fn one_of(choices: Value) -> impl Strategy<Value = Value> {
    proptest::sample::select(choices.as_array().unwrap().clone())
}

/// Generates lists of tolerations with many wildcards, near misses and look-alikes of the defaults.
pub fn tolerations() -> impl Strategy<Value = Vec<Value>> {
    let entry = (
        one_of(json!(["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "gpu", null])),
        one_of(json!(["Exists", "Exists", "Equal", null])),
        one_of(json!([null, null, null, "true"])),
        one_of(json!(["NoExecute", "NoExecute", "NoSchedule", null])),
        one_of(json!([300, 300, 0, 45, null])),
    );
    let object = |(key, operator, value, effect, seconds)| {
        let mut entry = json!({"key": key, "operator": operator, "value": value, "effect": effect, "tolerationSeconds": seconds});
        entry.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        entry
    };
    proptest::collection::vec(entry.prop_map(object), 0..5)
}
