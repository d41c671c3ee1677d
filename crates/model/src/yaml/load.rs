//! Builds trees from libyaml's events, with limits on nesting and on what aliases repeat.

use std::collections::HashMap;
use std::io::{Chain, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libyaml_safer::{Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

use super::limit::ValueCount;
use super::{Scalar, YamlContent, YamlEntry, YamlError, YamlNode, YamlStyle, check_depth, scalar, split};
use crate::text::quoted;

/// Anchors and aliases may copy at most this many bytes of memory in one text.
const MAX_COPIED: usize = 256 * MIB;
/// A small text may copy this much, and some more for each of its bytes.
const FREE_COPIED: usize = 8 * MIB;
const COPIED_PER_BYTE: usize = 16;
const MIB: usize = 1 << 20;
/// This capacity holds the open entries of a usual object.
const USUAL_OPEN_ENTRIES: usize = 32;

/// Returns the documents of a text that are not empty. An error in one document does not affect the others.
pub fn documents(text: &str) -> impl Iterator<Item = Result<YamlNode, YamlError>> {
    let mut copied = 0;
    split::chunks(text).into_iter().flat_map(move |chunk| {
        let mut parser = Parser::new();
        // kubectl ends the last line too, and the parser needs that after a block scalar.
        let newline = if text[chunk.clone()].ends_with('\n') { "" } else { "\n" };
        parser.set_input(text[chunk.clone()].as_bytes().chain(newline.as_bytes()));
        let mut loader = YamlLoader {
            text,
            reached: chunk.start,
            values: ValueCount::starting_at(chunk.start),
            chunk,
            parser,
            anchors: HashMap::new(),
            open: Vec::with_capacity(USUAL_OPEN_ENTRIES),
            copied,
        };
        let mut documents = Vec::new();
        while let Some(document) = loader.document().transpose() {
            let failed = document.is_err();
            documents.push(document);
            if failed {
                break;
            }
        }
        copied = loader.copied;
        documents
    })
}

struct YamlLoader<'a> {
    text: &'a str,
    /// The parser sees this part of the text.
    chunk: Range<usize>,
    parser: Parser<Chain<&'a [u8], &'a [u8]>>,
    anchors: HashMap<String, (YamlNode, TreeSize)>,
    /// These are the entries of the unfinished mappings. Collecting them here gives each mapping one allocation of the
    /// right size.
    open: Vec<YamlEntry>,
    copied: usize,
    reached: usize,
    values: ValueCount,
}

#[derive(Clone, Copy)]
struct TreeSize {
    bytes: usize,
    depth: usize,
}

impl TreeSize {
    fn of(node: &YamlNode) -> TreeSize {
        let mut size =
            TreeSize { bytes: size_of::<YamlEntry>() + node.as_str().map_or(0, str::len), depth: 0 };
        for item in node.items() {
            size.add_child(item);
        }
        for entry in node.entries() {
            size.bytes += entry.key.len();
            size.add_child(&entry.value);
        }
        size
    }

    fn add_child(&mut self, child: &YamlNode) {
        let child = TreeSize::of(child);
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}

impl YamlLoader<'_> {
    fn document(&mut self) -> Result<Option<YamlNode>, YamlError> {
        loop {
            let event = self.event()?;
            match event.data {
                EventData::StreamEnd => return Ok(None),
                EventData::StreamStart { .. } | EventData::DocumentEnd { .. } => {}
                EventData::DocumentStart { .. } => self.anchors.clear(),
                _ => return self.node(event, 0).map(Some),
            }
        }
    }

    fn event(&mut self) -> Result<Event, YamlError> {
        // The parser panics on a few malformed inputs where it should fail.
        match catch_unwind(AssertUnwindSafe(|| self.parser.parse())) {
            Ok(Ok(event)) => {
                self.reached = self.offset(event.end_mark.index);
                Ok(event)
            }
            Ok(Err(error)) => Err(self.syntax_error(&error)),
            Err(_) => Err(YamlError { offset: self.reached, cause: super::PARSER_PANICKED.into() }),
        }
    }

    fn syntax_error(&self, error: &libyaml_safer::Error) -> YamlError {
        let forbidden = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}');
        let at = |mark: Option<libyaml_safer::Mark>| mark.map(|mark| self.offset(mark.index));
        let offset = match at(error.problem_mark()) {
            // An error at the end of the text points at the start of the unfinished value.
            Some(offset) if offset == self.chunk.end => at(error.context_mark()).unwrap_or(offset),
            Some(offset) => offset,
            None => {
                self.text[self.chunk.clone()].find(forbidden).map_or(self.reached, |at| self.chunk.start + at)
            }
        };
        let rest = &self.text[offset..];
        let cause = if rest.starts_with('\t') {
            "a tab is used for indentation; YAML needs spaces".into()
        } else if rest.starts_with('\0') {
            "a NUL byte, as in UTF-32 or in UTF-16 without a byte order mark; save the file as UTF-8".into()
        } else if error.problem() == "found unexpected ':'" {
            "a value in brackets ends with a colon; put it in quotes".into()
        } else if let Some(context) = error.context()
            && !context.is_empty()
        {
            format!("{} {context}", error.problem())
        } else {
            error.problem().into()
        };
        YamlError { offset, cause }
    }

    fn offset(&self, index: u64) -> usize {
        self.text.floor_char_boundary(self.chunk.end.min(self.chunk.start + index as usize))
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<YamlNode, YamlError> {
        let span = self.offset(event.start_mark.index)..self.offset(event.end_mark.index);
        check_depth(depth, span.start)?;
        let (anchor, node) = match event.data {
            EventData::Alias { anchor } => return self.alias(&anchor, span, depth),
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let typed = match tag.as_deref().map(|tag| tag.strip_prefix("tag:yaml.org,2002:")) {
                    None => style == ScalarStyle::Plain,
                    Some(name) => matches!(name, Some("int" | "float" | "bool" | "null")),
                };
                let value = if typed { scalar::resolve(value) } else { Scalar::Text(value) };
                (anchor, YamlNode { span, style: YamlStyle::Flow, content: YamlContent::Scalar(value) })
            }
            EventData::SequenceStart { anchor, style, .. } => {
                (anchor, self.sequence(span, style == SequenceStyle::Flow, depth)?)
            }
            EventData::MappingStart { anchor, style, .. } => {
                (anchor, self.mapping(span, style == MappingStyle::Flow, depth)?)
            }
            _ => return Err(YamlError { offset: span.start, cause: "a value is missing".into() }),
        };
        if let Some(anchor) = anchor {
            let size = TreeSize::of(&node);
            self.charge(size, node.span.start)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: &str, span: Range<usize>, depth: usize) -> Result<YamlNode, YamlError> {
        let Some(&(_, size)) = self.anchors.get(anchor) else {
            return Err(YamlError {
                offset: span.start,
                cause: format!("unknown anchor {}", quoted(anchor)),
            });
        };
        check_depth(depth + size.depth, span.start)?;
        self.charge(size, span.start)?;
        Ok(YamlNode { span, style: YamlStyle::Alias, content: self.anchors[anchor].0.content.clone() })
    }

    fn charge(&mut self, size: TreeSize, offset: usize) -> Result<(), YamlError> {
        self.copied += size.bytes;
        // A small text has no need to grow that far, and the server reads policies with little memory.
        let limit = MAX_COPIED.min(FREE_COPIED + COPIED_PER_BYTE * self.text.len());
        if self.copied > limit {
            return Err(YamlError {
                offset,
                cause: format!("aliases expand to more than {} MiB", limit / MIB),
            });
        }
        Ok(())
    }

    fn sequence(&mut self, mut span: Range<usize>, flow: bool, depth: usize) -> Result<YamlNode, YamlError> {
        let mut items = Vec::new();
        loop {
            let event = self.event()?;
            if matches!(event.data, EventData::SequenceEnd) {
                if flow {
                    span.end = self.reached;
                }
                return Ok(YamlNode {
                    span,
                    style: if flow { YamlStyle::Flow } else { YamlStyle::Block },
                    content: YamlContent::Sequence(items),
                });
            }
            let item = self.node(event, depth + 1)?;
            self.values.add(self.reached)?;
            span.end = item.span.end;
            items.push(item);
        }
    }

    fn mapping(&mut self, mut span: Range<usize>, flow: bool, depth: usize) -> Result<YamlNode, YamlError> {
        let first = self.open.len();
        loop {
            let event = self.event()?;
            if matches!(event.data, EventData::MappingEnd) {
                if flow {
                    span.end = self.reached;
                }
                return Ok(YamlNode {
                    span,
                    style: if flow { YamlStyle::Flow } else { YamlStyle::Block },
                    content: YamlContent::Mapping(self.open.drain(first..).collect()),
                });
            }
            let key = self.node(event, depth + 1)?;
            let event = self.event()?;
            let value = self.node(event, depth + 1)?;
            self.values.add(self.reached)?;
            span.end = value.span.end;
            let name = match key.content {
                YamlContent::Scalar(Scalar::Text(name)) => name,
                YamlContent::Scalar(other) => other.to_json().to_string(),
                _ => {
                    return Err(YamlError {
                        offset: key.span.start,
                        cause: "a key must be plain text".into(),
                    });
                }
            };
            if self.text.get(key.span.clone()) == Some("<<") {
                merge(value, &mut self.open)?;
            } else {
                self.open.push(YamlEntry { key: name, key_span: key.span, value, merged: false });
            }
        }
    }
}

/// As in kubectl, a merge overrides the keys above it, and the first of several mappings wins.
fn merge(source: YamlNode, entries: &mut Vec<YamlEntry>) -> Result<(), YamlError> {
    match source.content {
        YamlContent::Mapping(more) => {
            entries.extend(more.into_iter().map(|entry| YamlEntry { merged: true, ..entry }))
        }
        YamlContent::Sequence(sources) => {
            for each in sources.into_iter().rev() {
                merge(each, entries)?;
            }
        }
        YamlContent::Scalar(_) => {
            return Err(YamlError {
                offset: source.span.start,
                cause: "`<<` takes a mapping or a list of them".into(),
            });
        }
    }
    Ok(())
}
