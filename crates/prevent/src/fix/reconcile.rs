//! Finds the smallest edits that give a YAML node's text another value.

use std::collections::HashMap;
use std::ops::Range;

use outlive_model::yaml::{YamlEntry, YamlNode, YamlStyle};
use serde_json::{Map, Value};

use super::splice::Splices;
use super::{emit, nest};

pub fn reconcile(text: &mut Splices, object: &YamlNode, intended: &Value) {
    let step = nest::step(text, object);
    Editor { text, step }.edit_within(object, intended);
}

struct Editor<'a, 'b> {
    text: &'a mut Splices<'b>,
    step: usize,
}

/// A part is an entry of a mapping or an item of a sequence. A list of parts is in the order of the new text.
enum CollectionPart {
    Kept(Range<usize>),
    Removed(Range<usize>),
    Added(String),
}

impl Editor<'_, '_> {
    /// Edits the node in place. Returns false if nothing in it can stay, so that the caller must replace it.
    fn edit_within(&mut self, node: &YamlNode, intended: &Value) -> bool {
        if node.to_json() == *intended {
            return true;
        }
        let parts = match intended {
            _ if node.style == YamlStyle::Alias => return false,
            Value::Object(map)
                if node.entries().iter().any(|entry| !entry.merged && map.contains_key(&entry.key)) =>
            {
                self.mapping(node, map)
            }
            Value::Array(items) => match self.sequence(node, items) {
                Some(parts) => parts,
                None => return false,
            },
            _ => return false,
        };
        if node.style == YamlStyle::Block {
            self.arrange_lines(&parts)
        } else {
            self.arrange_commas(&parts)
        }
        true
    }

    fn mapping(&mut self, node: &YamlNode, intended: &Map<String, Value>) -> Vec<CollectionPart> {
        let own: Vec<&YamlEntry> = node.entries().iter().filter(|entry| !entry.merged).collect();
        let block = node.style == YamlStyle::Block;
        let step = self.step;
        let column = self.text.column(own[0].key_span.start);
        let write = |key: &str, value| {
            if block { emit::block_entry(key, value, column, step) } else { emit::flow_entry(key, value) }
        };
        let mut present: HashMap<_, _> =
            node.entries().iter().map(|entry| (entry.key.as_str(), entry)).collect();
        present.extend(own.iter().map(|&entry| (entry.key.as_str(), entry)));
        let is_missing = |(key, value): &(&String, &Value)| {
            present.get(key.as_str()).is_none_or(|entry| entry.merged && entry.value.to_json() != **value)
        };
        let mut missing: Vec<_> = intended.iter().filter(is_missing).collect();
        let mut parts = Vec::new();
        let ranks: HashMap<_, _> = intended.keys().map(String::as_str).zip(0..).collect();
        for entry in &own {
            let span = entry.key_span.start..entry.value.span.end;
            let Some(value) = intended.get(&entry.key) else {
                parts.push(CollectionPart::Removed(span));
                continue;
            };
            let earlier = missing.extract_if(.., |(key, _)| ranks[key.as_str()] < ranks[entry.key.as_str()]);
            parts.extend(earlier.map(|(key, value)| CollectionPart::Added(write(key, value))));
            if !self.edit_within(&entry.value, value) {
                self.replace_value(entry, value, || write(&entry.key, value));
            }
            parts.push(CollectionPart::Kept(span));
        }
        parts.extend(missing.into_iter().map(|(key, value)| CollectionPart::Added(write(key, value))));
        parts
    }

    /// Replaces only the value if a string replaces a scalar. Otherwise it replaces the whole entry.
    fn replace_value(&mut self, entry: &YamlEntry, value: &Value, write_entry: impl FnOnce() -> String) {
        let old = &self.text.text[entry.value.span.clone()];
        if value.is_string() && entry.value.scalar().is_some() && !old.is_empty() {
            self.text.replace(entry.value.span.clone(), &emit::scalar_like(old, value));
            return;
        }
        // A comment after the old value stays on the key's line.
        let new = write_entry();
        let (head, body) = new.split_at(new.find('\n').unwrap_or(new.len()));
        self.text.replace(entry.key_span.start..entry.value.span.end, head);
        if !body.is_empty() {
            self.text.insert(self.text.line_end(entry.value.span.end), body);
        }
    }

    /// Edits items in place, removes them or appends them. No fix needs any other change to a sequence.
    fn sequence(&mut self, node: &YamlNode, intended: &[Value]) -> Option<Vec<CollectionPart>> {
        if intended.is_empty() {
            return None;
        }
        let items = node.items();
        let block = node.style == YamlStyle::Block;
        let text = self.text.text;
        let dash = |item: &YamlNode| if block { dash_before(text, item.span.start) } else { item.span.start };
        let column = self.text.column(dash(items.first()?));
        let removes_items = intended.len() < items.len();
        let mut parts = Vec::new();
        let mut rest = intended.iter().peekable();
        for item in items {
            let span = dash(item)..item.span.end;
            let Some(value) = rest.next_if(|value| !removes_items || item.to_json() == **value) else {
                parts.push(CollectionPart::Removed(span));
                continue;
            };
            if !self.edit_within(item, value) {
                self.text.replace(item.span.clone(), &emit::flow(value));
            }
            parts.push(CollectionPart::Kept(span));
        }
        let write =
            |value| if block { emit::block_item(value, column, self.step) } else { emit::flow(value) };
        parts.extend(rest.map(|value| CollectionPart::Added(write(value))));
        Some(parts)
    }

    fn arrange_lines(&mut self, parts: &[CollectionPart]) {
        for (at, part) in parts.iter().enumerate() {
            match part {
                CollectionPart::Kept(_) => {}
                CollectionPart::Removed(span) if self.text.starts_its_line(span.start) => {
                    self.text.replace(self.text.lines(span.clone()), "")
                }
                // This entry shares its line with the dash of a list item, so the next entry moves up.
                CollectionPart::Removed(span) => {
                    let end = next_kept(&parts[at..]).map_or(span.end, |next| next.start);
                    self.text.replace(span.start..end, "");
                }
                CollectionPart::Added(new) => {
                    if let Some(last) = last_kept(&parts[..at]) {
                        self.add_line_below(last, new);
                    } else if let Some(next) = next_kept(&parts[at..]) {
                        self.add_line_above(next, new);
                    }
                }
            }
        }
    }

    fn add_line_below(&mut self, last: &Range<usize>, new: &str) {
        let column = self.text.column(last.start);
        let at = self.text.end_with_comments(last.end, column);
        self.text.insert(at, &format!("\n{}{new}", " ".repeat(column)));
    }

    fn add_line_above(&mut self, next: &Range<usize>, new: &str) {
        let column = self.text.column(next.start);
        let at = if self.text.starts_its_line(next.start) {
            self.text.start_with_comments(next.start) + column
        } else {
            next.start
        };
        self.text.insert(at, &format!("{new}\n{}", " ".repeat(column)));
    }

    fn arrange_commas(&mut self, parts: &[CollectionPart]) {
        for (at, part) in parts.iter().enumerate() {
            let before = &parts[..at];
            let after = &parts[at + 1..];
            match part {
                CollectionPart::Kept(_) => {}
                // A removed entry takes the comma before it. If it comes first, it takes the comma after it.
                CollectionPart::Removed(span) if last_kept(before).is_some() => {
                    let start = before.iter().rev().find_map(old_span).map_or(span.start, |last| last.end);
                    self.text.remove_from_flow(start..span.end);
                }
                CollectionPart::Removed(span) => {
                    let end = after.iter().find_map(old_span).map_or(span.end, |next| next.start);
                    self.text.remove_from_flow(span.start..end);
                }
                CollectionPart::Added(new) => {
                    if let Some(last) = last_kept(before) {
                        let again = matches!(before.last(), Some(CollectionPart::Added(_)));
                        self.add_after(last, new, again);
                    } else if let Some(next) = next_kept(after) {
                        self.text.insert(next.start, &format!("{new},{}", self.gap_before(next)));
                    }
                }
            }
        }
    }

    /// Adds a part after `last`, and leaves a comment on that line in place. `again` says that a part was added
    /// there already.
    fn add_after(&mut self, last: &Range<usize>, new: &str, again: bool) {
        let gap = self.gap_before(last);
        let line_end = self.text.line_end(last.end);
        let rest = self.text.text[last.end..line_end].trim_start();
        let has_comment = gap.starts_with('\n') && rest.trim_start_matches([',', ' ']).starts_with('#');
        if !has_comment {
            self.text.insert(last.end, &format!(",{gap}{new}"));
            return;
        }
        if !rest.starts_with(',') && !again {
            self.text.insert(last.end, ",");
        }
        self.text.insert(line_end, &format!("{gap}{new},"));
    }

    fn gap_before(&self, span: &Range<usize>) -> String {
        let indentation = &self.text.text[self.text.line_start(span.start)..span.start];
        if self.text.starts_its_line(span.start) { format!("\n{indentation}") } else { " ".into() }
    }
}

/// Finds an item's dash. Comments may stand between the dash and the item's first word.
fn dash_before(text: &str, item: usize) -> usize {
    let mut line_start = item;
    let dash = text[..item].split_inclusive('\n').rev().find_map(|line| {
        line_start -= line.len();
        Some(line_start + line.split('#').next()?.rfind('-')?)
    });
    dash.unwrap_or(item)
}

/// Returns where a part is in the old text.
fn old_span(part: &CollectionPart) -> Option<&Range<usize>> {
    match part {
        CollectionPart::Kept(span) | CollectionPart::Removed(span) => Some(span),
        CollectionPart::Added(_) => None,
    }
}

fn kept(part: &CollectionPart) -> Option<&Range<usize>> {
    if let CollectionPart::Kept(span) = part { Some(span) } else { None }
}

fn next_kept(parts: &[CollectionPart]) -> Option<&Range<usize>> {
    parts.iter().find_map(kept)
}

fn last_kept(parts: &[CollectionPart]) -> Option<&Range<usize>> {
    parts.iter().rev().find_map(kept)
}
