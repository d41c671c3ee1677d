//! Defines the request of an AdmissionReview.

use outlive_model::ObjectKind;
use outlive_model::object::meta::{Labels, Meta, MetaOnly};
use outlive_model::object::{fields, storage};
use outlive_model::workload::Workload;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::policy::User;

#[derive(Debug)]
pub struct AdmissionRequest<'a> {
    pub uid: String,
    pub namespace: String,
    pub operation: Operation,
    pub user: User,
    pub dry_run: bool,
    /// The request goes to the `scale` subresource, so its object is a Scale.
    pub(super) is_scale: bool,
    /// The error may quote the object, so it may go to the client but never to the log.
    pub item: Result<ReviewedObject, String>,
    pub(super) old_object: Option<&'a RawValue>,
    /// The whole review is kept for the few requests that need more of the object than `item` holds.
    pub(super) body: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

/// This says which of the two webhooks the API server called.
#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum WebhookKind {
    Mutate,
    Validate,
}

impl WebhookKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

fields! {
    pub struct ConfigMap {
        pub metadata: Meta,
        pub data: Labels,
    }
}

#[derive(Debug, PartialEq)]
pub enum ReviewedObject {
    Workload(Box<Workload>),
    Claim(Box<storage::ClaimJson>),
    ConfigMap(Box<ConfigMap>),
    Namespace(Box<MetaOnly>),
    Other,
}

#[derive(Deserialize)]
#[serde(expecting = "an AdmissionReview")]
pub(super) struct RequestReviewJson<R> {
    pub request: R,
}

impl<'a> AdmissionRequest<'a> {
    /// Reads the request's object as any type. This scans the whole review again.
    pub fn object<T: Deserialize<'a>>(&self) -> Option<T> {
        #[derive(Deserialize)]
        struct Only<T> {
            object: T,
        }
        Some(serde_json::from_str::<RequestReviewJson<Only<T>>>(self.body).ok()?.request.object)
    }

    /// Reads the old object of an update as any type.
    pub fn old<T: Deserialize<'a>>(&self) -> Option<T> {
        serde_json::from_str(self.old_object?.get()).ok()
    }

    /// Returns the old workload of an update, if it can be read.
    pub fn old_workload(&self, kind: ObjectKind) -> Option<Workload> {
        let mut workload = Workload::from_json(kind, mapping(self.old_object)?).ok()?;
        set_namespace(&mut workload, &self.namespace);
        Some(workload)
    }
}

/// Gives the workload the request's namespace, because the object itself may name none.
pub(super) fn set_namespace(workload: &mut Workload, namespace: &str) {
    if !namespace.is_empty() {
        namespace.clone_into(&mut workload.meta.namespace);
    }
}

pub(super) fn mapping(object: Option<&RawValue>) -> Option<&str> {
    object.map(RawValue::get).filter(|json| json.starts_with('{'))
}
