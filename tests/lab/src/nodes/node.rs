//! Describes a simulated node and registers it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::{CSI_DRIVER, kubelet};
use crate::Client;

#[derive(Debug, Clone)]
#[must_use]
pub struct SimulatedNode {
    pub(super) name: String,
    labels: BTreeMap<String, String>,
    taints: Vec<Value>,
    allocatable: BTreeMap<String, String>,
}

impl SimulatedNode {
    /// Returns a Linux node with 4 CPUs, 8 GiB and room for 110 Pods.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), labels: BTreeMap::new(), taints: Vec::new(), allocatable: BTreeMap::new() }
            .label("kubernetes.io/hostname", name)
            .label("kubernetes.io/os", "linux")
            .allocatable("cpu", "4")
            .allocatable("memory", "8Gi")
            .allocatable("pods", "110")
    }

    pub fn zone(self, zone: &str) -> Self {
        self.label("topology.kubernetes.io/zone", zone)
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    pub fn taint(mut self, key: &str, value: &str, effect: &str) -> Self {
        self.taints.push(json!({"key": key, "value": value, "effect": effect}));
        self
    }

    pub fn allocatable(mut self, resource: &str, quantity: &str) -> Self {
        self.allocatable.insert(resource.into(), quantity.into());
        self
    }

    pub(super) fn register(&self, api: &Client) -> Result<()> {
        let name = &self.name;
        let node = json!({
            "metadata": {
                "name": name,
                "labels": self.labels,
                "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
            },
            "spec": {"taints": self.taints},
            "status": {
                "capacity": self.allocatable,
                "allocatable": self.allocatable,
                "conditions": kubelet::healthy_conditions(),
                "nodeInfo": {"kubeletVersion": "simulated"},
            },
        });
        let drivers =
            json!({"metadata": {"name": name}, "spec": {"drivers": [{"name": CSI_DRIVER, "nodeID": name}]}});
        let lease =
            json!({"metadata": {"name": name}, "spec": {"holderIdentity": name, "leaseDurationSeconds": 40}});
        api.post("/api/v1/nodes", &node)?.text()?;
        api.post("/apis/storage.k8s.io/v1/csinodes", &drivers)?.text()?;
        api.post(kubelet::LEASES, &lease)?.text()?;
        kubelet::renew_lease(api, name)
    }
}
