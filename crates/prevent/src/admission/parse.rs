//! Reads an AdmissionReview. Scanning the JSON is most of a review's cost, so the reader tries to scan it only once.

use std::fmt;

use outlive_model::ObjectKind;
use outlive_model::object::{fields, nullable};
use outlive_model::workload::Workload;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::review::{AdmissionRequest, Operation, RequestReviewJson, ReviewedObject, mapping, set_namespace};
use crate::policy::User;

/// Three bytes of JSON can take hundreds of bytes in memory, so a limit on the body's size is not enough.
const MAX_VALUES: usize = 200_000;

#[derive(Debug, PartialEq)]
pub enum MalformedReview {
    /// The review has no uid, so the webhook cannot reply to it.
    NoUid(String),
    /// The API server waits for an answer with this uid.
    Request { uid: String, cause: String },
}

impl<'a> AdmissionRequest<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, MalformedReview> {
        #[derive(Deserialize)]
        #[serde(expecting = "a request with a uid")]
        struct Uid {
            uid: String,
        }
        let cause = match AdmissionRequest::read(body) {
            Ok(request) if !request.uid.is_empty() => return Ok(request),
            Ok(_) => return Err(MalformedReview::NoUid("request.uid is empty".into())),
            Err(cause) => cause,
        };
        Err(match serde_json::from_slice::<RequestReviewJson<Uid>>(body) {
            Ok(RequestReviewJson { request: Uid { uid } }) if !uid.is_empty() => {
                MalformedReview::Request { uid, cause }
            }
            Ok(_) => MalformedReview::NoUid("request.uid is empty".into()),
            Err(error) => MalformedReview::NoUid(error.to_string()),
        })
    }

    fn read(body: &'a [u8]) -> Result<Self, String> {
        if has_too_many_values(body) {
            return Err(format!("it has more than {MAX_VALUES} values"));
        }
        let body = str::from_utf8(body).map_err(|error| error.to_string())?;
        // An error in the object stops the single pass. The reply needs the other fields, so a second pass skips the
        // object.
        let request = RequestFields::<true>::read(body).or_else(|_| RequestFields::<false>::read(body));
        request.map_err(|error| error.to_string())
    }
}

/// Collects the request's fields in any order. With `EAGER`, it reads the object at once if the kind came first.
#[derive(Default)]
struct RequestFields<'a, const EAGER: bool> {
    uid: Option<String>,
    reader: Option<ObjectReader>,
    operation: Option<Operation>,
    sub_resource: String,
    namespace: String,
    user: User,
    dry_run: bool,
    item: Option<ReviewedObject>,
    unread_object: Option<&'a RawValue>,
    old_object: Option<&'a RawValue>,
}

impl<'a, const EAGER: bool> RequestFields<'a, EAGER> {
    fn read(body: &'a str) -> serde_json::Result<AdmissionRequest<'a>> {
        let RequestReviewJson::<Self> { request: all } = serde_json::from_str(body)?;
        let missing = serde_json::Error::missing_field;
        let uid = all.uid.ok_or_else(|| missing("uid"))?;
        let reader = all.reader.ok_or_else(|| missing("kind"))?;
        let operation = all.operation.ok_or_else(|| missing("operation"))?;
        let mut item = if !all.sub_resource.is_empty() || !reader.matters_on(operation) {
            Ok(ReviewedObject::Other)
        } else if let Some(item) = all.item {
            Ok(item)
        } else {
            reader.read(all.unread_object)
        };
        if let Ok(ReviewedObject::Workload(workload)) = &mut item {
            set_namespace(workload, &all.namespace);
        }
        let is_scale = all.sub_resource == "scale";
        let RequestFields { namespace, user, dry_run, old_object, .. } = all;
        Ok(AdmissionRequest { uid, namespace, operation, user, dry_run, is_scale, item, old_object, body })
    }
}

impl<'de, const EAGER: bool> Deserialize<'de> for RequestFields<'de, EAGER> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de, const EAGER: bool> Visitor<'de> for RequestFields<'de, EAGER> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a request")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        #[serde(field_identifier, rename_all = "camelCase")]
        enum RequestKey {
            Uid,
            Kind,
            Operation,
            SubResource,
            Namespace,
            UserInfo,
            DryRun,
            Object,
            OldObject,
            #[serde(other)]
            Other,
        }
        #[derive(Deserialize)]
        #[serde(transparent, bound = "T: Deserialize<'de> + Default")]
        struct Nullable<T>(#[serde(deserialize_with = "nullable")] T);

        while let Some(key) = map.next_key()? {
            match key {
                RequestKey::Uid => self.uid = Some(map.next_value()?),
                RequestKey::Kind => self.reader = Some(ObjectReader::of(&map.next_value()?)),
                RequestKey::Operation => self.operation = Some(map.next_value()?),
                RequestKey::SubResource => Nullable(self.sub_resource) = map.next_value()?,
                RequestKey::Namespace => Nullable(self.namespace) = map.next_value()?,
                RequestKey::UserInfo => Nullable(self.user) = map.next_value()?,
                RequestKey::DryRun => Nullable(self.dry_run) = map.next_value()?,
                RequestKey::Object => match self.reader {
                    Some(reader) if EAGER => self.item = Some(map.next_value_seed(reader)?),
                    _ => self.unread_object = map.next_value()?,
                },
                RequestKey::OldObject => self.old_object = map.next_value()?,
                RequestKey::Other => IgnoredAny = map.next_value()?,
            }
        }
        Ok(self)
    }
}

fields! {
    pub struct GroupKind {
        pub group: String,
        pub kind: String,
    }
}

/// Reads an object as the [`ReviewedObject`] of its kind. `None` stands for a kind that outlive does not know.
#[derive(Clone, Copy)]
struct ObjectReader(Option<ObjectKind>);

impl ObjectReader {
    fn of(GroupKind { group, kind }: &GroupKind) -> ObjectReader {
        ObjectReader(ObjectKind::of(group, kind))
    }

    fn read(self, object: Option<&RawValue>) -> Result<ReviewedObject, String> {
        let json = mapping(object).ok_or("it is not a JSON object")?;
        self.deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| error.to_string())
    }

    fn matters_on(self, operation: Operation) -> bool {
        let writes = matches!(operation, Operation::Create | Operation::Update);
        match self.0 {
            Some(ObjectKind::PersistentVolumeClaim) => operation == Operation::Create,
            Some(ObjectKind::ConfigMap | ObjectKind::Namespace) => writes,
            Some(kind) => writes && kind.is_workload(),
            None => false,
        }
    }
}

impl<'de> DeserializeSeed<'de> for ObjectReader {
    type Value = ReviewedObject;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<ReviewedObject, D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for ObjectReader {
    type Value = ReviewedObject;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ReviewedObject, A::Error> {
        let input = MapAccessDeserializer::new(map);
        match self.0 {
            Some(kind) if kind.is_workload() => {
                Workload::read(kind, input).map(|read| ReviewedObject::Workload(Box::new(read)))
            }
            Some(ObjectKind::PersistentVolumeClaim) => {
                Deserialize::deserialize(input).map(ReviewedObject::Claim)
            }
            Some(ObjectKind::ConfigMap) => Deserialize::deserialize(input).map(ReviewedObject::ConfigMap),
            Some(ObjectKind::Namespace) => Deserialize::deserialize(input).map(ReviewedObject::Namespace),
            _ => IgnoredAny::deserialize(input).map(|_| ReviewedObject::Other),
        }
    }
}

fn has_too_many_values(json: &[u8]) -> bool {
    // Counting all commas is fast, and nearly every review passes that test.
    json.len() > MAX_VALUES
        && json.iter().filter(|&&byte| byte == b',').count() > MAX_VALUES
        && commas_outside_strings(json) > MAX_VALUES
}

fn commas_outside_strings(json: &[u8]) -> usize {
    let mut commas = 0;
    let mut in_string = false;
    let mut escaped = false;
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' if !in_string => commas += 1,
            _ => {}
        }
    }
    commas
}
