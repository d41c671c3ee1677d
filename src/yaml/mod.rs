//! YAML as kubectl reads it, as a tree that remembers where each value stands in the text.

mod load;
mod scalar;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use load::documents;
use serde_json::Value;

/// How deep collections may nest.
pub const MAX_DEPTH: usize = 120;

#[derive(Debug, Clone)]
pub struct Node {
    /// Byte offsets in the text. What an alias repeats keeps the offsets of its anchor.
    pub span: Range<usize>,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    Scalar(Value),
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
    pub fn scalar(&self) -> Option<&Value> {
        match &self.content {
            Content::Scalar(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.scalar()?.as_str()
    }

    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(Value::is_null)
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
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
