//! Adds up what a run of `fix` changed, what remains, and what failed.

use super::fixer::{Edit, FileFix};
use super::plan::Note;
use crate::finding::Level;
use crate::manifest::{Broken, Caution, Manifests};

/// What became of a file's text.
#[derive(Debug, PartialEq)]
pub enum Delivery {
    Written,
    /// Only as a diff, so its findings remain.
    Shown,
    Failed(String),
}

#[derive(Debug)]
pub struct Outcome {
    /// The workloads that were changed, or shown as changed.
    pub changed: usize,
    pub worst_remaining: Option<Level>,
    pub broken: Vec<Broken>,
}

impl Outcome {
    pub fn new(manifests: &Manifests) -> Outcome {
        Outcome { changed: 0, worst_remaining: None, broken: manifests.errors() }
    }

    /// Returns what to tell the user about the file.
    pub fn record(&mut self, file: &str, fix: FileFix, delivery: Delivery) -> Vec<String> {
        let mut messages = Vec::new();
        match &fix.edit {
            Edit::Unchanged | Edit::NewText(_) => {}
            Edit::UnreadableTemplate => {
                messages.push(format!("A file is left alone: {} ({file})", Caution::Template))
            }
            Edit::Refused(cause) => self.broken.push(Broken::file(file, format!("left alone: {cause}"))),
        }
        let mut is_changed = fix.new_text().is_some();
        if let Delivery::Failed(cause) = &delivery {
            self.broken.push(Broken::file(file, cause));
            is_changed = false;
        }

        let message = |note: &Note| format!("{} ({file}:{})", note.text, note.line);
        for change in &fix.plan.changes {
            if is_changed {
                self.changed += 1;
                messages.push(message(&change.note));
            }
            if !is_changed || delivery == Delivery::Shown {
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
