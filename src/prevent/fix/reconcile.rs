//! The smallest edits that make a node's text mean another value.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Map, Value};

use super::splice::Splices;
use super::{emit, nest};
use crate::yaml::{Entry, Node, Style};

pub fn reconcile(text: &mut Splices, object: &Node, intended: &Value) {
    let step = nest::step(text, object);
    Editor { text, step }.edit_within(object, intended);
}

struct Editor<'a, 'b> {
    text: &'a mut Splices<'b>,
    step: usize,
}

/// An entry or an item of a collection, in the order in which it is to stand.
enum Part {
    Kept(Range<usize>),
    Removed(Range<usize>),
    Added(String),
}

impl Editor<'_, '_> {
    /// False where the node has to be written anew, because nothing in it can stay.
    fn edit_within(&mut self, node: &Node, intended: &Value) -> bool {
        if node.to_json() == *intended {
            return true;
        }
        let parts = match intended {
            _ if node.style == Style::Alias => return false,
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
        if node.style == Style::Block {
            self.arrange_lines(&parts)
        } else {
            self.arrange_commas(&parts)
        }
        true
    }

    fn mapping(&mut self, node: &Node, intended: &Map<String, Value>) -> Vec<Part> {
        let own: Vec<&Entry> = node.entries().iter().filter(|entry| !entry.merged).collect();
        let (block, step) = (node.style == Style::Block, self.step);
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
        let (mut parts, mut missing): (Vec<_>, Vec<_>) =
            (Vec::new(), intended.iter().filter(is_missing).collect());
        let ranks: HashMap<_, _> = intended.keys().map(String::as_str).zip(0..).collect();
        for entry in &own {
            let span = entry.key_span.start..entry.value.span.end;
            let Some(value) = intended.get(&entry.key) else {
                parts.push(Part::Removed(span));
                continue;
            };
            let earlier = missing.extract_if(.., |(key, _)| ranks[key.as_str()] < ranks[entry.key.as_str()]);
            parts.extend(earlier.map(|(key, value)| Part::Added(write(key, value))));
            if !self.edit_within(&entry.value, value) {
                let old = &self.text.text[entry.value.span.clone()];
                if value.is_string() && entry.value.scalar().is_some() && !old.is_empty() {
                    self.text.replace(entry.value.span.clone(), &emit::scalar_like(old, value));
                } else {
                    // A comment behind the old value stays on the key's line.
                    let new = write(&entry.key, value);
                    let (head, body) = new.split_at(new.find('\n').unwrap_or(new.len()));
                    self.text.replace(span.clone(), head);
                    if !body.is_empty() {
                        self.text.insert(self.text.line_end(span.end), body);
                    }
                }
            }
            parts.push(Part::Kept(span));
        }
        parts.extend(missing.into_iter().map(|(key, value)| Part::Added(write(key, value))));
        parts
    }

    /// Items are edited in place, or removed, or appended. Nothing else is ever intended.
    fn sequence(&mut self, node: &Node, intended: &[Value]) -> Option<Vec<Part>> {
        let (items, block) = (node.items(), node.style == Style::Block);
        let text = self.text.text;
        let dash = |item: &Node| if block { dash_before(text, item.span.start) } else { item.span.start };
        let column = self.text.column(dash(items.first().filter(|_| !intended.is_empty())?));
        let (mut parts, mut rest) = (Vec::new(), intended.iter().peekable());
        for item in items {
            let span = dash(item)..item.span.end;
            match rest.next_if(|value| intended.len() >= items.len() || item.to_json() == **value) {
                Some(value) if !self.edit_within(item, value) => {
                    self.text.replace(item.span.clone(), &emit::flow(value))
                }
                Some(_) => {}
                None => {
                    parts.push(Part::Removed(span));
                    continue;
                }
            }
            parts.push(Part::Kept(span));
        }
        let write =
            |value| if block { emit::block_item(value, column, self.step) } else { emit::flow(value) };
        parts.extend(rest.map(|value| Part::Added(write(value))));
        Some(parts)
    }

    fn arrange_lines(&mut self, parts: &[Part]) {
        for (at, part) in parts.iter().enumerate() {
            match part {
                Part::Kept(_) => {}
                Part::Removed(span) if self.text.starts_its_line(span.start) => {
                    self.text.replace(self.text.lines(span.clone()), "")
                }
                // It shares its line with the dash of a list item, so the next entry moves up.
                Part::Removed(span) => self
                    .text
                    .replace(span.start..next_kept(&parts[at..]).map_or(span.end, |next| next.start), ""),
                Part::Added(new) => match (next_kept(&parts[at..]), last_kept(&parts[..at])) {
                    (_, Some(last)) => {
                        let column = self.text.column(last.start);
                        self.text.insert(
                            self.text.end_with_comments(last.end, column),
                            &format!("\n{}{new}", " ".repeat(column)),
                        );
                    }
                    (Some(next), None) => {
                        let column = self.text.column(next.start);
                        let at = if self.text.starts_its_line(next.start) {
                            self.text.start_with_comments(next.start) + column
                        } else {
                            next.start
                        };
                        self.text.insert(at, &format!("{new}\n{}", " ".repeat(column)));
                    }
                    (None, None) => {}
                },
            }
        }
    }

    fn arrange_commas(&mut self, parts: &[Part]) {
        let spans = |parts: &[Part]| -> Vec<Range<usize>> {
            parts
                .iter()
                .filter_map(|part| {
                    if let Part::Kept(span) | Part::Removed(span) = part { Some(span.clone()) } else { None }
                })
                .collect()
        };
        for (at, part) in parts.iter().enumerate() {
            let (before, after) = (&parts[..at], &parts[at + 1..]);
            match (part, last_kept(before), next_kept(after)) {
                // An entry takes the comma before it along; one that has none, the comma after it.
                (Part::Removed(span), Some(_), _) => self
                    .text
                    .remove_from_flow(spans(before).last().map_or(span.start, |last| last.end)..span.end),
                (Part::Removed(span), None, _) => self
                    .text
                    .remove_from_flow(span.start..spans(after).first().map_or(span.end, |next| next.start)),
                (Part::Added(new), Some(last), _) => {
                    self.add_after(last, new, matches!(before.last(), Some(Part::Added(_))))
                }
                (Part::Added(new), None, Some(next)) => {
                    self.text.insert(next.start, &format!("{new},{}", self.gap_before(next)))
                }
                _ => {}
            }
        }
    }

    /// A comment behind `last` stays there. `again` says that something was added after it already.
    fn add_after(&mut self, last: &Range<usize>, new: &str, again: bool) {
        let (gap, line_end) = (self.gap_before(last), self.text.line_end(last.end));
        let rest = self.text.text[last.end..line_end].trim_start();
        if !(gap.starts_with('\n') && rest.trim_start_matches([',', ' ']).starts_with('#')) {
            return self.text.insert(last.end, &format!(",{gap}{new}"));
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

/// Comments may stand between an item's dash and its first word.
fn dash_before(text: &str, item: usize) -> usize {
    let mut line_start = item;
    let dash = text[..item].split_inclusive('\n').rev().find_map(|line| {
        line_start -= line.len();
        Some(line_start + line.split('#').next()?.rfind('-')?)
    });
    dash.unwrap_or(item)
}

fn kept(part: &Part) -> Option<&Range<usize>> {
    if let Part::Kept(span) = part { Some(span) } else { None }
}

fn next_kept(parts: &[Part]) -> Option<&Range<usize>> {
    parts.iter().find_map(kept)
}

fn last_kept(parts: &[Part]) -> Option<&Range<usize>> {
    parts.iter().rev().find_map(kept)
}
