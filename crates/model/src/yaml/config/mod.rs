//! Configuration read through serde: a text becomes a typed value, or a problem with its line.
//!
//! A type derives `Deserialize` with `deny_unknown_fields`, and `JsonSchema`. Its keys are then written once,
//! for the reader, for the nearest word in errors and for the schema.

mod deserializer;
mod schema;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;

pub use deserializer::{OrBlank, must_be, must_be_one_of};
pub use schema::schema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
pub use values::{Named, Whole, integer};

use super::{Content, Error, Node, Outline, Scalar, Style, documents, line_at};

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub line: usize,
    pub cause: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.cause)
    }
}

/// Where each value stands in the text, for the checks that come after reading.
#[derive(Debug)]
pub struct Lines<'a> {
    text: &'a str,
    outline: Outline,
}

impl Lines<'_> {
    /// The line of a path such as `["nodes", "0", "name"]`, or of its nearest ancestor that is there.
    pub fn of(&self, path: &[&str]) -> usize {
        line_at(self.text, self.outline.locate(path.iter().copied()).start)
    }
}

/// Reads a text of one document. An empty text is an empty mapping.
///
/// `name` is what errors call the whole, such as "a policy".
pub fn read<'a, T: DeserializeOwned>(text: &'a str, name: &str) -> Result<(T, Lines<'a>), Problem> {
    let problem = |error: Error| Problem { line: line_at(text, error.offset), cause: error.cause };
    let root = only_document(text, name).map_err(problem)?;
    let value = deserializer::read(&root, name).map_err(problem)?;
    Ok((value, Lines { text, outline: Outline::of(&root) }))
}

/// For `deserialize_with`, where a key without a value differs from a key that is left out.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

fn only_document(text: &str, name: &str) -> Result<Node, Error> {
    let mut root = Node { span: 0..0, style: Style::Flow, content: Content::Scalar(Scalar::Null) };
    for document in documents(text) {
        let document = document?;
        if document.is_null() {
            continue;
        }
        if !root.is_null() {
            return Err(Error { offset: document.span.start, cause: format!("{name} is one YAML document") });
        }
        root = document;
    }
    Ok(root)
}
