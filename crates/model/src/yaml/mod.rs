//! Reads YAML as kubectl does, into a tree that remembers where each value is in the text.
//!
//! No crate does this job. Findings and fixes need the byte range of every key and value. The meaning must also be
//! kubectl's: it has the words of YAML 1.1, its own order of merge keys, and it reads on after a broken document.

pub mod config;
mod deserialize;
pub mod json;
mod limit;
mod load;
mod outline;
pub mod scalar;
mod split;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use load::documents;
pub use outline::Outline;
pub use scalar::Scalar;
use serde_json::Value;

/// This is the error for input on which the parser panics, where it should return an error.
pub const PARSER_PANICKED: &str = "malformed YAML, such as a tag that runs into a comma";

/// The parser's panics are caught and reported as errors, so they must not be printed as crashes too.
pub fn silence_parser_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|location| location.file().contains("libyaml-safer")) {
            report(panic);
        }
    }));
}

/// Collections may nest this deep.
const MAX_DEPTH: usize = 120;

#[derive(Debug, Clone)]
pub struct YamlNode {
    /// These are byte offsets in the text. The values inside an alias keep the offsets of its anchor.
    pub span: Range<usize>,
    pub style: YamlStyle,
    pub content: YamlContent,
}

/// How a node is written. Scalars count as flow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum YamlStyle {
    Block,
    Flow,
    Alias,
}

#[derive(Debug, Clone)]
pub enum YamlContent {
    Scalar(Scalar),
    Sequence(Vec<YamlNode>),
    /// The entries are in the order of the text. If a key is repeated, the last entry counts.
    Mapping(Vec<YamlEntry>),
}

#[derive(Debug, Clone)]
pub struct YamlEntry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: YamlNode,
    /// The entry came from the merge key `<<`.
    pub merged: bool,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct YamlError {
    pub offset: usize,
    pub cause: String,
}

impl YamlNode {
    pub fn scalar(&self) -> Option<Value> {
        if let YamlContent::Scalar(scalar) = &self.content { Some(scalar.to_json()) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let YamlContent::Scalar(Scalar::Text(text)) = &self.content { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, YamlContent::Scalar(Scalar::Null))
    }

    pub fn entries(&self) -> &[YamlEntry] {
        if let YamlContent::Mapping(entries) = &self.content { entries } else { &[] }
    }

    pub fn items(&self) -> &[YamlNode] {
        if let YamlContent::Sequence(items) = &self.content { items } else { &[] }
    }

    pub fn entry(&self, key: &str) -> Option<&YamlEntry> {
        self.entries().iter().rfind(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&YamlNode> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            YamlContent::Scalar(scalar) => scalar.to_json(),
            YamlContent::Sequence(items) => items.iter().map(YamlNode::to_json).collect(),
            YamlContent::Mapping(entries) => Value::Object(
                entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect(),
            ),
        }
    }
}

/// Returns the line of a byte offset. The first line is 1. A line ends with a line feed, a carriage return, or both.
pub fn line_at(text: &str, offset: usize) -> usize {
    let before = &text.as_bytes()[..offset.min(text.len())];
    1 + memchr::memchr2_iter(b'\n', b'\r', before).filter(|&at| !text[at..].starts_with("\r\n")).count()
}

fn check_depth(depth: usize, offset: usize) -> Result<(), YamlError> {
    if depth > MAX_DEPTH {
        return Err(YamlError { offset, cause: format!("nested more than {MAX_DEPTH} levels deep") });
    }
    Ok(())
}
