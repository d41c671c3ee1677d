//! Makes the objects that the contestants review.

use serde_json::{Value, json};

/// With so many environment variables, a stored Pod or Deployment has about 5 KB, or 50 KB.
pub const USUAL_VARIABLES: usize = 22;
pub const TENFOLD_VARIABLES: usize = 430;

pub fn pod_spec(variables: usize) -> Value {
    let env: Value = (0..variables)
        .map(|number| json!({"name": format!("SETTING_{number}"), "value": "a value of the usual length"}))
        .collect();
    let resources = json!({"requests": {"cpu": "10m", "memory": "16Mi"}});
    json!({"containers": [{"name": "app", "image": "app:1", "env": env, "resources": resources}]})
}

pub fn pod(name: &str, app: &str, variables: usize) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-abc"), "uid": "1", "controller": true});
    let metadata =
        json!({"name": name, "labels": {"app": app, "pod-template-hash": "abc"}, "ownerReferences": [owner]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(variables)})
}

/// Returns a Deployment with the strategy Recreate, which mounts the claim of the same name.
pub fn deployment(name: &str, variables: usize) -> Value {
    let mut spec = pod_spec(variables);
    spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "strategy": {"type": "Recreate"}, "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": spec},
    }})
}

pub fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": name});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}
