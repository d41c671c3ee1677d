//! Declares values that any configuration may hold, and that check themselves as they are read.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::deserializer::must_be;

/// Returns `None` for a value that is not an integer. A number in quotes gets an error of its own.
pub fn integer<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i64>, D::Error> {
    match Value::deserialize(input)? {
        Value::String(text) if text.parse::<i64>().is_ok() => Err(must_be("a number without quotes")),
        other => Ok(other.as_i64()),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct WholeNumber<const MIN: u32, const MAX: u32>(pub u32);

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for WholeNumber<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match integer(input)?.and_then(|number| u32::try_from(number).ok()) {
            Some(number) if (MIN..=MAX).contains(&number) => Ok(WholeNumber(number)),
            _ => Err(must_be(&format!("a whole number from {MIN} to {MAX}"))),
        }
    }
}

/// A mapping whose keys the user chooses. No key may be given twice.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NamedValues<T>(pub BTreeMap<String, T>);

impl<T> Default for NamedValues<T> {
    fn default() -> Self {
        NamedValues(BTreeMap::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for NamedValues<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_struct("", &[], NamedVisitor(PhantomData))
    }
}

struct NamedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for NamedVisitor<T> {
    type Value = NamedValues<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<NamedValues<T>, A::Error> {
        let mut all = BTreeMap::new();
        while let Some((key, value)) = entries.next_entry()? {
            all.insert(key, value);
        }
        Ok(NamedValues(all))
    }
}
