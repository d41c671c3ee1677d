//! Checks the permissions that the fencer uses only in an outage, so that a missing one shows before the outage.

use outlive_kube::{Api, ApiError};
use outlive_model::object::group_of;
use outlive_model::{ObjectKind, vendors};
use serde_json::json;

use super::store::STATE_CONFIG_MAP;
use super::workloads::CONTROLLERS;

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// Each permission is a verb, a kind and a subresource.
const NEEDED: [(&str, ObjectKind, &str); 10] = [
    ("patch", ObjectKind::Node, ""),
    ("patch", ObjectKind::Node, "status"),
    ("patch", ObjectKind::Pod, "status"),
    ("list", ObjectKind::Pod, ""),
    ("list", ObjectKind::VolumeAttachment, ""),
    ("list", ObjectKind::StorageClass, ""),
    ("list", ObjectKind::CSIDriver, ""),
    ("get", ObjectKind::PersistentVolumeClaim, ""),
    ("get", ObjectKind::PersistentVolume, ""),
    ("update", ObjectKind::ConfigMap, ""),
];

/// Without these the fencer still releases nodes, but later, or not for every reason.
const OPTIONAL: [(&str, ObjectKind); 5] = [
    ("patch", ObjectKind::Pod),
    ("delete", ObjectKind::Pod),
    ("get", ObjectKind::CronJob),
    ("list", ObjectKind::ResourceQuota),
    ("get", ObjectKind::Namespace),
];

/// Returns each missing permission in words, such as `patch nodes/status`. `home` is the fencer's namespace.
/// `watchdogs` is the agents' namespace, if any agent runs.
pub async fn missing(api: &Api, home: &str, watchdogs: Option<&str>) -> Result<Vec<String>, ApiError> {
    let mut needed = NEEDED.to_vec();
    needed.extend(CONTROLLERS.map(|kind| ("get", kind, "")));
    if watchdogs.is_some() {
        needed.push(("patch", ObjectKind::Lease, ""));
    }
    let mut missing = Vec::new();
    for (verb, kind, subresource) in needed {
        let (namespace, name) = match (kind, watchdogs) {
            (ObjectKind::ConfigMap, _) => (home, STATE_CONFIG_MAP),
            (ObjectKind::Lease, Some(namespace)) => (namespace, ""),
            _ => ("", ""),
        };
        missing.extend(ask(api, verb, kind, subresource, (namespace, name)).await?);
    }
    Ok(missing)
}

pub async fn missing_optional(api: &Api) -> Result<Vec<String>, ApiError> {
    let mut needed = OPTIONAL.to_vec();
    for kind in vendors::replica_kinds() {
        if api.serves(kind).await {
            needed.push(("list", kind));
        }
    }
    let mut missing = Vec::new();
    for (verb, kind) in needed {
        missing.extend(ask(api, verb, kind, "", ("", "")).await?);
    }
    Ok(missing)
}

/// Returns the permission in words, if the ServiceAccount lacks it.
pub async fn ask(
    api: &Api,
    verb: &str,
    kind: ObjectKind,
    subresource: &str,
    (namespace, name): (&str, &str),
) -> Result<Option<String>, ApiError> {
    let attributes = json!({
        "verb": verb, "group": group_of(kind.api_version()), "resource": kind.plural(),
        "subresource": subresource, "namespace": namespace, "name": name,
    });
    let review = api.create(REVIEWS, &json!({"spec": {"resourceAttributes": attributes}})).await?;
    if review["status"]["allowed"] == true {
        return Ok(None);
    }
    Ok(Some(format!("{verb} {}/{subresource}", kind.resource()).trim_end_matches('/').into()))
}
