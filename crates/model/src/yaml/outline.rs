//! Records where each value of a tree is in its text. The record takes two allocations, so the tree can be dropped.

use std::ops::Range;

use super::{YamlContent, YamlNode, YamlStyle};

/// These capacities hold a usual workload, so the buffers seldom grow.
const USUAL_PARTS: usize = 128;
const USUAL_KEY_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Outline {
    /// The order is depth first, so each part is followed by all of its descendants.
    parts: Box<[OutlinePart]>,
    keys: Box<str>,
}

#[derive(Debug)]
struct OutlinePart {
    /// This is a range in `keys`. The items of a list have no key.
    key: Option<Range<u32>>,
    span: Range<u32>,
    /// This is the index of the first later part that is not a descendant.
    end: u32,
}

/// The limits on a file and on its aliases keep every offset within 32 bits.
fn narrow(range: Range<usize>) -> Range<u32> {
    range.start as u32..range.end as u32
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Appends a node, and then all of its descendants.
fn add(
    node: &YamlNode,
    key: Option<&str>,
    span: Range<usize>,
    parts: &mut Vec<OutlinePart>,
    keys: &mut String,
) {
    let mut key_range = None;
    if let Some(key) = key {
        key_range = Some(narrow(keys.len()..keys.len() + key.len()));
        keys.push_str(key);
    }
    let own = parts.len();
    parts.push(OutlinePart { key: key_range, span: narrow(span), end: 0 });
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

    /// Returns the range of the key and value at a path. If the path is missing, its nearest ancestor is used.
    pub fn locate<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Range<usize> {
        let mut at = 0;
        for step in path {
            let index = step.parse().ok();
            let is_step = |&(position, child): &(usize, usize)| match &self.parts[child].key {
                Some(key) => self.keys[widen(key)] == *step,
                None => index == Some(position),
            };
            // If a key is repeated, the last one counts.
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
