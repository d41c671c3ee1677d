//! Holds a configuration's YAML before serde reads it. The configuration may be a whole file, or a part of one.

use std::ops::Range;

use serde::de::DeserializeOwned;

use super::{ConfigLines, ConfigProblem, deserializer};
use crate::yaml::{Outline, Scalar, YamlContent, YamlError, YamlNode, YamlStyle, documents, line_at};

pub struct ConfigTree<'a> {
    /// This is the text of the whole file. Every offset in `root` points into it.
    pub file: &'a str,
    pub root: YamlNode,
}

impl<'a> ConfigTree<'a> {
    /// Parses a text of one document. An empty text is an empty mapping.
    pub fn parse(file: &'a str, name: &str) -> Result<ConfigTree<'a>, ConfigProblem> {
        let root = only_document(file, name).map_err(|error| problem(file, error))?;
        Ok(ConfigTree { file, root })
    }

    /// Parses the document that a string in the file holds, as in a ConfigMap.
    ///
    /// `text` is the value of `string`, or a text whose characters are at the same offsets.
    pub fn parse_string(
        file: &'a str,
        string: &YamlNode,
        text: &str,
        name: &str,
    ) -> Result<ConfigTree<'a>, ConfigProblem> {
        let offsets = StringOffsets::new(file, string);
        let mut root = only_document(text, name)
            .map_err(|error| problem(file, YamlError { offset: offsets.in_file(error.offset), ..error }))?;
        offsets.move_into_file(&mut root);
        Ok(ConfigTree { file, root })
    }

    /// Errors call the whole document `name`, such as "a policy".
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<(T, ConfigLines<'a>), ConfigProblem> {
        let value = deserializer::read(&self.root, name).map_err(|error| problem(self.file, error))?;
        Ok((value, ConfigLines { text: self.file, outline: Outline::of(&self.root) }))
    }
}

fn problem(file: &str, error: YamlError) -> ConfigProblem {
    ConfigProblem { line: line_at(file, error.offset), cause: error.cause }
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

/// Translates an offset in a string's value to the offset in the file where that character is written.
struct StringOffsets {
    /// Each pair has a character's offset in the value and in the file. Only a block scalar has pairs.
    pairs: Vec<(usize, usize)>,
    string_start: usize,
}

impl StringOffsets {
    /// A block scalar has no escapes, so its value differs from its lines only in white space.
    fn new(file: &str, string: &YamlNode) -> StringOffsets {
        let mut pairs = Vec::new();
        if let Some(body) = block_body(file, string.span.clone()) {
            let in_file = visible_offsets(&file[body.clone()]).map(|offset| body.start + offset);
            pairs = visible_offsets(string.as_str().unwrap_or_default()).zip(in_file).collect();
        }
        StringOffsets { pairs, string_start: string.span.start }
    }

    /// An offset in white space goes to the next character, or else to the last one.
    fn in_file(&self, offset: usize) -> usize {
        let next = self.pairs.partition_point(|&(in_value, _)| in_value < offset);
        self.pairs.get(next).or(self.pairs.last()).map_or(self.string_start, |&(_, in_file)| in_file)
    }

    fn move_into_file(&self, node: &mut YamlNode) {
        let moved = |span: &Range<usize>| self.in_file(span.start)..self.in_file(span.end);
        node.span = moved(&node.span);
        match &mut node.content {
            YamlContent::Scalar(_) => {}
            YamlContent::Sequence(items) => items.iter_mut().for_each(|item| self.move_into_file(item)),
            YamlContent::Mapping(entries) => {
                for entry in entries {
                    entry.key_span = moved(&entry.key_span);
                    self.move_into_file(&mut entry.value);
                }
            }
        }
    }
}

/// Returns the lines below a block scalar's `|` or `>`, and `None` for any other scalar.
fn block_body(file: &str, span: Range<usize>) -> Option<Range<usize>> {
    let (header, body) = file[span.clone()].split_once(['\n', '\r'])?;
    let indicator = header.split_whitespace().find(|word| !word.starts_with(['&', '!']))?;
    if indicator.starts_with(['|', '>']) { Some(span.end - body.len()..span.end) } else { None }
}

fn visible_offsets(text: &str) -> impl Iterator<Item = usize> {
    text.char_indices().filter(|(_, character)| !character.is_whitespace()).map(|(offset, _)| offset)
}
