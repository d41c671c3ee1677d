//! Takes typed values out of a YAML tree, and collects what is wrong with their lines.

use std::fmt;

use crate::text::{did_you_mean, quoted};
use crate::yaml::{Content, Entry, Node, line_at};

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub line: usize,
    pub cause: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.cause)
    }
}

/// More would bury the first, which is often the cause of the rest.
const MAX_PROBLEMS: usize = 10;

pub struct Reader<'a> {
    text: &'a str,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// What was left blank in an exemption.
    pub blanks: Vec<Problem>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Reader { text, errors: Vec::new(), warnings: Vec::new(), blanks: Vec::new() }
    }

    pub fn fail<T>(&mut self, offset: usize, cause: impl Into<String>) -> Option<T> {
        if self.errors.len() < MAX_PROBLEMS {
            self.errors.push(Problem { line: line_at(self.text, offset), cause: cause.into() });
        }
        None
    }

    pub fn warn(&mut self, offset: usize, cause: String) {
        if self.warnings.len() < MAX_PROBLEMS {
            self.warnings.push(Problem { line: line_at(self.text, offset), cause });
        }
    }

    pub fn blank(&mut self, offset: usize, what: &str) {
        if self.blanks.len() < MAX_PROBLEMS {
            self.blanks.push(Problem { line: line_at(self.text, offset), cause: format!("{what} is blank") });
        }
    }

    pub fn mistyped<T>(&mut self, entry: &Entry, wanted: &str) -> Option<T> {
        self.fail(entry.key_span.start, format!("{} must be {wanted}", quoted(&entry.key)))
    }

    /// The entries with a valid key and a value. `noun` is what errors call a key.
    pub fn mapping<'n>(&mut self, node: &'n Node, noun: &str, keys: &[&str]) -> Vec<&'n Entry> {
        let mut entries = self.entries(node, noun, keys);
        entries.retain(|entry| !entry.value.is_null());
        entries
    }

    /// As [`Reader::mapping`], with the keys that have no value too.
    pub fn entries<'n>(&mut self, node: &'n Node, noun: &str, keys: &[&str]) -> Vec<&'n Entry> {
        let entries = match &node.content {
            Content::Mapping(entries) => entries,
            _ if node.is_null() => return Vec::new(),
            _ => {
                let cause = format!("expected a mapping with keys such as {}", quoted(keys[0]));
                return self.fail(node.span.start, cause).unwrap_or_default();
            }
        };
        let mut valid: Vec<&Entry> = Vec::new();
        for entry in entries {
            let (key, at) = (entry.key.as_str(), entry.key_span.start);
            if !keys.contains(&key) {
                let hint = did_you_mean(key, keys.iter().copied());
                self.fail::<()>(at, format!("unknown {noun} {}{hint}", quoted(key)));
            } else if !entry.merged && valid.iter().any(|earlier| earlier.key == key && !earlier.merged) {
                self.fail::<()>(at, format!("{} is given twice", quoted(key)));
            } else {
                valid.retain(|earlier| earlier.key != key);
                valid.push(entry);
            }
        }
        valid
    }

    pub fn list<'n>(&mut self, entry: &'n Entry) -> &'n [Node] {
        match &entry.value.content {
            Content::Sequence(items) => items,
            _ => self.mistyped(entry, "a list").unwrap_or_default(),
        }
    }

    pub fn names(&mut self, entry: &Entry) -> Vec<String> {
        let names: Option<Vec<_>> =
            self.list(entry).iter().map(|item| item.as_str().map(String::from)).collect();
        names.or_else(|| self.mistyped(entry, "a list of text")).unwrap_or_default()
    }

    pub fn flag(&mut self, entry: &Entry) -> Option<bool> {
        entry
            .value
            .scalar()
            .and_then(|value| value.as_bool())
            .or_else(|| self.mistyped(entry, "true or false"))
    }

    pub fn one_of(&mut self, entry: &Entry, choices: &[&'static str]) -> Option<&'static str> {
        let word = entry.value.as_str().unwrap_or_default();
        choices.iter().copied().find(|choice| *choice == word).or_else(|| {
            let hint =
                if word.is_empty() { String::new() } else { did_you_mean(word, choices.iter().copied()) };
            self.mistyped(entry, &format!("one of {}{hint}", choices.join(", ")))
        })
    }
}
