//! Moves a Pod's spec and annotations under `spec.template` as text, so that their comments come along.

use super::splice::Splices;
use crate::yaml::{Entry, Node, Style};

/// The file's own indentation, from the first nested mapping of an object.
pub fn step(text: &Splices, object: &Node) -> usize {
    let nested = |entry: &Entry| {
        let child =
            entry.value.entries().first().filter(|child| text.starts_its_line(child.key_span.start))?;
        text.column(child.key_span.start)
            .checked_sub(text.column(entry.key_span.start))
            .filter(|&step| step > 0)
    };
    object.entries().iter().find_map(nested).unwrap_or(2)
}

pub fn nest(text: &mut Splices, pod: &Node) {
    let Some(spec) = pod.entry("spec").filter(|spec| !spec.merged) else { return };
    let (start, end) = (spec.key_span.start, spec.value.span.end);
    let (column, step) = (text.column(start), step(text, pod));
    let line = |depth: usize| format!("\n{}", " ".repeat(column + depth * step));
    if pod.style == Style::Block {
        let moved =
            annotations(text, pod, column + 3 * step).map(|moved| format!("metadata:{moved}{}", line(2)));
        text.insert(start, &format!("spec:{}template:{}{}", line(1), line(2), moved.unwrap_or_default()));
        text.indent(start..with_trailing_comments(text, end, column), 2 * step);
    } else if text.starts_its_line(start) {
        text.insert(start, &format!("\"spec\": {{{}\"template\": {{{}", line(1), line(2)));
        text.indent(start..end, 2 * step);
        text.insert(end, &format!("{}}}{}}}", line(1), line(0)));
    } else {
        text.insert(start, "\"spec\": {\"template\": {");
        text.insert(end, "}}");
    }
}

/// A copy of the annotations' lines with their key at `column`. The original is removed later, as a difference.
fn annotations(text: &Splices, pod: &Node, column: usize) -> Option<String> {
    let metadata = pod.get("metadata").filter(|metadata| metadata.style == Style::Block)?;
    let entry = metadata.entry("annotations").filter(|entry| !entry.merged)?;
    let shift = " ".repeat(column.checked_sub(text.column(entry.key_span.start))?);
    let lines =
        text.text[text.line_start(entry.key_span.start)..text.line_end(entry.value.span.end)].split('\n');
    let shifted = |line: &str| if line.is_empty() { "\n".into() } else { format!("\n{shift}{line}") };
    Some(lines.map(|line| shifted(line.trim_end_matches('\r'))).collect())
}

/// Comments below a value that are indented under its key belong to it.
fn with_trailing_comments(text: &Splices, value_end: usize, column: usize) -> usize {
    let (mut end, mut at) = (text.line_end(value_end), text.line_end(value_end));
    for line in text.text[end..].split_inclusive('\n') {
        at += line.len();
        match line.trim_start() {
            "" => {}
            rest if rest.starts_with('#') && line.len() - rest.len() > column => end = at,
            _ => break,
        }
    }
    end
}
