//! Decodes a file's text, and turns offsets in it into lines and columns.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use outlive_model::text::{CI_COMMAND, is_unprintable};

/// An excerpt of a long line shows this many bytes on each side of the marked part.
const MARGIN: usize = 60;

#[derive(Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
    /// The text is the output of helm or kustomize for this file.
    pub is_rendered: bool,
    encoding: &'static Encoding,
    has_byte_order_mark: bool,
    /// The file's bytes are kept if the text has U+FFFD in place of some of them.
    inexact: Option<Vec<u8>>,
    line_starts: OnceLock<Vec<usize>>,
    /// This remembers the last offset and its column, because minified JSON is one very long line.
    cursor: Mutex<(usize, usize)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SourceLocation {
    /// Lines and columns start at 1. The column counts characters.
    pub line: usize,
    pub column: usize,
    /// The excerpt is the line or a part of it, and is safe to print.
    pub excerpt: String,
    pub marked: Range<usize>,
    /// The location is in rendered text, so the file itself has no such line.
    pub is_rendered: bool,
}

impl SourceLocation {
    pub fn in_its_file(&self) -> Option<&SourceLocation> {
        if self.is_rendered { None } else { Some(self) }
    }
}

impl SourceFile {
    /// Decodes as kubectl does: UTF-8 unless a byte order mark says UTF-16, with bad bytes replaced.
    pub fn new(name: String, bytes: Vec<u8>) -> SourceFile {
        let (text, encoding, replaced) = UTF_8.decode(&bytes);
        SourceFile {
            name,
            text: text.into_owned(),
            is_rendered: false,
            encoding,
            has_byte_order_mark: Encoding::for_bom(&bytes).is_some(),
            inexact: if replaced { Some(bytes) } else { None },
            line_starts: OnceLock::new(),
            cursor: Mutex::new((0, 1)),
        }
    }

    /// Returns why the text cannot be written back as the same bytes.
    pub fn decoding_fault(&self) -> Option<String> {
        self.inexact.as_ref()?;
        let at = self.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        Some(format!("line {} is not valid {}", self.location(at..at).line, self.encoding.name()))
    }

    /// Returns the bytes that were read.
    pub fn bytes(&self) -> Vec<u8> {
        self.inexact.clone().unwrap_or_else(|| self.encode(&self.text))
    }

    /// Encodes another text in the file's encoding.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let text = if self.has_byte_order_mark { format!("\u{feff}{text}") } else { text.to_owned() };
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }

    pub fn location(&self, span: Range<usize>) -> SourceLocation {
        let text = self.text.as_str();
        let starts = self.line_starts.get_or_init(|| line_starts(text));
        let line = starts.partition_point(|&start| start <= span.start);
        let line_start = starts[line - 1];
        let next_line_start = starts.get(line).copied().unwrap_or(text.len());
        let line_end = line_start + text[line_start..next_line_start].trim_end_matches(['\r', '\n']).len();
        let start = span.start.min(line_end);
        let end = text.floor_char_boundary(span.end.clamp(start, line_end).min(start + MARGIN));
        let from = text.floor_char_boundary(line_start.max(start.saturating_sub(MARGIN)));
        let to = text.floor_char_boundary(line_end.min(end + MARGIN));
        let shown = |range: Range<usize>| text[range].replace(|c| c != '\t' && is_unprintable(c), "\u{fffd}");
        let mut excerpt = String::new();
        if from > line_start {
            excerpt.push('…');
        }
        excerpt += &shown(from..start);
        let marked = excerpt.len()..excerpt.len() + shown(start..end).len();
        excerpt += &shown(start..to);
        if to < line_end {
            excerpt.push('…');
        }
        SourceLocation {
            line,
            column: self.column(line_start, start),
            excerpt: excerpt.replace(CI_COMMAND, "##("),
            marked,
            is_rendered: self.is_rendered,
        }
    }

    /// Returns the location of a whole line, without its indentation. The first line is 1.
    pub fn location_of_line(&self, line: usize) -> SourceLocation {
        let starts = self.line_starts.get_or_init(|| line_starts(&self.text));
        let rest = &self.text[starts[line.clamp(1, starts.len()) - 1]..];
        self.location(self.text.len() - rest.trim_start_matches(' ').len()..self.text.len())
    }

    fn column(&self, line_start: usize, offset: usize) -> usize {
        let characters = |range: Range<usize>| self.text[range].chars().count();
        let mut cursor = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        let column = match *cursor {
            (last, column) if (line_start..=offset).contains(&last) => column + characters(last..offset),
            (last, column) if last > offset && !self.text[offset..last].contains(['\n', '\r']) => {
                column - characters(offset..last)
            }
            _ => 1 + characters(line_start..offset),
        };
        *cursor = (offset, column);
        column
    }
}

/// A line ends with a line feed, a carriage return, or both.
fn line_starts(text: &str) -> Vec<usize> {
    let mut starts = vec![0];
    for at in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()) {
        if !text[at..].starts_with("\r\n") && at + 1 < text.len() {
            starts.push(at + 1);
        }
    }
    starts
}
