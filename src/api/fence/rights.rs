//! Asks for the rights that the fencer uses only in an outage, so that a missing one shows before it.

use serde_json::json;

use super::holdings::CONTROLLERS;
use super::store::STATE;
use crate::api::{Api, Error};
use crate::model::ObjectKind;
use crate::model::object::group_of;

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// Each with its subresource.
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

/// Such as `patch nodes/status`. `home` is the fencer's namespace, and `watchdogs` that of the agents, if any runs.
pub async fn missing(api: &Api, home: &str, watchdogs: Option<&str>) -> Result<Vec<String>, Error> {
    let mut needed = NEEDED.to_vec();
    needed.extend(CONTROLLERS.map(|kind| ("get", kind, "")));
    needed.extend(watchdogs.map(|_| ("patch", ObjectKind::Lease, "")));
    let mut missing = Vec::new();
    for (verb, kind, subresource) in needed {
        let (namespace, name) = match (kind, watchdogs) {
            (ObjectKind::ConfigMap, _) => (home, STATE),
            (ObjectKind::Lease, Some(namespace)) => (namespace, ""),
            _ => ("", ""),
        };
        let attributes = json!({
            "verb": verb, "group": group_of(kind.api_version()), "resource": kind.plural(),
            "subresource": subresource, "namespace": namespace, "name": name,
        });
        let review = api.create(REVIEWS, &json!({"spec": {"resourceAttributes": attributes}})).await?;
        if review["status"]["allowed"] != true {
            missing.push(format!("{verb} {}/{subresource}", kind.plural()).trim_end_matches('/').into());
        }
    }
    Ok(missing)
}
