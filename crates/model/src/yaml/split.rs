//! Splits a text into its documents before parsing, as kubectl does, so that a broken document does not affect the
//! rest.

use std::ops::Range;

/// Returns the range of each document that holds more than comments.
pub fn chunks(text: &str) -> Vec<Range<usize>> {
    let mut chunks = Vec::new();
    let mut start = 0;
    let mut next = 0;
    let mut filled = false;
    for end in memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]) {
        let offset = next;
        next = end;
        let line = &text[offset..next];
        // Once a document has begun, only a line that may end it is of interest.
        if filled && !line.starts_with(['-', '.', '\u{feff}']) {
            continue;
        }
        // Files that were concatenated keep their byte order marks.
        let bare = line.trim_start_matches('\u{feff}');
        if !filled && bare.len() != line.len() {
            start = next - bare.len();
        }
        if let Some(rest) = after_marker(bare) {
            if filled {
                chunks.push(start..offset);
            }
            filled = !is_blank(rest);
            start = if filled { next - bare.len() } else { next };
        } else if !filled {
            filled = !is_blank(bare) && !bare.starts_with('%');
        }
    }
    if filled {
        chunks.push(start..next);
    }
    chunks
}

/// Returns the rest of a line that starts or ends a document.
fn after_marker(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."))?;
    let is_marker = rest.is_empty() || rest.starts_with(|c: char| c.is_whitespace() || c == '#');
    if is_marker { Some(rest) } else { None }
}

fn is_blank(line: &str) -> bool {
    // A lone carriage return ends a line too, so more may follow the comment.
    line.split('\r').map(str::trim_start).all(|part| part.is_empty() || part.starts_with('#'))
}
