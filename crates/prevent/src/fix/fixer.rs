//! Decides for each file whether it is edited, and what its new text is.

use std::collections::HashSet;

use jiff::Timestamp;

use super::apply::apply;
use super::plan::Plan;
use super::taken::Taken;
use crate::manifest::{File, Manifests};
use crate::policy::Policy;

pub struct Fixer<'a> {
    manifests: &'a Manifests,
    policy: &'a Policy,
    now: Timestamp,
    adds_tolerations: bool,
    taken: Taken,
    /// The names of the files that could not be read whole.
    unreadable: HashSet<&'a str>,
}

#[derive(Debug)]
pub struct FileFix {
    pub(super) plan: Plan,
    pub(super) edit: Edit,
}

#[derive(Debug, PartialEq)]
pub(super) enum Edit {
    /// There is nothing to change, or the file has an error that is reported already.
    Unchanged,
    /// A chart's template that is no YAML.
    UnreadableTemplate,
    Refused(String),
    NewText(String),
}

impl FileFix {
    pub fn new_text(&self) -> Option<&str> {
        match &self.edit {
            Edit::NewText(text) => Some(text),
            _ => None,
        }
    }
}

impl<'a> Fixer<'a> {
    pub fn new(manifests: &'a Manifests, policy: &'a Policy, now: Timestamp, adds_tolerations: bool) -> Self {
        let unreadable = manifests.broken.iter().map(|broken| broken.file.as_str()).collect();
        Fixer { manifests, policy, now, adds_tolerations, taken: Taken::of(manifests), unreadable }
    }

    pub fn fix(&self, file: &File) -> FileFix {
        let engine = self.manifests.engine(file, self.policy, self.now);
        let plan = Plan::new(file, engine, self.adds_tolerations, &self.taken);
        let edit = self.edit(file, &plan);
        FileFix { plan, edit }
    }

    fn edit(&self, file: &File, plan: &Plan) -> Edit {
        if self.unreadable.contains(file.source.name.as_str()) {
            return if file.is_chart_template { Edit::UnreadableTemplate } else { Edit::Unchanged };
        }
        if plan.changes.is_empty() {
            return Edit::Unchanged;
        }
        if let Some(fault) = file.source.decoding_fault() {
            return Edit::Refused(format!(
                "{fault}, so writing the file would change its text; save it as UTF-8"
            ));
        }
        match apply(&plan.changes, &file.source.text) {
            Ok(text) => Edit::NewText(text),
            Err(cause) => Edit::Refused(cause.into()),
        }
    }
}
