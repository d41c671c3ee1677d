//! Writes a changed configuration into the text that holds it, and keeps every other byte.
//!
//! Each function returns `None` if it cannot make the edit, or if the result would not read back as intended.

use outlive_model::yaml::{YamlNode, documents};
use outlive_prevent::fix::{edit_document, new_document};
use outlive_recover::fence::config::KEY;
use serde_json::{Value, json};

/// Edits a text that holds only the configuration.
pub fn in_plain_text(text: &str, steps: &[Value]) -> Option<String> {
    match first_document(text) {
        Some((index, _)) => at_path(text, index, &[], steps),
        None => Some(append(text, steps.last()?)),
    }
}

/// Returns the first document that is not empty, with its position.
pub fn first_document(text: &str) -> Option<(usize, YamlNode)> {
    documents(text).flatten().enumerate().find(|(_, document)| !document.is_null())
}

/// Adds a value to a text that has only comments, or nothing.
pub fn append(text: &str, value: &Value) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
    format!("{text}{gap}{}", new_document(value).replace('\n', newline))
}

/// Returns mappings that lead along `path` to the value.
pub fn nested(path: &[&str], value: &Value) -> Value {
    path.iter().rev().fold(value.clone(), |inner, key| json!({*key: inner}))
}

/// Edits the mapping at `path` in the document at `index`, and makes the keys that lead to it.
pub fn at_path(text: &str, index: usize, path: &[&str], steps: &[Value]) -> Option<String> {
    let mut text = text.to_owned();
    for step in steps {
        let mut intended = documents(&text).nth(index)?.ok()?.to_json();
        let mut place = &mut intended;
        for key in path {
            if !place.is_object() && !place.is_null() {
                return None;
            }
            place = &mut place[key];
        }
        *place = step.clone();
        text = edit_document(&text, index, &intended)?;
    }
    Some(text)
}

/// Edits the configuration that the ConfigMap at `index` holds as a string.
pub fn in_config_map(text: &str, index: usize, steps: &[Value]) -> Option<String> {
    let config_map = documents(text).nth(index)?.ok()?;
    let config = config_map.get("data")?.get(KEY)?;
    let written = &text[config.span.clone()];
    if written.starts_with('"') {
        return at_path(text, index, &["data", KEY], &[in_plain_text(config.as_str()?, steps)?.into()]);
    }
    if !written.starts_with('|') {
        return None;
    }
    // The lines of a literal block are a document of their own, which is only indented.
    let header = written.find('\n')? + 1;
    let start = config.span.start + header + after_a_document_marker(&written[header..]);
    let lines = &text[start..config.span.end];
    let edited_lines = at_path(lines, first_document(lines)?.0, &[], steps)?;
    let edited = [&text[..start], &edited_lines, &text[config.span.end..]].concat();

    let mut config_map_after = documents(&edited).nth(index)?.ok()?.to_json();
    let config_after = std::mem::replace(config_map_after.get_mut("data")?.get_mut(KEY)?, config.to_json());
    let is_as_intended = first_document(config_after.as_str()?)?.1.to_json() == *steps.last()?;
    if is_as_intended && config_map_after == config_map.to_json() { Some(edited) } else { None }
}

/// Returns the length of a leading `---` and the comments above it. With its indentation, it would be no marker.
fn after_a_document_marker(lines: &str) -> usize {
    let mut length = 0;
    for line in lines.split_inclusive('\n') {
        length += line.len();
        match line.split('#').next().unwrap_or_default().trim() {
            "" => {}
            "---" => return length,
            _ => break,
        }
    }
    0
}
