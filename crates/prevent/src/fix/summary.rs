//! Adds up what a run of `fix` changed, what remains, and what failed.

use super::fixer::{FileEdit, FileFix};
use super::plan::FixMessage;
use crate::finding::Level;
use crate::manifest::{Caution, FileError, Manifests};

/// This says what the command did with a file's new text.
#[derive(Debug, PartialEq)]
pub enum FixDelivery {
    Written,
    /// The command only showed a diff, so the file's findings remain.
    Shown,
    Failed(String),
}

#[derive(Debug)]
pub struct FixSummary {
    /// This counts the workloads that were changed, or shown as changed.
    pub changed: usize,
    pub worst_remaining: Option<Level>,
    pub broken: Vec<FileError>,
}

impl FixSummary {
    pub fn new(manifests: &Manifests) -> FixSummary {
        FixSummary { changed: 0, worst_remaining: None, broken: manifests.errors() }
    }

    /// Returns what to tell the user about the file.
    pub fn record(&mut self, file: &str, fix: FileFix, delivery: FixDelivery) -> Vec<String> {
        let mut messages = Vec::new();
        match &fix.edit {
            FileEdit::Unchanged | FileEdit::NewText(_) => {}
            FileEdit::UnreadableTemplate => {
                messages.push(format!("A file is left alone: {} ({file})", Caution::Template))
            }
            FileEdit::Refused(cause) => {
                self.broken.push(FileError::file(file, format!("left alone: {cause}")))
            }
        }
        let mut is_changed = fix.new_text().is_some();
        if let FixDelivery::Failed(cause) = &delivery {
            self.broken.push(FileError::file(file, cause));
            is_changed = false;
        }

        let message = |note: &FixMessage| format!("{} ({file}:{})", note.text, note.line);
        for change in &fix.plan.changes {
            if is_changed {
                self.changed += 1;
                messages.push(message(&change.note));
            }
            if !is_changed || delivery == FixDelivery::Shown {
                self.worst_remaining = self.worst_remaining.max(change.note.level);
            }
        }
        for refusal in &fix.plan.refusals {
            messages.push(message(refusal));
            self.worst_remaining = self.worst_remaining.max(refusal.level);
        }
        messages
    }
}
