//! Finds the Kubernetes objects in a text, as kubectl would.

use crate::yaml::{self, Content, Error, Node, Scalar};

/// A document, or an item of a list. What is no manifest has neither kind nor version.
#[derive(Debug)]
pub struct Document {
    pub api_version: String,
    pub kind: String,
    pub node: Node,
    /// Its document was written by SOPS.
    pub encrypted: bool,
}

/// Each document's objects or its error, in order. A YAML document is not read before it is asked for.
pub fn objects(text: &str) -> impl Iterator<Item = Result<Document, Error>> {
    let mut is_template = false;
    documents(text).flat_map(move |document| {
        let mut found = Vec::new();
        match document {
            Ok(node) => {
                let encrypted = node.get("sops").is_some_and(|sops| sops.get("mac").is_some());
                flatten(node, ("", ""), &mut found);
                found.iter_mut().flatten().for_each(|object| object.encrypted = encrypted);
            }
            // Every document of a template fails for the same reason, which is said once.
            Err(error) if let Some(offset) = template_action(text, error.offset) => {
                let cause = "this is an unrendered Helm template; check the output of `helm template`".into();
                found.extend(
                    (!std::mem::replace(&mut is_template, true)).then_some(Err(Error { offset, cause })),
                );
            }
            Err(error) => found.push(Err(error)),
        }
        found
    })
}

fn documents(text: &str) -> Box<dyn Iterator<Item = Result<Node, Error>> + '_> {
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
            Box::new(
                if documents.iter().any(Result::is_err) { vec![Err(error)] } else { documents }.into_iter(),
            )
        }
    }
}

/// The Go template action that a document failed on: one on the failing line, or one that opens a line.
fn template_action(text: &str, failed_at: usize) -> Option<usize> {
    let is_inside = |line: &&str| !line.starts_with("---") && !line.starts_with("...");
    let line_start = text[..failed_at].rfind('\n').map_or(0, |at| at + 1);
    let above = text[..line_start].split_inclusive('\n').rev().take_while(is_inside);
    let mut below = text[line_start..].split_inclusive('\n');
    let start = line_start - above.map(str::len).sum::<usize>();
    let end =
        line_start + below.next().into_iter().chain(below.take_while(is_inside)).map(str::len).sum::<usize>();
    let mut next = start;
    text[start..end].split_inclusive('\n').find_map(|line| {
        let range = next..next + line.len();
        next = range.end;
        let action = line.find("{{").filter(|&at| {
            line[at..].contains("}}") || line[at..].starts_with("{{-") || line[at..].starts_with("{{/*")
        })?;
        (range.contains(&failed_at) || line.trim_start().starts_with("{{")).then_some(range.start + action)
    })
}

/// Items of a typed list such as `PodList` may leave their kind and version to the list.
fn flatten(node: Node, (list_version, list_kind): (&str, &str), found: &mut Vec<Result<Document, Error>>) {
    let field = |key, fallback: &str| node.get(key).and_then(Node::as_str).unwrap_or(fallback).to_owned();
    let (api_version, kind) = (field("apiVersion", list_version), field("kind", list_kind));
    let item_kind = kind.strip_suffix("List").filter(|_| {
        node.get("items")
            .is_some_and(|items| items.is_null() || matches!(items.content, Content::Sequence(_)))
    });
    let is_array_of_objects = node.items().iter().any(|item| item.get("apiVersion").is_some());
    match (node.content, item_kind) {
        (Content::Scalar(Scalar::Null), _) => {}
        (Content::Sequence(items), _) if is_array_of_objects => {
            items.into_iter().for_each(|item| flatten(item, ("", ""), found))
        }
        (Content::Mapping(entries), Some(item_kind)) => {
            if let Some(Content::Sequence(items)) =
                entries.into_iter().rfind(|entry| entry.key == "items").map(|entry| entry.value.content)
            {
                let version = if item_kind.is_empty() { "" } else { &api_version };
                items.into_iter().for_each(|item| flatten(item, (version, item_kind), found));
            }
        }
        (content, _) => {
            found.push(Ok(Document { api_version, kind, node: Node { content, ..node }, encrypted: false }))
        }
    }
}
