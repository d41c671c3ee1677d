//! Finds the Kubernetes objects in a text, as kubectl would.

use std::ops::Range;

use outlive_model::yaml::{self, Scalar, YamlContent, YamlError, YamlNode};

use super::appended;

const UNRENDERED_TEMPLATE: &str = "this is an unrendered Helm template; check the output of `helm template`";

/// This is a document, or an item of a list. The kind and the version are empty if it is not a manifest.
#[derive(Debug)]
pub struct ManifestObject {
    pub api_version: String,
    pub kind: String,
    pub node: YamlNode,
    /// SOPS wrote the object's document.
    pub encrypted: bool,
}

/// Returns each document's objects or its error, in order. It reads a YAML document only when that is needed.
pub fn objects(text: &str) -> impl Iterator<Item = Result<ManifestObject, YamlError>> {
    let mut is_template = false;
    documents(text).flat_map(move |document| {
        let mut found = Vec::new();
        match document {
            Ok(node) => {
                let encrypted = node.get("sops").is_some_and(|sops| sops.get("mac").is_some());
                for part in appended::separate(node) {
                    match part {
                        Ok(part) => flatten(part, "", "", &mut found),
                        Err(error) => found.push(Err(error)),
                    }
                }
                for object in found.iter_mut().flatten() {
                    object.encrypted = encrypted;
                }
            }
            // Every document of a template fails for the same reason, so only the first gets an error.
            Err(error) if let Some(offset) = template_action(text, error.offset) => {
                if !is_template {
                    is_template = true;
                    found.push(Err(YamlError { offset, cause: UNRENDERED_TEMPLATE.into() }));
                }
            }
            Err(error) => found.push(Err(error)),
        }
        found
    })
}

fn documents(text: &str) -> Box<dyn Iterator<Item = Result<YamlNode, YamlError>> + '_> {
    let Some(rest) = text.trim_start().strip_prefix(['{', '[']) else {
        return Box::new(yaml::documents(text));
    };
    match yaml::json::documents(text) {
        Ok(nodes) => Box::new(nodes.into_iter().map(Ok)),
        Err(error) => {
            let may_be_meant_as_json = rest.trim_start().starts_with('"') && !text.contains("\n---");
            if !may_be_meant_as_json {
                return Box::new(yaml::documents(text));
            }
            let documents = Vec::from_iter(yaml::documents(text));
            if documents.iter().any(Result::is_err) {
                return Box::new(std::iter::once(Err(error)));
            }
            Box::new(documents.into_iter())
        }
    }
}

/// Finds the Go template action that made a document fail. It is on the failing line, or it starts a line.
fn template_action(text: &str, failed_at: usize) -> Option<usize> {
    let document = document_around(text, failed_at);
    let mut line_start = document.start;
    for line in text[document].split_inclusive('\n') {
        let is_failing_line = (line_start..line_start + line.len()).contains(&failed_at);
        if let Some(column) = action_in(line)
            && (is_failing_line || line.trim_start().starts_with("{{"))
        {
            return Some(line_start + column);
        }
        line_start += line.len();
    }
    None
}

fn action_in(line: &str) -> Option<usize> {
    let column = line.find("{{")?;
    let rest = &line[column..];
    if rest.contains("}}") || rest.starts_with("{{-") || rest.starts_with("{{/*") {
        Some(column)
    } else {
        None
    }
}

/// Returns the lines around an offset, up to the document markers above and below.
fn document_around(text: &str, offset: usize) -> Range<usize> {
    let is_inside = |line: &&str| !line.starts_with("---") && !line.starts_with("...");
    let line_start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
    let line_end = text[offset..].find('\n').map_or(text.len(), |at| offset + at + 1);
    let above = text[..line_start].split_inclusive('\n').rev().take_while(is_inside);
    let below = text[line_end..].split_inclusive('\n').take_while(is_inside);
    let start = line_start - above.map(str::len).sum::<usize>();
    let end = line_end + below.map(str::len).sum::<usize>();
    start..end
}

/// Items of a typed list such as `PodList` may leave their kind and version to the list.
fn flatten(
    node: YamlNode,
    list_version: &str,
    list_kind: &str,
    found: &mut Vec<Result<ManifestObject, YamlError>>,
) {
    let field = |key, fallback: &str| node.get(key).and_then(YamlNode::as_str).unwrap_or(fallback).to_owned();
    let api_version = field("apiVersion", list_version);
    let kind = field("kind", list_kind);
    let is_list = kind.ends_with("List") && node.get("items").is_some_and(is_sequence_or_null);
    let is_array_of_objects = node.items().iter().any(|item| item.get("apiVersion").is_some());
    match node.content {
        YamlContent::Scalar(Scalar::Null) => {}
        YamlContent::Sequence(items) if is_array_of_objects => {
            for item in items {
                flatten(item, "", "", found);
            }
        }
        YamlContent::Mapping(entries) if is_list && let Some(item_kind) = kind.strip_suffix("List") => {
            let item_version = if item_kind.is_empty() { "" } else { &api_version };
            if let Some(entry) = entries.into_iter().rfind(|entry| entry.key == "items")
                && let YamlContent::Sequence(items) = entry.value.content
            {
                for item in items {
                    flatten(item, item_version, item_kind, found);
                }
            }
        }
        content => {
            let node = YamlNode { content, ..node };
            found.push(Ok(ManifestObject { api_version, kind, node, encrypted: false }));
        }
    }
}

fn is_sequence_or_null(node: &YamlNode) -> bool {
    matches!(node.content, YamlContent::Sequence(_) | YamlContent::Scalar(Scalar::Null))
}
