//! Decides for each file whether it is edited, and what its new text is.

use std::collections::HashSet;

use jiff::Timestamp;

use super::apply::apply;
use super::plan::FixPlan;
use super::taken::TakenNames;
use crate::manifest::{ManifestFile, Manifests};
use crate::policy::Policy;

pub struct Fixer<'a> {
    manifests: &'a Manifests,
    policy: &'a Policy,
    now: Timestamp,
    adds_tolerations: bool,
    taken: TakenNames,
    /// These files could not be read completely.
    unreadable: HashSet<&'a str>,
}

#[derive(Debug)]
pub struct FileFix {
    pub(super) plan: FixPlan,
    pub(super) edit: FileEdit,
}

#[derive(Debug, PartialEq)]
pub(super) enum FileEdit {
    /// There is nothing to change, or the file has an error that is reported already.
    Unchanged,
    /// The file is a chart's template, and is not valid YAML.
    UnreadableTemplate,
    Refused(String),
    NewText(String),
}

impl FileFix {
    pub fn new_text(&self) -> Option<&str> {
        match &self.edit {
            FileEdit::NewText(text) => Some(text),
            FileEdit::Unchanged | FileEdit::UnreadableTemplate | FileEdit::Refused(_) => None,
        }
    }
}

impl<'a> Fixer<'a> {
    pub fn new(manifests: &'a Manifests, policy: &'a Policy, now: Timestamp, adds_tolerations: bool) -> Self {
        let unreadable = manifests.broken.iter().map(|broken| broken.file.as_str()).collect();
        Fixer { manifests, policy, now, adds_tolerations, taken: TakenNames::of(manifests), unreadable }
    }

    pub fn fix(&self, file: &ManifestFile) -> FileFix {
        let engine = self.manifests.engine(file, self.policy, self.now);
        let plan = FixPlan::new(file, engine, self.adds_tolerations, &self.taken);
        let edit = self.edit(file, &plan);
        FileFix { plan, edit }
    }

    fn edit(&self, file: &ManifestFile, plan: &FixPlan) -> FileEdit {
        if self.unreadable.contains(file.source.name.as_str()) {
            return if file.is_chart_template { FileEdit::UnreadableTemplate } else { FileEdit::Unchanged };
        }
        if plan.changes.is_empty() {
            return FileEdit::Unchanged;
        }
        if let Some(fault) = file.source.decoding_fault() {
            return FileEdit::Refused(format!(
                "{fault}, so writing the file would change its text; save it as UTF-8"
            ));
        }
        match apply(&plan.changes, &file.source.text) {
            Ok(text) => FileEdit::NewText(text),
            Err(cause) => FileEdit::Refused(cause.into()),
        }
    }
}
