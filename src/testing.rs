//! What the unit tests share: reading fixtures, and seeded random input.

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::model::ObjectKind;
use crate::model::cluster::Cluster;
use crate::model::facts::storage::Claim;
use crate::model::facts::{Facts, Inventory, Table};
use crate::model::object::group_of;
use crate::model::workload::Workload;
use crate::prevent::engine::{Engine, Judged};
use crate::prevent::policy::{self, Policy};
use crate::yaml;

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

pub fn policy(yaml: &str) -> Policy {
    Policy::default().overridden_by(&policy::parse(yaml, Timestamp::MIN).unwrap().settings)
}

pub fn cluster(dump: &str) -> Cluster {
    let mut cluster = Cluster::default();
    for document in yaml::documents(dump) {
        let object = document.unwrap().to_json();
        let kind = ObjectKind::of(
            group_of(object["apiVersion"].as_str().unwrap()),
            object["kind"].as_str().unwrap(),
        );
        cluster.add(kind.unwrap(), &object.to_string()).unwrap();
    }
    cluster
}

/// The objects of a manifest, under a policy.
#[derive(Default)]
pub struct World {
    pub policy: Policy,
    pub facts: Facts,
    pub workloads: Vec<Workload>,
    none: Table<Claim>,
}

impl World {
    pub fn new(policy_yaml: &str, manifest: &str) -> World {
        let mut inventory = Inventory::default();
        let objects = yaml::documents(manifest).map(|document| document.unwrap().to_json());
        let read = |object: Value| {
            let sort = ObjectKind::of(
                group_of(object["apiVersion"].as_str().unwrap()),
                object["kind"].as_str().unwrap(),
            );
            inventory.add_json(sort.unwrap(), &object.to_string()).unwrap()
        };
        let workloads = objects.filter_map(read).collect();
        World { policy: policy(policy_yaml), facts: inventory.facts, workloads, none: Table::default() }
    }

    pub fn engine(&self) -> Engine<'_> {
        let now = "2030-06-15T12:00:00Z".parse().unwrap();
        Engine { policy: &self.policy, facts: &self.facts, fresh: &self.none, user: None, now }
    }

    /// What is reported on the last workload.
    pub fn findings(&self) -> Vec<Judged> {
        self.engine()
            .judge(self.workloads.last().unwrap())
            .into_iter()
            .filter(|judged| !judged.exempt)
            .collect()
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(300), failure_persistence: None, ..Config::default() }
}

pub fn one_of(choices: Value) -> impl Strategy<Value = Value> {
    proptest::sample::select(choices.as_array().unwrap().clone())
}

/// Toleration lists that are rich in wildcards, near misses and look-alikes of the defaults.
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
