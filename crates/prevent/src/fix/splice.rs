//! Collects replacements in a text and makes them all at once. It also finds the lines and columns for them.

use std::ops::Range;

pub struct Splices<'a> {
    pub text: &'a str,
    newline: &'static str,
    edits: Vec<(Range<usize>, String)>,
    /// This lists the offset of each `\r` and `\n`. A search for each edit would be quadratic in a text of one line.
    breaks: Vec<usize>,
}

impl<'a> Splices<'a> {
    pub fn new(text: &'a str) -> Self {
        let crlf = text.matches("\r\n").count() * 2 > text.matches('\n').count();
        let breaks = memchr::memchr2_iter(b'\r', b'\n', text.as_bytes()).collect();
        Splices { text, breaks, newline: if crlf { "\r\n" } else { "\n" }, edits: Vec::new() }
    }

    /// New text takes the file's line ending.
    pub fn replace(&mut self, range: Range<usize>, new: &str) {
        self.edits.push((range, new.replace('\n', self.newline)));
    }

    pub fn insert(&mut self, at: usize, new: &str) {
        self.replace(at..at, new);
    }

    /// Moves the lines that start within a range to the right. Empty lines stay empty.
    pub fn indent(&mut self, range: Range<usize>, by: usize) {
        for (at, _) in self.text[range.clone()].match_indices('\n') {
            let start = range.start + at + 1;
            if start < range.end && !self.text[start..].starts_with(['\r', '\n']) {
                self.insert(start, &" ".repeat(by));
            }
        }
    }

    /// Returns the edited text, or `None` if two edits overlap.
    pub fn finish(mut self) -> Option<String> {
        self.edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut out = String::with_capacity(self.text.len());
        let mut copied = 0;
        for (range, new) in &self.edits {
            out.push_str(self.text.get(copied..range.start)?);
            out.push_str(new);
            copied = range.end;
        }
        Some(out + &self.text[copied..])
    }

    pub fn line_start(&self, offset: usize) -> usize {
        let before = &self.breaks[..self.breaks.partition_point(|&at| at < offset)];
        before.last().map_or(0, |at| at + 1)
    }

    pub fn column(&self, offset: usize) -> usize {
        offset - self.line_start(offset)
    }

    pub fn starts_its_line(&self, offset: usize) -> bool {
        self.text[self.line_start(offset)..offset].trim().is_empty()
    }

    /// Returns the offset before the line break of a value's last line. A block scalar's span includes that break.
    pub fn line_end(&self, value_end: usize) -> usize {
        let head = &self.text[..value_end];
        match head.strip_suffix('\n') {
            Some(head) => head.strip_suffix('\r').unwrap_or(head).len(),
            None => {
                let next = self.breaks.partition_point(|&at| at < value_end);
                self.breaks.get(next).copied().unwrap_or(self.text.len())
            }
        }
    }

    /// Returns the start of a key's line, or of the comment lines directly above it that have the same indentation.
    pub fn start_with_comments(&self, key: usize) -> usize {
        let start = self.line_start(key);
        let column = self.column(key);
        let is_about_it = |line: &&str| line.trim_start().starts_with('#') && line.find('#') == Some(column);
        let comments = self.text[..start].split_inclusive('\n').rev().take_while(is_about_it);
        start - comments.map(str::len).sum::<usize>()
    }

    /// Returns [`Splices::line_end`], extended over the comments below that are indented beyond `column`. Those
    /// comments belong to the value.
    pub fn end_with_comments(&self, value_end: usize, column: usize) -> usize {
        let mut end = self.line_end(value_end);
        let mut at = end;
        for line in self.text[end..].split_inclusive('\n') {
            at += line.len();
            match line.trim_start() {
                "" => {}
                rest if rest.starts_with('#') && line.len() - rest.len() > column => end = self.line_end(at),
                _ => break,
            }
        }
        end
    }

    /// Removes a part of a flow collection. If that would remove a comment, the part stays, and the edit fails its
    /// check.
    pub fn remove_from_flow(&mut self, range: Range<usize>) {
        let mut ended_lines =
            self.text[range.clone()].split_inclusive('\n').filter(|line| line.ends_with('\n'));
        // A # between quotes is text.
        let has_comment = |line: &str| line.rsplit_once(" #").is_some_and(|(_, rest)| !rest.contains('"'));
        if !ended_lines.any(has_comment) {
            self.replace(range, "");
        }
    }

    /// Extends a span to whole lines. Each line takes the line break before it, because a file's last line may have
    /// none.
    pub fn lines(&self, span: Range<usize>) -> Range<usize> {
        let start = self.line_start(span.start);
        let end = self.line_end(span.end);
        if start == 0 {
            0..self.text[end..].find('\n').map_or(end, |at| end + at + 1)
        } else {
            self.line_end(start)..end
        }
    }
}
