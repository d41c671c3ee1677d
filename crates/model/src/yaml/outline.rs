//! Where each part of a tree stands in its text, kept in two allocations so that the tree can go.

use std::ops::Range;

use super::{YamlContent, YamlNode, YamlStyle};

/// Room for a usual workload, so that the buffers seldom grow.
const USUAL_PARTS: usize = 128;
const USUAL_KEY_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Outline {
    /// Depth first, so that each part is followed by all that it holds.
    parts: Box<[Part]>,
    keys: Box<str>,
}

#[derive(Debug)]
struct Part {
    /// In `keys`; the items of a list have none.
    key: Option<Range<u32>>,
    span: Range<u32>,
    /// The index of the first part that it does not hold.
    end: u32,
}

/// The limits on a file and on its aliases keep every offset within 32 bits.
fn narrow(range: Range<usize>) -> Range<u32> {
    range.start as u32..range.end as u32
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Appends a node, and then all that it holds.
fn add(node: &YamlNode, key: Option<&str>, span: Range<usize>, parts: &mut Vec<Part>, keys: &mut String) {
    let mut key_range = None;
    if let Some(key) = key {
        key_range = Some(narrow(keys.len()..keys.len() + key.len()));
        keys.push_str(key);
    }
    let own = parts.len();
    parts.push(Part { key: key_range, span: narrow(span), end: 0 });
    match &node.content {
        YamlContent::Scalar(_) => {}
        YamlContent::Sequence(items) => {
            for item in items {
                add(item, None, item.span.clone(), parts, keys);
            }
        }
        YamlContent::Mapping(entries) => {
            for entry in entries {
                let last =
                    if entry.value.style == YamlStyle::Block { &entry.key_span } else { &entry.value.span };
                add(&entry.value, Some(&entry.key), entry.key_span.start..last.end, parts, keys);
            }
        }
    }
    parts[own].end = parts.len() as u32;
}

impl Outline {
    pub fn of(root: &YamlNode) -> Outline {
        let mut parts = Vec::with_capacity(USUAL_PARTS);
        let mut keys = String::with_capacity(USUAL_KEY_BYTES);
        add(root, None, root.span.clone(), &mut parts, &mut keys);
        Outline { parts: parts.into(), keys: keys.into() }
    }

    /// Where to point for a path: at its key and value, or at the nearest ancestor that is there.
    pub fn locate<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Range<usize> {
        let mut at = 0;
        for step in path {
            let index = step.parse().ok();
            let is_step = |&(position, child): &(usize, usize)| match &self.parts[child].key {
                Some(key) => self.keys[widen(key)] == *step,
                None => index == Some(position),
            };
            // Of repeated keys the last one counts.
            let Some((_, child)) = self.children(at).enumerate().filter(is_step).last() else { break };
            at = child;
        }
        widen(&self.parts[at].span)
    }

    fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let end = |part: usize| self.parts[part].end as usize;
        let within = move |part: usize| if part < end(parent) { Some(part) } else { None };
        std::iter::successors(within(parent + 1), move |&child| within(end(child)))
    }
}
