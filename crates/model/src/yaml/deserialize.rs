//! Lets serde read a tree in place, as it would read the tree's JSON.

use std::collections::HashMap;

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::Error;

use super::{Scalar, YamlContent, YamlEntry, YamlNode};

/// Up to this many keys, comparing each with each is quicker than hashing them.
const FEW_KEYS: usize = 24;

impl<'de> Deserializer<'de> for &'de YamlNode {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.content {
            YamlContent::Scalar(Scalar::Null) => visitor.visit_unit(),
            YamlContent::Scalar(Scalar::Bool(value)) => visitor.visit_bool(*value),
            YamlContent::Scalar(Scalar::Number(number)) => number.deserialize_any(visitor),
            YamlContent::Scalar(Scalar::Text(text)) => visitor.visit_borrowed_str(text),
            YamlContent::Sequence(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            YamlContent::Mapping(entries) => {
                let pairs = last_of_each_key(entries)
                    .map(|each| (BorrowedStrDeserializer::new(&each.key), &each.value));
                MapDeserializer::new(pairs).deserialize_any(visitor)
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier
    }
}

impl<'de> IntoDeserializer<'de, Error> for &'de YamlNode {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Returns the entries that no later entry overrides.
pub(super) fn last_of_each_key(entries: &[YamlEntry]) -> impl Iterator<Item = &YamlEntry> {
    let mut last_index: Option<HashMap<&String, usize>> = None;
    if entries.len() > FEW_KEYS {
        last_index = Some(entries.iter().enumerate().map(|(index, entry)| (&entry.key, index)).collect());
    }
    let is_last = move |&(index, entry): &(usize, &YamlEntry)| match &last_index {
        Some(last_index) => last_index[&entry.key] == index,
        None => entries[index + 1..].iter().all(|later| later.key != entry.key),
    };
    entries.iter().enumerate().filter(is_last).map(|(_, entry)| entry)
}
