//! Reads JSON, one value or several in a row, into the same tree. YAML's parser refuses some valid JSON.

use std::fmt;
use std::ops::Range;

use serde::Deserializer as _;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::limit::ValueCount;
use super::{Scalar, YamlContent, YamlEntry, YamlError, YamlNode, YamlStyle, check_depth, scalar};

/// Values in a row are all held at once, so they count as one document.
pub fn documents(text: &str) -> Result<Vec<YamlNode>, YamlError> {
    let mut reader = JsonTreeReader { text, values: ValueCount::starting_at(0), failure: None };
    let read = |raw: serde_json::Result<&RawValue>| {
        reader.node(raw.map_err(|error| located(text, text, &error))?, 0)
    };
    Deserializer::from_str(text).into_iter().map(read).collect()
}

fn span(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn located(text: &str, part: &str, error: &serde_json::Error) -> YamlError {
    let line_start: usize =
        part.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = span(text, part).start + line_start + error.column().saturating_sub(1);
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    let hint = if error.is_eof() { "; the file may be cut short" } else { "" };
    YamlError { offset: text.floor_char_boundary(offset), cause: format!("malformed JSON: {cause}{hint}") }
}

struct JsonTreeReader<'a> {
    text: &'a str,
    values: ValueCount,
    /// This says why a visitor stopped, because serde's own error cannot hold an offset.
    failure: Option<YamlError>,
}

impl JsonTreeReader<'_> {
    fn node(&mut self, raw: &RawValue, depth: usize) -> Result<YamlNode, YamlError> {
        let json = raw.get();
        let span = span(self.text, json);
        check_depth(depth, span.start)?;
        self.values.add(span.start)?;
        let content = if json.starts_with(['{', '[']) {
            Deserializer::from_str(json).deserialize_any(ChildrenVisitor { reader: self, depth: depth + 1 })
        } else {
            serde_json::from_str(json).map(|value| YamlContent::Scalar(to_scalar(value)))
        };
        match content {
            Ok(content) => Ok(YamlNode { span, style: YamlStyle::Flow, content }),
            Err(error) => Err(self.failure.take().unwrap_or_else(|| located(self.text, json, &error))),
        }
    }

    fn entry(&mut self, key: &RawValue, value: &RawValue, depth: usize) -> Result<YamlEntry, YamlError> {
        Ok(YamlEntry {
            key: serde_json::from_str(key.get()).map_err(|error| located(self.text, key.get(), &error))?,
            key_span: span(self.text, key.get()),
            value: self.node(value, depth)?,
            merged: false,
        })
    }

    fn give_up<E: de::Error>(&mut self, failure: YamlError) -> E {
        E::custom(self.failure.insert(failure))
    }
}

fn to_scalar(value: Value) -> Scalar {
    match value {
        Value::String(text) => Scalar::Text(text),
        Value::Bool(value) => Scalar::Bool(value),
        Value::Number(number) if number.is_f64() => {
            Scalar::Number(number.as_f64().and_then(scalar::from_float).unwrap_or(number))
        }
        Value::Number(number) => Scalar::Number(number),
        _ => Scalar::Null,
    }
}

/// Reads a collection's children one by one, so that the limit on values can stop it early.
struct ChildrenVisitor<'a, 'b> {
    reader: &'a mut JsonTreeReader<'b>,
    depth: usize,
}

impl<'de> Visitor<'de> for ChildrenVisitor<'_, '_> {
    type Value = YamlContent;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<YamlContent, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry()? {
            let entry = self.reader.entry(key, value, self.depth);
            entries.push(entry.map_err(|failure| self.reader.give_up(failure))?);
        }
        Ok(YamlContent::Mapping(entries))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<YamlContent, A::Error> {
        let mut items = Vec::new();
        while let Some(raw) = sequence.next_element()? {
            let item = self.reader.node(raw, self.depth);
            items.push(item.map_err(|failure| self.reader.give_up(failure))?);
        }
        Ok(YamlContent::Sequence(items))
    }
}
