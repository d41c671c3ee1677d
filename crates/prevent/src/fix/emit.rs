//! Writes new values as YAML or JSON.

use outlive_model::yaml::scalar::{Scalar, resolve};
use serde_json::Value;

/// Writes the text without quotes if every YAML reader would read it as the same string.
fn word(text: &str) -> String {
    let simple = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '/'));
    if simple && matches!(resolve(text.into()), Scalar::Text(_)) { text.into() } else { flow(&text.into()) }
}

/// Writes the value on one line, in a form that is both YAML and JSON.
pub fn flow(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", join(items.iter().map(flow).collect())),
        Value::Object(map) => {
            format!("{{{}}}", join(map.iter().map(|(key, value)| flow_entry(key, value)).collect()))
        }
        scalar => outlive_model::text::to_safe_json(scalar).trim_end().into(),
    }
}

pub fn flow_entry(key: &str, value: &Value) -> String {
    format!("{}: {}", flow(&key.into()), flow(value))
}

/// Writes a scalar with the same quotes as the one that it replaces.
pub fn scalar_like(old: &str, new: &Value) -> String {
    match new.as_str() {
        Some(text) if old.starts_with('\'') && word(text) == text => format!("'{text}'"),
        Some(text) if !old.starts_with(['"', '\'']) => word(text),
        _ => flow(new),
    }
}

/// Writes `key: value` in block style, for a key at `column`. The first line has no indentation.
pub fn block_entry(key: &str, value: &Value, column: usize, step: usize) -> String {
    if !is_nested(value) {
        return format!("{}: {}", word(key), scalar_like("", value));
    }
    let inner = if value.is_array() { column } else { column + step };
    format!("{}:\n{}{}", word(key), " ".repeat(inner), block(value, inner, step))
}

/// Writes `- value`, for a dash at `column`.
pub fn block_item(value: &Value, column: usize, step: usize) -> String {
    format!("- {}", block(value, column + "- ".len(), step))
}

fn is_nested(value: &Value) -> bool {
    value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

pub fn block(value: &Value, column: usize, step: usize) -> String {
    let parts: Vec<_> = match value {
        Value::Object(map) if is_nested(value) => {
            map.iter().map(|(key, value)| block_entry(key, value, column, step)).collect()
        }
        Value::Array(items) if is_nested(value) => {
            items.iter().map(|item| block_item(item, column, step)).collect()
        }
        other => vec![scalar_like("", other)],
    };
    parts.join(&format!("\n{}", " ".repeat(column)))
}
