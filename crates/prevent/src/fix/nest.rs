//! Moves a Pod's spec and annotations under `spec.template` as text, so that their comments come along.

use outlive_model::yaml::{YamlEntry, YamlNode, YamlStyle};

use super::splice::Splices;

pub const DEFAULT_STEP: usize = 2;

/// Returns the file's indentation width, which it measures on the object's first nested mapping.
pub fn step(text: &Splices, object: &YamlNode) -> usize {
    let nested = |entry: &YamlEntry| {
        let child =
            entry.value.entries().first().filter(|child| text.starts_its_line(child.key_span.start))?;
        text.column(child.key_span.start)
            .checked_sub(text.column(entry.key_span.start))
            .filter(|&step| step > 0)
    };
    object.entries().iter().find_map(nested).unwrap_or(DEFAULT_STEP)
}

pub fn nest(text: &mut Splices, pod: &YamlNode) {
    let Some(spec) = pod.entry("spec").filter(|spec| !spec.merged) else { return };
    let start = spec.key_span.start;
    let end = spec.value.span.end;
    let column = text.column(start);
    let step = step(text, pod);
    let line = |depth: usize| format!("\n{}", " ".repeat(column + depth * step));
    if pod.style == YamlStyle::Block {
        // The annotations go under `spec.template.metadata`.
        let annotations_column = column + 3 * step;
        let mut head = format!("spec:{}template:{}", line(1), line(2));
        if let Some(annotations) = take_annotations(text, pod, annotations_column) {
            head += &format!("metadata:{annotations}{}", line(2));
        }
        text.insert(start, &head);
        text.indent(start..text.end_with_comments(end, column), 2 * step);
    } else if text.starts_its_line(start) {
        text.insert(start, &format!("\"spec\": {{{}\"template\": {{{}", line(1), line(2)));
        text.indent(start..end, 2 * step);
        text.insert(end, &format!("{}}}{}}}", line(1), line(0)));
    } else {
        text.insert(start, "\"spec\": {\"template\": {");
        text.insert(end, "}}");
    }
}

/// Takes the annotations' lines out, with the comments around them, and returns them with their key at `column`.
fn take_annotations(text: &mut Splices, pod: &YamlNode, column: usize) -> Option<String> {
    let metadata = pod.get("metadata").filter(|metadata| metadata.style == YamlStyle::Block)?;
    let entry = metadata
        .entry("annotations")
        .filter(|entry| !entry.merged && text.starts_its_line(entry.key_span.start))?;
    let old_column = text.column(entry.key_span.start);
    let shift = " ".repeat(column.checked_sub(old_column)?);
    let start = text.start_with_comments(entry.key_span.start);
    let end = text.end_with_comments(entry.value.span.end, old_column);
    let shifted = |line: &str| if line.is_empty() { "\n".into() } else { format!("\n{shift}{line}") };
    let moved = text.text[start..end].split('\n').map(|line| shifted(line.trim_end_matches('\r'))).collect();
    text.replace(text.line_end(start)..end, "");
    Some(moved)
}
