//! Reads JSON, one value or several in a row, into the same tree. YAML's parser refuses some valid JSON.

use std::fmt;
use std::ops::Range;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::{Content, Entry, Error, Node, Scalar, Style, check_depth, scalar};

pub fn documents(text: &str) -> Result<Vec<Node>, Error> {
    let read =
        |raw: serde_json::Result<&RawValue>| node(text, raw.map_err(|error| located(text, text, &error))?, 0);
    Deserializer::from_str(text).into_iter().map(read).collect()
}

fn span(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn located(text: &str, part: &str, error: &serde_json::Error) -> Error {
    let line_start: usize =
        part.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = span(text, part).start + line_start + error.column().saturating_sub(1);
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Error { offset: text.floor_char_boundary(offset), cause: format!("malformed JSON: {cause}") }
}

fn node(text: &str, raw: &RawValue, depth: usize) -> Result<Node, Error> {
    let (json, span) = (raw.get(), span(text, raw.get()));
    check_depth(depth, span.start)?;
    let failed = |error| located(text, json, &error);
    let content = if json.starts_with('{') {
        let entry = |(key, value): (&RawValue, &RawValue)| {
            Ok(Entry {
                key: serde_json::from_str(key.get()).map_err(|error| located(text, key.get(), &error))?,
                key_span: self::span(text, key.get()),
                value: node(text, value, depth + 1)?,
                merged: false,
            })
        };
        let pairs = Deserializer::from_str(json).deserialize_map(Pairs).map_err(failed)?;
        Content::Mapping(pairs.into_iter().map(entry).collect::<Result<_, _>>()?)
    } else if json.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json).map_err(failed)?;
        Content::Sequence(
            items.into_iter().map(|item| node(text, item, depth + 1)).collect::<Result<_, _>>()?,
        )
    } else {
        Content::Scalar(match serde_json::from_str(json).map_err(failed)? {
            Value::String(text) => Scalar::Text(text),
            Value::Bool(value) => Scalar::Bool(value),
            Value::Number(number) => Scalar::Number(
                number.as_f64().filter(|_| number.is_f64()).and_then(scalar::from_float).unwrap_or(number),
            ),
            _ => Scalar::Null,
        })
    };
    Ok(Node { span, style: Style::Flow, content })
}

struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
