//! Reads an AdmissionReview: first its envelope, then, where it matters, its objects.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::object::meta::{Labels, Meta, MetaOnly};
use crate::object::{fields, nullable, storage};
use crate::policy::User;
use crate::workload::{Kind, Workload};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    pub kind: GroupKind,
    #[serde(default, deserialize_with = "nullable")]
    pub sub_resource: String,
    #[serde(default, deserialize_with = "nullable")]
    pub namespace: String,
    pub operation: Operation,
    #[serde(default, deserialize_with = "nullable", rename = "userInfo")]
    pub user: User,
    #[serde(default, deserialize_with = "nullable")]
    pub dry_run: bool,
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

fields! {
    pub struct GroupKind {
        pub group: String,
        pub kind: String,
    }

    pub struct ConfigMap {
        pub metadata: Meta,
        pub data: Labels,
    }
}

#[derive(Debug, PartialEq)]
pub enum Malformed {
    /// Without a uid there is nobody to answer.
    NoUid(String),
    /// The API server waits for an answer with this uid.
    Request { uid: String, cause: String },
}

/// What a request asks about.
#[derive(Debug)]
pub enum Item {
    Workload(Box<Workload>),
    Claim(Box<storage::Claim>),
    ConfigMap(Box<ConfigMap>),
    Namespace(Box<MetaOnly>),
    Other,
}

impl<'a> Request<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        #[derive(Deserialize)]
        #[serde(expecting = "an AdmissionReview")]
        struct Review<R> {
            request: R,
        }
        #[derive(Deserialize)]
        #[serde(expecting = "a request with a uid")]
        struct Uid {
            uid: String,
        }
        let cause =
            match (!has_too_many_values(body)).then(|| serde_json::from_slice::<Review<Request>>(body)) {
                Some(Ok(Review { request })) if !request.uid.is_empty() => return Ok(request),
                Some(Ok(_)) => return Err(Malformed::NoUid("request.uid is empty".into())),
                Some(Err(error)) => error.to_string(),
                None => format!("it has more than {MAX_VALUES} values"),
            };
        Err(match serde_json::from_slice::<Review<Uid>>(body) {
            Ok(Review { request: Uid { uid } }) if !uid.is_empty() => Malformed::Request { uid, cause },
            Ok(_) => Malformed::NoUid("request.uid is empty".into()),
            Err(error) => Malformed::NoUid(error.to_string()),
        })
    }

    /// The error may quote the object, so it is for the client and never for the log.
    pub fn item(&self) -> Result<Item, String> {
        if !self.sub_resource.is_empty() || matches!(self.operation, Operation::Delete | Operation::Connect) {
            return Ok(Item::Other);
        }
        let object = || mapping(self.object);
        let item = match (self.kind.group.as_str(), self.kind.kind.as_str()) {
            ("", "PersistentVolumeClaim") if self.operation == Operation::Create => {
                serde_json::from_str(object()?).map(Item::Claim)
            }
            ("", "Namespace") => serde_json::from_str(object()?).map(Item::Namespace),
            ("", "ConfigMap") => serde_json::from_str(object()?).map(Item::ConfigMap),
            (group, kind) => match Kind::of(group, kind) {
                Some(kind) => {
                    self.workload(kind, object()?).map(|workload| Item::Workload(Box::new(workload)))
                }
                None => Ok(Item::Other),
            },
        };
        item.map_err(|error| error.to_string())
    }

    /// The stored object of an update, if it can be read.
    pub fn old_workload(&self, kind: Kind) -> Option<Workload> {
        self.workload(kind, mapping(self.old_object).ok()?).ok()
    }

    /// The stored object of an update, in any shape.
    pub fn old<T: Deserialize<'a>>(&self) -> Option<T> {
        serde_json::from_str(self.old_object?.get()).ok()
    }

    fn workload(&self, kind: Kind, json: &str) -> serde_json::Result<Workload> {
        let mut workload = Workload::from_json(kind, json)?;
        if !self.namespace.is_empty() {
            workload.meta.namespace.clone_from(&self.namespace);
        }
        Ok(workload)
    }
}

/// Three bytes of JSON can become hundreds in memory, so a limit on bytes alone does not bound it.
const MAX_VALUES: usize = 200_000;

fn has_too_many_values(json: &[u8]) -> bool {
    let (mut in_string, mut escaped) = (false, false);
    let separates = |&&byte: &&u8| {
        match (std::mem::take(&mut escaped), byte) {
            (false, b'"') => in_string = !in_string,
            (false, b'\\') => escaped = true,
            _ => {}
        }
        byte == b',' && !in_string
    };
    json.len() > MAX_VALUES && json.iter().filter(separates).nth(MAX_VALUES).is_some()
}

fn mapping(object: Option<&RawValue>) -> Result<&str, String> {
    object
        .map(RawValue::get)
        .filter(|json| json.starts_with('{'))
        .ok_or_else(|| "it is not a JSON object".into())
}
