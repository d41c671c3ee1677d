//! The Deployment as it is stored: how it is recognised, and what a later Pod may change in it.

use serde_json::Value;

use super::mark::{Mark, REQUESTED_BY};
use super::{Refusal, digest};

/// The name of the add-on's Deployment, in outlive's namespace.
pub const REWRITER: &str = "outlive-rewriter";
/// A digest of the template that was last written. Its presence says that outlive made the Deployment.
const REWRITTEN: &str = "outlive.dev/rewritten";
const SOURCE_UID: &str = "outlive.dev/source-uid";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Need {
    Create,
    Update,
    Nothing,
}

/// What it takes to get from the Deployment of that name, if any, to the wanted one.
pub fn need(wanted: &Value, existing: Option<&Value>) -> Result<Need, Refusal> {
    let Some(existing) = existing else { return Ok(Need::Create) };
    match existing["metadata"]["annotations"][REWRITTEN].as_str() {
        None => Err(Refusal::NameTaken),
        Some(stored) if stored == template_digest(wanted) => Ok(Need::Nothing),
        Some(_) => Ok(Need::Update),
    }
}

/// The object to write, if any. An update keeps the replicas, and whatever else others have set.
pub fn to_write(
    mut wanted: Value,
    existing: Option<&Value>,
    mark: &Mark,
    pod_uid: &str,
) -> Result<Option<Value>, Refusal> {
    let digest = template_digest(&wanted);
    let mut object = match (need(&wanted, existing)?, existing) {
        (Need::Nothing, _) => return Ok(None),
        (_, None) => wanted,
        // A Pod that was edited while it waited: the admission policy asked its editor for the right.
        (_, Some(existing))
            if mark.may_update || existing["metadata"]["annotations"][SOURCE_UID] == pod_uid =>
        {
            let mut object = existing.clone();
            object["spec"]["template"] = wanted["spec"]["template"].take();
            if wanted["spec"]["strategy"].is_object() {
                object["spec"]["strategy"] = wanted["spec"]["strategy"].take();
            }
            for (key, value) in wanted["metadata"]["labels"].as_object().into_iter().flatten() {
                object["metadata"]["labels"][key] = value.clone();
            }
            object
        }
        _ => return Err(Refusal::NotAdmitted),
    };
    let annotations = &mut object["metadata"]["annotations"];
    annotations[REWRITTEN] = digest.into();
    annotations[REQUESTED_BY] = mark.requested_by.as_str().into();
    annotations[SOURCE_UID] = pod_uid.into();
    Ok(Some(object))
}

fn template_digest(deployment: &Value) -> String {
    let mut template = deployment["spec"]["template"].clone();
    template.sort_all_objects();
    digest(&template.to_string())
}
