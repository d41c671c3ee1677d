//! Reads configuration through serde. A text becomes a typed value, or a problem with its line number.
//!
//! A type derives `Deserialize` with `deny_unknown_fields`, and `JsonSchema`. Its keys are then written once,
//! for the reader, for the nearest word in errors and for the schema.

mod deserializer;
mod schema;
#[cfg(test)]
mod tests;
mod tree;
mod values;

use std::fmt;

pub use deserializer::{OrBlank, must_be, must_be_one_of};
pub use schema::{schema, schema_for_helm};
use serde::{Deserialize, Deserializer};
pub use tree::ConfigTree;
pub use values::{NamedValues, WholeNumber, integer};

use super::{Outline, line_at};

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

/// Use this with `deserialize_with` where a key without a value differs from a key that is left out.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}
