//! Passes a YAML tree to serde, and gives each error its offset and its key.
//!
//! A YAML crate's own deserializer would not read words and merge keys as kubectl does, and offers no
//! nearest word.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Expected, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use crate::text::{did_you_mean, quoted};
use crate::yaml::deserialize::last_of_each_key;
use crate::yaml::{self, Scalar, YamlContent, YamlEntry, YamlNode};

pub fn read<'de, T: Deserialize<'de>>(root: &'de YamlNode, name: &'de str) -> Result<T, yaml::YamlError> {
    let value = ConfigValue { node: root, name: ValueName::Document(name), offset: root.span.start };
    T::deserialize(value).map_err(|error| value.locate(error))
}

/// Returns the error `"KEY" must be WANTED`, for a type that checks its own value.
pub fn must_be<E: de::Error>(wanted: &str) -> E {
    E::invalid_value(Unexpected::Other("value"), &wanted)
}

/// Returns the error for a word that is none of the choices. The error suggests the nearest choice.
pub fn must_be_one_of<E: de::Error>(word: &str, choices: &[&str]) -> E {
    let mut wanted = format!("one of {}", choices.join(", "));
    if !word.is_empty() {
        wanted += &did_you_mean(word, choices.iter().copied());
    }
    must_be(&wanted)
}

/// A value, or a blank in its place: no value, white space, `[]` or `{}`.
#[derive(Debug, PartialEq)]
pub enum OrBlank<T> {
    Blank,
    Filled(T),
}

/// [`OrBlank`] passes this name to ask the deserializer whether a value is blank.
const OR_BLANK: &str = "$OrBlank";

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OrBlank<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_newtype_struct(OR_BLANK, OrBlankVisitor(PhantomData))
    }
}

struct OrBlankVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OrBlankVisitor<T> {
    type Value = OrBlank<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value or a blank")
    }

    fn visit_none<E>(self) -> Result<OrBlank<T>, E> {
        Ok(OrBlank::Blank)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<OrBlank<T>, D::Error> {
        T::deserialize(input).map(OrBlank::Filled)
    }
}

fn is_blank(node: &YamlNode) -> bool {
    match &node.content {
        YamlContent::Sequence(items) => items.is_empty(),
        YamlContent::Mapping(entries) => entries.is_empty(),
        YamlContent::Scalar(Scalar::Text(text)) => text.trim().is_empty(),
        YamlContent::Scalar(_) => node.is_null(),
    }
}

/// Serde's errors have no offset. An error gets its offset from the innermost value that it passes through.
#[derive(Debug, thiserror::Error)]
enum DeserializeError {
    #[error("must be {0}")]
    MustBe(String),
    #[error("{0}")]
    Other(String),
    #[error(transparent)]
    Located(yaml::YamlError),
}

impl de::Error for DeserializeError {
    fn custom<T: fmt::Display>(cause: T) -> DeserializeError {
        DeserializeError::Other(cause.to_string())
    }

    fn invalid_type(_: Unexpected, wanted: &dyn Expected) -> DeserializeError {
        DeserializeError::MustBe(wanted.to_string())
    }

    fn invalid_value(_: Unexpected, wanted: &dyn Expected) -> DeserializeError {
        DeserializeError::MustBe(wanted.to_string())
    }

    fn unknown_variant(word: &str, choices: &'static [&'static str]) -> DeserializeError {
        must_be_one_of(word, choices)
    }

    fn unknown_field(key: &str, keys: &'static [&'static str]) -> DeserializeError {
        DeserializeError::Other(format!(
            "unknown key {}{}",
            quoted(key),
            did_you_mean(key, keys.iter().copied())
        ))
    }

    fn missing_field(key: &'static str) -> DeserializeError {
        DeserializeError::Other(format!("{} is missing", quoted(key)))
    }
}

/// What errors call a value.
#[derive(Clone, Copy)]
enum ValueName<'de> {
    Document(&'de str),
    Key(&'de str),
    ItemOf(&'de str),
}

#[derive(Clone, Copy)]
struct ConfigValue<'de> {
    node: &'de YamlNode,
    name: ValueName<'de>,
    /// The value's errors point here, which is at its key if it has one.
    offset: usize,
}

impl<'de> ConfigValue<'de> {
    fn of_entry(entry: &'de YamlEntry) -> Self {
        ConfigValue { node: &entry.value, name: ValueName::Key(&entry.key), offset: entry.key_span.start }
    }

    fn item(self, node: &'de YamlNode) -> Self {
        let (ValueName::Document(list) | ValueName::Key(list) | ValueName::ItemOf(list)) = self.name;
        ConfigValue { node, name: ValueName::ItemOf(list), offset: node.span.start }
    }

    fn read<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, DeserializeError> {
        seed.deserialize(self).map_err(|error| DeserializeError::Located(self.locate(error)))
    }

    fn locate(self, error: DeserializeError) -> yaml::YamlError {
        let cause = match error {
            DeserializeError::Located(error) => return error,
            DeserializeError::Other(cause) => cause,
            DeserializeError::MustBe(wanted) => match self.name {
                ValueName::Document(name) => format!("{name} must be {wanted}"),
                ValueName::Key(key) => format!("{} must be {wanted}", quoted(key)),
                ValueName::ItemOf(key) => format!("an item of {} must be {wanted}", quoted(key)),
            },
        };
        yaml::YamlError { offset: self.offset, cause }
    }

    fn visit_entries<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        visitor.visit_map(MappingEntries { rest: last_of_each_key(self.node.entries()), current: None })
    }
}

impl<'de> Deserializer<'de> for ConfigValue<'de> {
    type Error = DeserializeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        match &self.node.content {
            YamlContent::Scalar(Scalar::Null) => visitor.visit_unit(),
            YamlContent::Scalar(Scalar::Bool(value)) => visitor.visit_bool(*value),
            YamlContent::Scalar(Scalar::Text(text)) => visitor.visit_borrowed_str(text),
            YamlContent::Scalar(Scalar::Number(number)) => match number.as_i64() {
                Some(whole) => visitor.visit_i64(whole),
                None => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            YamlContent::Sequence(items) => {
                visitor.visit_seq(SequenceItems { list: self, rest: items.iter() })
            }
            YamlContent::Mapping(_) => self.visit_entries(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        match self.node.content {
            YamlContent::Scalar(Scalar::Bool(value)) => visitor.visit_bool(value),
            _ => Err(must_be("true or false")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        match self.node.as_str() {
            Some(text) => visitor.visit_borrowed_str(text),
            None => Err(must_be("text")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        if name == OR_BLANK && is_blank(self.node) {
            return visitor.visit_none();
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        match self.node.content {
            YamlContent::Sequence(_) => self.deserialize_any(visitor),
            _ => Err(must_be("a list")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        match self.node.content {
            YamlContent::Mapping(_) => self.visit_entries(visitor),
            _ => Err(must_be("a mapping")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        if !matches!(self.node.content, YamlContent::Mapping(_) | YamlContent::Scalar(Scalar::Null)) {
            let Some(example) = keys.first() else { return Err(must_be("a mapping")) };
            return Err(must_be(&format!("a mapping with keys such as {}", quoted(example))));
        }
        refuse_repeated_keys(self.node.entries())?;
        self.visit_entries(visitor)
    }

    /// An enum is one of several words.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.node.as_str().unwrap_or_default()))
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str bytes byte_buf unit unit_struct
        tuple tuple_struct identifier ignored_any
    }
}

/// A key may override one that came in through `<<`, or be overridden by one.
fn refuse_repeated_keys(entries: &[YamlEntry]) -> Result<(), DeserializeError> {
    let mut latest = HashMap::new();
    for entry in entries {
        if let Some(earlier) = latest.insert(&entry.key, entry)
            && !earlier.merged
            && !entry.merged
        {
            let cause = format!("{} is given twice", quoted(&entry.key));
            return Err(DeserializeError::Located(yaml::YamlError { offset: entry.key_span.start, cause }));
        }
    }
    Ok(())
}

struct SequenceItems<'de> {
    list: ConfigValue<'de>,
    rest: std::slice::Iter<'de, YamlNode>,
}

impl<'de> SeqAccess<'de> for SequenceItems<'de> {
    type Error = DeserializeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, DeserializeError> {
        let Some(node) = self.rest.next() else { return Ok(None) };
        self.list.item(node).read(seed).map(Some)
    }
}

struct MappingEntries<'de, I> {
    rest: I,
    /// This is the value of the key that was read last.
    current: Option<ConfigValue<'de>>,
}

impl<'de, I: Iterator<Item = &'de YamlEntry>> MapAccess<'de> for MappingEntries<'de, I> {
    type Error = DeserializeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, DeserializeError> {
        let Some(entry) = self.rest.next() else { return Ok(None) };
        let value = ConfigValue::of_entry(entry);
        self.current = Some(value);
        match seed.deserialize(BorrowedStrDeserializer::new(&entry.key)) {
            Ok(key) => Ok(Some(key)),
            Err(error) => Err(DeserializeError::Located(value.locate(error))),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, DeserializeError> {
        self.current.take().expect("serde reads a key before its value").read(seed)
    }
}
