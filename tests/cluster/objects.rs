//! Builds the smallest objects that the API server accepts.

use serde_json::{Value, json};

pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

pub trait WithField {
    /// Sets the value at a path such as `spec/replicas`, creating the objects on the way.
    fn with(self, path: &str, value: impl Into<Value>) -> Value;
}

impl WithField for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Value {
        *path.split('/').fold(&mut self, |object, key| &mut object[key]) = value.into();
        self
    }
}

pub fn pod(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
        "spec": {"containers": [{"name": "app", "image": "app:1"}]},
    })
}

pub fn pod_of(owner_kind: &str) -> Value {
    let group = match owner_kind {
        "ReplicaSet" | "StatefulSet" | "DaemonSet" => "apps/v1",
        "ReplicationController" => "v1",
        "Job" => "batch/v1",
        _ => "operators.example/v1",
    };
    let owner =
        json!({"apiVersion": group, "kind": owner_kind, "name": "owner", "uid": "1", "controller": true});
    pod("owned").with("metadata/ownerReferences", [owner])
}

/// Builds a Deployment, StatefulSet, DaemonSet or ReplicaSet.
pub fn workload(kind: &str, name: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod(name)["spec"]},
        },
    })
}

pub fn deployment(name: &str) -> Value {
    workload("Deployment", name)
}

pub fn deployment_with_claim(name: &str, strategy: &str, claim: &str) -> Value {
    deployment(name)
        .with("spec/strategy/type", strategy)
        .with("spec/template/spec/volumes", claim_volumes(claim))
        .with(
            "spec/template/spec/containers",
            json!([{"name": "app", "image": "app:1", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]),
        )
}

pub fn claim_volumes(claim: &str) -> Value {
    json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}])
}

pub fn claim(name: &str, access_mode: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
        "spec": {"accessModes": [access_mode], "resources": {"requests": {"storage": "1Gi"}}},
    })
}

pub fn toleration(key: &str, seconds: i64) -> Value {
    json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds})
}

/// Returns how long a Pod tolerates not-ready and unreachable. Panics unless it has one toleration for each.
#[track_caller]
pub fn seconds(pod: &Value) -> [i64; 2] {
    let tolerations = pod["spec"]["tolerations"].as_array().expect("the Pod has tolerations");
    [NOT_READY, UNREACHABLE].map(|key| {
        let entries: Vec<_> = tolerations.iter().filter(|entry| entry["key"] == key).collect();
        assert_eq!(entries.len(), 1, "{key} in {tolerations:?}");
        entries[0]["tolerationSeconds"].as_i64().expect("the entry has seconds")
    })
}
