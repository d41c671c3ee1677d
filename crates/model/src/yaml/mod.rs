//! YAML as kubectl reads it, as a tree that remembers where each value stands in the text.
//!
//! No crate does this job. Findings and fixes need the byte range of every key and value, and the meaning must
//! be kubectl's: YAML 1.1 words, its order of merge keys, and one broken document sparing the rest.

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

/// The parser panics on such input in place of failing.
pub const PARSER_PANICKED: &str = "malformed YAML, such as a tag that runs into a comma";

/// Those panics are caught and reported as errors, so they must not be printed as crashes too.
pub fn silence_parser_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|location| location.file().contains("libyaml-safer")) {
            report(panic);
        }
    }));
}

/// How deep collections may nest.
pub const MAX_DEPTH: usize = 120;

#[derive(Debug, Clone)]
pub struct Node {
    /// Byte offsets in the text. What an alias repeats keeps the offsets of its anchor.
    pub span: Range<usize>,
    pub style: Style,
    pub content: Content,
}

/// How a node is written. Scalars count as flow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Style {
    Block,
    Flow,
    Alias,
}

#[derive(Debug, Clone)]
pub enum Content {
    Scalar(Scalar),
    Sequence(Vec<Node>),
    /// In the order written, repeated keys included: the last one counts.
    Mapping(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Node,
    /// It came in through `<<`.
    pub merged: bool,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub offset: usize,
    pub cause: String,
}

impl Node {
    pub fn scalar(&self) -> Option<Value> {
        if let Content::Scalar(scalar) = &self.content { Some(scalar.to_json()) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Content::Scalar(Scalar::Text(text)) = &self.content { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Scalar::Null))
    }

    pub fn entries(&self) -> &[Entry] {
        if let Content::Mapping(entries) = &self.content { entries } else { &[] }
    }

    pub fn items(&self) -> &[Node] {
        if let Content::Sequence(items) = &self.content { items } else { &[] }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().rfind(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(scalar) => scalar.to_json(),
            Content::Sequence(items) => items.iter().map(Node::to_json).collect(),
            Content::Mapping(entries) => Value::Object(
                entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect(),
            ),
        }
    }
}

/// The line, counted from 1, on which a byte stands.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

fn check_depth(depth: usize, offset: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(Error { offset, cause: format!("nested more than {MAX_DEPTH} levels deep") });
    }
    Ok(())
}
