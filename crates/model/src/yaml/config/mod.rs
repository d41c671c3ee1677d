//! Reads configuration through serde. A text becomes a typed value, or a problem with its line number.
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
pub use values::{NamedValues, WholeNumber, integer};

use super::{Outline, Scalar, YamlContent, YamlError, YamlNode, YamlStyle, documents, line_at};

#[derive(Debug, Clone, PartialEq)]
pub struct ConfigProblem {
    pub line: usize,
    pub cause: String,
}

impl fmt::Display for ConfigProblem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.cause)
    }
}

/// Where each value stands in the text, for the checks that come after reading.
#[derive(Debug)]
pub struct ConfigLines<'a> {
    text: &'a str,
    outline: Outline,
}

impl ConfigLines<'_> {
    /// Returns the line of a path such as `["nodes", "0", "name"]`. If the path is missing, its nearest ancestor is
    /// used.
    pub fn of(&self, path: &[&str]) -> usize {
        line_at(self.text, self.outline.locate(path.iter().copied()).start)
    }
}

/// Reads a text of one document. An empty text is an empty mapping.
///
/// Errors call the whole document `name`, such as "a policy".
pub fn read<'a, T: DeserializeOwned>(
    text: &'a str,
    name: &str,
) -> Result<(T, ConfigLines<'a>), ConfigProblem> {
    let problem = |error: YamlError| ConfigProblem { line: line_at(text, error.offset), cause: error.cause };
    let root = only_document(text, name).map_err(problem)?;
    let value = deserializer::read(&root, name).map_err(problem)?;
    Ok((value, ConfigLines { text, outline: Outline::of(&root) }))
}

/// Use this with `deserialize_with` where a key without a value differs from a key that is left out.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

fn only_document(text: &str, name: &str) -> Result<YamlNode, YamlError> {
    let mut root =
        YamlNode { span: 0..0, style: YamlStyle::Flow, content: YamlContent::Scalar(Scalar::Null) };
    for document in documents(text) {
        let document = document?;
        if document.is_null() {
            continue;
        }
        if !root.is_null() {
            return Err(YamlError {
                offset: document.span.start,
                cause: format!("{name} is one YAML document"),
            });
        }
        root = document;
    }
    Ok(root)
}
