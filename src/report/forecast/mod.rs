//! A forecast for people and for tools.

mod json;
mod text;

pub use json::json;
pub use text::{paragraph, ranking, remarks, story};
