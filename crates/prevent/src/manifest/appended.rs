//! Separates objects that were appended to one file with `>>`, and notices a List that is cut short.
//!
//! `kubectl get -o yaml` writes no `---`. Appended output is therefore one mapping with repeated keys, of which YAML
//! keeps only the last.

use std::collections::HashSet;

use outlive_model::text::quoted;
use outlive_model::yaml::{YamlContent, YamlEntry, YamlError, YamlNode, YamlStyle};

const CUT_SHORT: &str = "this List has no line `kind: List`, which kubectl writes after the last item. \
                         The file is cut short; write it again";
const NO_KIND: &str = "the object that begins here has no \"kind\". The file may be cut short";

/// Returns each object or List of a document. Nearly every document has one.
pub fn separate(document: YamlNode) -> Vec<Result<YamlNode, YamlError>> {
    if !holds_several_objects(&document) {
        return vec![check_that_a_list_is_whole(document)];
    }
    match split_at_repeated_keys(document) {
        Ok(parts) => parts.into_iter().map(check_that_a_part_is_whole).collect(),
        Err(error) => vec![Err(error)],
    }
}

/// One object may repeat a key by mistake, and kubectl then takes the last value. Such an object is not split.
fn holds_several_objects(document: &YamlNode) -> bool {
    let count = |key| document.entries().iter().filter(|entry| !entry.merged && entry.key == key).count();
    match count("apiVersion") {
        0 => false,
        1 => count("items") > 1,
        _ => count("items") > 0 || count("metadata") > 1,
    }
}

fn split_at_repeated_keys(document: YamlNode) -> Result<Vec<YamlNode>, YamlError> {
    let YamlContent::Mapping(entries) = document.content else { return Ok(vec![document]) };
    let mut parts = Vec::new();
    let mut part = Vec::new();
    let mut keys = HashSet::new();
    for entry in entries {
        if keys.contains(&entry.key) {
            let begins_an_object = matches!(entry.key.as_str(), "apiVersion" | "kind");
            if !begins_an_object || entry.merged || document.style != YamlStyle::Block {
                let cause = format!(
                    "the key {} appears twice, so this document holds several objects. Put a line --- between them",
                    quoted(&entry.key)
                );
                return Err(YamlError { offset: entry.key_span.start, cause });
            }
            parts.push(mapping(std::mem::take(&mut part)));
            keys.clear();
        }
        keys.insert(entry.key.clone());
        part.push(entry);
    }
    parts.push(mapping(part));
    Ok(parts)
}

fn mapping(entries: Vec<YamlEntry>) -> YamlNode {
    let start = entries.first().map_or(0, |entry| entry.key_span.start);
    let end = entries.last().map_or(start, |entry| entry.value.span.end);
    YamlNode { span: start..end, style: YamlStyle::Block, content: YamlContent::Mapping(entries) }
}

fn check_that_a_part_is_whole(part: YamlNode) -> Result<YamlNode, YamlError> {
    let part = check_that_a_list_is_whole(part)?;
    if part.get("kind").is_none() {
        return Err(YamlError { offset: part.span.start, cause: NO_KIND.into() });
    }
    Ok(part)
}

fn check_that_a_list_is_whole(node: YamlNode) -> Result<YamlNode, YamlError> {
    let text = |key| node.get(key).and_then(YamlNode::as_str).unwrap_or_default();
    if let Some(items) = node.entry("items")
        && text("apiVersion") == "v1"
        && !text("kind").ends_with("List")
    {
        return Err(YamlError { offset: items.key_span.start, cause: CUT_SHORT.into() });
    }
    Ok(node)
}

#[cfg(test)]
mod tests {
    use outlive_model::yaml::line_at;

    use crate::manifest::objects;

    fn pod(name: &str) -> String {
        format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\nspec: {{}}\n")
    }

    /// kubectl writes the keys of a List in this order.
    fn list(name: &str) -> String {
        let item = pod(name).trim_end().replace('\n', "\n  ");
        format!("apiVersion: v1\nitems:\n- {item}\nkind: List\nmetadata:\n  resourceVersion: \"\"\n")
    }

    /// Returns the objects' names, or the line and the cause of the first error.
    fn read(text: &str) -> Result<String, (usize, String)> {
        let mut names = Vec::new();
        for object in objects(text) {
            let object = object.map_err(|error| (line_at(text, error.offset), error.cause))?;
            names.push(object.node.to_json()["metadata"]["name"].as_str().unwrap_or("?").to_owned());
        }
        Ok(names.join(" "))
    }

    #[test]
    fn appended_lists_and_objects_are_all_read() {
        let empty = "apiVersion: v1\nitems: []\nkind: List\nmetadata: {}\n";
        assert_eq!(read(&(list("a") + &list("b") + empty)).unwrap(), "a b");
        assert_eq!(read(&(pod("a") + &list("b") + &pod("c") + &pod("d"))).unwrap(), "a b c d");
        let json = r#"{"apiVersion": "v1", "items": [{"metadata": {"name": "a"}}], "kind": "PodList"}"#;
        assert_eq!(read(&format!("{json}\n{}\n", json.replace("\"a\"", "\"b\""))).unwrap(), "a b");
        assert!(read(&format!("{json}\n{}", list("b"))).is_err());
        assert!(read(&format!("{}{json}\n", list("b"))).is_err());
    }

    #[test]
    fn a_key_that_one_object_repeats_does_not_split_it() {
        assert_eq!(read(&format!("apiVersion: v1\nkind: Pod\n{}", pod("a"))).unwrap(), "a");
        assert_eq!(read(&(pod("a") + "metadata: {name: b}\n")).unwrap(), "b");
    }

    #[test]
    fn objects_without_a_clear_border_are_refused() {
        let (line, cause) = read(&format!("{}spec: {{}}\n{}", pod("a"), pod("b"))).unwrap_err();
        assert!(line == 6 && cause.contains("Put a line ---"), "{line}: {cause}");
    }

    #[test]
    fn a_list_that_is_cut_anywhere_before_the_end_of_its_kind_is_refused() {
        let second = list("b");
        let whole_from = second.find("kind: List").unwrap() + "kind: List".len();
        for length in "apiVersion: v1\ni".len()..whole_from {
            let cut = &second[..length];
            for text in [cut.to_owned(), list("a") + cut, format!("{cut}\n{}", list("c"))] {
                assert!(read(&text).is_err(), "{text}");
            }
        }
        assert!(read(&(list("a") + "apiVersion: v1\n")).unwrap_err().1.contains("cut short"));
        let (line, cause) = read(&second[..second.find("kind: List").unwrap()]).unwrap_err();
        assert!(line == 2 && cause.contains("cut short"), "{line}: {cause}");
        assert!(read(r#"{"apiVersion": "v1", "items": [{"kind"#).unwrap_err().1.contains("cut short"));
    }
}
