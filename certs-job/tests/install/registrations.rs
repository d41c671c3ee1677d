//! Which requests the API server sends to the webhook, and what keeps others from changing that.
//!
//! No webhook runs here. The audit log names each call that failed open, and so each call.

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::{REGISTRATIONS, installed, items};

/// Creates `object` under a new name, and returns the webhooks that were called for it.
pub fn calls(lab: &Lab, flags: &str, mut object: Value) -> Vec<String> {
    let name = object["metadata"]["name"].as_str().map(str::to_owned);
    let name = name.unwrap_or_else(|| format!("probe-{}", lab.audit_log().len()));
    object["metadata"]["name"] = json!(name);
    lab.kubectl_stdin(&format!("create --validate=false -f - {flags}"), &object.to_string()).ok();
    let event = eventually("the request is in the audit log", PATIENCE, || {
        lab.audit_log()
            .into_iter()
            .find(|event| event["objectRef"]["name"] == name && event["verb"] == "create")
    });
    let annotations = event["annotations"].as_object().unwrap();
    let calls = annotations.iter().filter_map(|(key, webhook)| {
        let phase = key.strip_prefix("failed-open.")?.split('.').next()?;
        Some(format!("{phase} {}", webhook.as_str()?.trim_end_matches(".outlive.dev")))
    });
    calls.collect()
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": "app:1"}]})
}

pub fn pod(metadata: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec()})
}

fn replica_set(metadata: Value) -> Value {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec()});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})
}

pub fn owned_by(api_version: &str, kind: &str, controller: Option<bool>) -> Value {
    let owner =
        json!({"apiVersion": api_version, "kind": kind, "name": "web", "uid": "1", "controller": controller});
    json!({"ownerReferences": [owner]})
}

#[test]
fn the_api_server_calls_the_webhook_only_where_it_has_something_to_say() {
    let lab = installed();
    lab.namespace("shop", &[("outlive.dev/mode", "enforce")]);
    lab.namespace("other", &[]);
    let shop = |object| calls(&lab, "-n shop", object);
    let none = [""; 0];
    let both = ["mutation pods", "validating pods"];
    eventually("the registrations are in force", PATIENCE, || shop(pod(json!({}))) == both);

    assert_eq!(shop(pod(owned_by("apps/v1", "ReplicaSet", Some(true)))), ["mutation pods"]);
    assert_eq!(shop(pod(owned_by("v1", "ConfigMap", None))), both);
    let mut mirror = pod(json!({"annotations": {"kubernetes.io/config.mirror": "1"}}));
    mirror["spec"]["nodeName"] = json!("a");
    assert_eq!(shop(mirror), both);

    assert_eq!(shop(replica_set(json!({}))), ["validating workloads"]);
    assert_eq!(shop(replica_set(owned_by("apps/v1", "Deployment", Some(true)))), none);
    assert_eq!(shop(replica_set(owned_by("argoproj.io/v1alpha1", "Rollout", Some(true)))), none);
    assert_eq!(
        shop(replica_set(owned_by("example.com/v1", "Deployment", Some(true)))),
        ["validating workloads"]
    );

    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": spec});
    let controller = "-n shop --as system:serviceaccount:kube-system:statefulset-controller";
    assert_eq!(shop(claim.clone()), ["validating claims"]);
    assert_eq!(calls(&lab, controller, claim), none);

    let config_map = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    assert_eq!(calls(&lab, "-n outlive-system", config_map("strict")), ["validating policies"]);
    assert_eq!(calls(&lab, "-n outlive-system", config_map("kube-root-ca.crt")), none);
    assert_eq!(shop(config_map("settings")), none);

    lab.kubectl("label namespace kube-system outlive-system outlive.dev/mode=enforce").ok();
    for namespace in ["other", "kube-system", "outlive-system"] {
        assert_eq!(calls(&lab, &format!("-n {namespace}"), replica_set(json!({}))), none, "{namespace}");
    }
}

#[test]
fn both_registrations_tell_aks_to_leave_their_selectors_alone() {
    let registrations = items(&installed(), REGISTRATIONS);
    assert_eq!(registrations.len(), 2);
    for registration in registrations {
        assert_eq!(registration["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
    }
}
