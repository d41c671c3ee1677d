//! Recognises a stored Deployment that the rewriter made, and decides what a later Pod may change in it.

use serde_json::Value;

use super::mark::{REQUESTED_BY, RewriteMark, RewritePermission};
use super::{RewriteRefusal, digest, prune};

/// The rewriter's own Deployment has this name in outlive's namespace.
pub const REWRITER: &str = "outlive-rewriter";
/// This annotation holds a digest of the template that was last written. It shows that outlive made the Deployment.
const REWRITTEN: &str = "outlive.dev/rewritten";
const SOURCE_UID: &str = "outlive.dev/source-uid";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NeededWrite {
    Create,
    Update,
    Nothing,
}

pub fn is_ours(deployment: &Value) -> bool {
    deployment["metadata"]["annotations"][REWRITTEN].is_string()
}

/// Returns whether `wanted` has the template that outlive last wrote into the Deployment.
pub fn was_made_from(deployment: &Value, wanted: &Value) -> bool {
    deployment["metadata"]["annotations"][REWRITTEN] == template_digest(wanted)
}

/// Returns which write turns the existing Deployment, if there is one, into the wanted one.
pub fn needed_write(wanted: &Value, existing: Option<&Value>) -> Result<NeededWrite, RewriteRefusal> {
    let Some(existing) = existing else { return Ok(NeededWrite::Create) };
    if !is_ours(existing) {
        return Err(RewriteRefusal::NameTaken);
    }
    Ok(if updated(existing, wanted) == *existing { NeededWrite::Nothing } else { NeededWrite::Update })
}

/// Returns the Deployment to write, or `None` if nothing changes.
pub fn to_write(
    wanted: Value,
    existing: Option<&Value>,
    mark: &RewriteMark,
    pod_uid: &str,
) -> Result<Option<Value>, RewriteRefusal> {
    if needed_write(&wanted, existing)? == NeededWrite::Nothing {
        return Ok(None);
    }
    let digest = template_digest(&wanted);
    let mut object = match existing {
        None => wanted,
        Some(existing) if mark.permission == RewritePermission::Update => updated(existing, &wanted),
        // This same Pod made the Deployment, and was edited later. The admission policy checked its editor's
        // permission.
        Some(existing) if existing["metadata"]["annotations"][SOURCE_UID] == pod_uid => {
            updated(existing, &wanted)
        }
        Some(_) => return Err(RewriteRefusal::NotAdmitted),
    };
    let annotations = &mut object["metadata"]["annotations"];
    annotations[REWRITTEN] = digest.into();
    annotations[REQUESTED_BY] = mark.requested_by.as_str().into();
    annotations[SOURCE_UID] = pod_uid.into();
    Ok(Some(object))
}

/// Returns the Deployment with the wanted template. It keeps its replicas, and whatever else others have set.
fn updated(existing: &Value, wanted: &Value) -> Value {
    let mut object = existing.clone();
    prune::remove_inherited(&mut object);
    overlay(&mut object["metadata"], &wanted["metadata"], "labels");
    if wanted["spec"]["strategy"].is_object() {
        object["spec"]["strategy"] = wanted["spec"]["strategy"].clone();
    }

    let digest = template_digest(wanted);
    let wanted = &wanted["spec"]["template"];
    let template = &mut object["spec"]["template"];
    if existing["metadata"]["annotations"][REWRITTEN] == digest {
        // Applying the same Pod again undoes edits such as `kubectl set image`. Labels and annotations that others
        // added stay, because removing the one from `kubectl rollout restart` would restart the Pod again.
        template["spec"] = wanted["spec"].clone();
        overlay(&mut template["metadata"], &wanted["metadata"], "labels");
        overlay(&mut template["metadata"], &wanted["metadata"], "annotations");
    } else {
        *template = wanted.clone();
    }
    object["metadata"]["annotations"][REWRITTEN] = digest.into();
    object
}

/// Sets the wanted entries of one of the metadata's maps, and keeps the others.
fn overlay(metadata: &mut Value, wanted: &Value, map: &str) {
    for (key, value) in wanted[map].as_object().into_iter().flatten() {
        metadata[map][key] = value.clone();
    }
}

fn template_digest(deployment: &Value) -> String {
    let mut template = deployment["spec"]["template"].clone();
    template.sort_all_objects();
    digest(&template.to_string())
}
