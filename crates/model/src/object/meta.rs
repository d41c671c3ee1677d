//! Declares an object's name, labels, annotations and owners.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{List, Present};

/// This label sets a namespace to `audit`, `warn` or `enforce`.
pub const MODE_LABEL: &str = "outlive.dev/mode";
/// This label names the policy that a namespace uses in place of `default`.
pub const POLICY_LABEL: &str = "outlive.dev/policy";
/// This annotation, on a workload or its template, lists the rules that the workload is exempt from.
pub const IGNORE_ANNOTATION: &str = "outlive.dev/ignore";
/// This annotation, on a workload or its template, lists the Services that the workload cannot work without.
pub const NEEDS_ANNOTATION: &str = "outlive.dev/needs";
/// This annotation, on a Pod of an indexed Job, says how often the Pod's index has failed before.
pub const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";

fields! {
    pub struct Meta {
        pub name: String,
        pub generate_name: String,
        pub namespace: String,
        pub uid: String,
        pub resource_version: String,
        pub creation_timestamp: String,
        pub deletion_timestamp: String,
        pub labels: Labels,
        pub annotations: Annotations,
        pub owner_references: List<OwnerReference>,
        #[serde(rename = "managedFields")]
        pub managed: ManagedFields,
    }

    pub struct OwnerReference {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub uid: String,
        pub controller: bool,
    }

    /// Any object, of which only the metadata matters.
    pub struct MetaOnly {
        pub metadata: Meta,
    }
}

impl Meta {
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// Returns the name, or its prefix while the API server has not generated the name yet.
    pub fn display_name(&self) -> &str {
        if self.name.is_empty() { &self.generate_name } else { &self.name }
    }

    pub fn is_terminating(&self) -> bool {
        !self.deletion_timestamp.is_empty()
    }
}

/// A small map of text, sorted by key.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Labels(Box<[(Box<str>, Box<str>)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.binary_search_by(|(other, _)| (**other).cmp(key)).ok().map(|at| &*self.0[at].1)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether all the `wanted` labels are present, as a Service or a node selector requires.
    pub fn has_all(&self, wanted: &Labels) -> bool {
        wanted.iter().all(|(key, value)| self.get(key) == Some(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }
}

impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Box<[_]> = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        pairs.sort();
        Labels(pairs)
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(FilteredLabelsVisitor(|_| true))
    }
}

/// The annotations that outlive reads. The others can be large, and are skipped.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Annotations {
    kept: Labels,
    /// The object has an `annotations` map, even if outlive keeps none of its entries.
    pub exist: bool,
}

const ANNOTATION_PREFIXES: [&str; 8] = [
    "outlive.dev/",
    INDEX_FAILURES,
    "helm.sh/hook",
    "kubernetes.io/config.mirror",
    "kubernetes.io/ingress.class",
    "storageclass.kubernetes.io/",
    "storageclass.beta.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-class",
];

impl std::ops::Deref for Annotations {
    type Target = Labels;

    fn deref(&self) -> &Labels {
        &self.kept
    }
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let wanted = |key: &str| ANNOTATION_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
        input.deserialize_map(FilteredLabelsVisitor(wanted)).map(|kept| Annotations { kept, exist: true })
    }
}

struct FilteredLabelsVisitor(fn(&str) -> bool);

impl<'de> Visitor<'de> for FilteredLabelsVisitor {
    type Value = Labels;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a mapping of text")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct LabelKey<'a>(#[serde(borrow)] Cow<'a, str>);
        let mut pairs = Vec::new();
        while let Some(LabelKey(key)) = map.next_key()? {
            if self.0(&key) {
                pairs.push((key, map.next_value::<Option<String>>()?.unwrap_or_default()));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(pairs.into_iter().collect())
    }
}

/// What `managedFields` reveals about the client's request.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ManagedFields {
    /// The client sent tolerations of its own, beside any that the API server added.
    pub tolerations: bool,
    /// `kubectl debug --copy-to` made the Pod.
    pub debug_copy: bool,
}

impl<'de> Deserialize<'de> for ManagedFields {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        fields! {
            pub struct FieldManagerJson {
                pub manager: String,
                pub operation: String,
                pub fields_v1: ManagedObjectJson,
            }
            pub struct ManagedObjectJson {
                #[serde(rename = "f:spec")]
                pub spec: ManagedSpecJson,
            }
            pub struct ManagedSpecJson {
                #[serde(rename = "f:tolerations")]
                pub tolerations: Present,
                #[serde(rename = "f:priority")]
                pub priority: Present,
            }
        }
        let managers = List::<FieldManagerJson>::deserialize(input)?;
        // Admission sets the priority, so a client that sends one has copied a stored Pod.
        let made_a_debug_copy = |entry: &FieldManagerJson| {
            entry.fields_v1.spec.priority.0 && entry.operation == "Update" && is_kubectl_debug(&entry.manager)
        };
        // `outlive tune` becomes the owner of the tolerations, but it is not their author.
        let wrote_tolerations =
            |entry: &FieldManagerJson| entry.fields_v1.spec.tolerations.0 && entry.manager != "outlive";
        Ok(ManagedFields {
            tolerations: managers.iter().any(wrote_tolerations),
            debug_copy: managers.iter().any(made_a_debug_copy),
        })
    }
}

/// kubectl's other commands name themselves, as in `kubectl-create`. `debug` does not, so the API server
/// records the program's file name, such as `kubectl`, `kubectl.exe` or `kubectl1.34.3`.
fn is_kubectl_debug(manager: &str) -> bool {
    let program = manager.trim_end_matches(".exe");
    match program.strip_prefix("kubectl") {
        Some("-debug") => true,
        Some(version) => version.chars().all(|each| each.is_ascii_digit() || "-_.v".contains(each)),
        None => matches!(program, "k" | "k0s" | "k3s" | "oc"),
    }
}
