//! Reads labels and annotations into small sorted maps.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::meta::INDEX_FAILURES;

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

const ANNOTATION_PREFIXES: [&str; 12] = [
    "outlive.dev/",
    INDEX_FAILURES,
    "helm.sh/hook",
    "kubernetes.io/config.mirror",
    "kubernetes.io/ingress.class",
    "kube-vip.io/",
    "metallb.io/ip-allocated-from-pool",
    "metallb.universe.tf/ip-allocated-from-pool",
    "storageclass.kubernetes.io/",
    "storageclass.beta.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-class",
    "volume.kubernetes.io/selected-node",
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

/// Reads a map of text, and keeps the entries whose key passes the function.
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
