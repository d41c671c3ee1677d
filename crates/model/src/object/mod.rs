//! Declares the fields of Kubernetes objects that outlive reads, and no others.
//!
//! These types are only for reading. Everything that outlive writes or copies goes through raw JSON, so that unknown
//! fields survive. As in Go, a missing field and `null` both give the zero value.

/// Declares structs whose fields are camelCase, optional and nullable.
#[macro_export]
macro_rules! fields {
    ($($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "a mapping")]
        pub struct $name {
            $($(#[$field_meta])* #[serde(deserialize_with = "outlive_model::object::nullable")] pub $field: $type,)*
        }
    )*};
}
pub use fields;

mod labels;
mod managed_fields;
pub mod meta;
pub mod node;
pub mod pod;
pub mod quantity;
mod released_node;
pub mod selector;
pub mod storage;

use std::ops::Deref;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// A list whose `null` items are zero values.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct List<T>(Box<[T]>);

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        List(items.into_iter().collect())
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Vec::<Option<T>>::deserialize(input)?.into_iter().map(Option::unwrap_or_default).collect())
    }
}

impl List<String> {
    pub fn has(&self, wanted: &str) -> bool {
        self.iter().any(|item| item == wanted)
    }
}

/// Records whether a field is present, and skips its contents.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Present(pub bool);

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(input).map(|_| Present(true))
    }
}

/// Returns the group of an `apiVersion`. The core group is empty.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Returns 34 for a version such as `v1.34.3+k3s1`.
pub fn minor_version(version: &str) -> Option<u32> {
    version.split('.').nth(1)?.trim_end_matches('+').parse().ok()
}
