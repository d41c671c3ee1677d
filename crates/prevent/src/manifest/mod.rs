//! Reads manifests: all the facts first, so that a claim in another file counts.

mod caution;
mod file;
mod kustomization;
mod makers;
mod objects;
mod source;
mod surroundings;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

pub use caution::Caution;
pub use file::{FileWorkload, ManifestFile, ParsedFile};
use jiff::Timestamp;
pub use kustomization::{Kustomization, KustomizeTarget};
pub use objects::{ManifestObject, objects};
use outlive_model::facts::Inventory;
pub use source::{SourceFile, SourceLocation};
pub use surroundings::{Overlay, Surroundings};

use crate::engine::RuleEngine;
use crate::policy::Policy;

#[derive(Default)]
pub struct Manifests {
    pub files: Vec<ManifestFile>,
    pub inventory: Inventory,
    pub broken: Vec<FileError>,
    /// What else the user should know about the inputs, each as a sentence.
    pub notices: Vec<String>,
    /// Objects of kinds that no rule reads.
    pub other_objects: usize,
    pub not_manifests: usize,
    /// How many objects of each kind make workloads that cannot be judged.
    pub makers: BTreeMap<String, usize>,
    pub charts: usize,
    /// Those at the top.
    pub kustomizations: usize,
    /// Whether both were rendered.
    pub is_rendered: bool,
}

/// A file, or a part of one, that could not be read or written.
#[derive(Debug, Clone, PartialEq)]
pub struct FileError {
    pub file: String,
    pub location: Option<SourceLocation>,
    pub cause: String,
}

impl FileError {
    pub fn file(name: &str, cause: impl ToString) -> FileError {
        FileError { file: name.into(), location: None, cause: cause.to_string() }
    }

    pub fn at(source: &SourceFile, span: Range<usize>, cause: impl ToString) -> FileError {
        FileError { location: Some(source.location(span)), ..FileError::file(&source.name, cause) }
    }
}

impl Manifests {
    /// The order counts: of two volumes or classes with one name, the later one stays.
    pub fn add(&mut self, parsed: ParsedFile) {
        for fact in parsed.facts {
            self.inventory.add(fact);
        }
        self.files.push(parsed.file);
        self.broken.extend(parsed.broken);
        for kind in parsed.makers {
            *self.makers.entry(kind).or_default() += 1;
        }
        self.other_objects += parsed.other_objects;
        self.not_manifests += parsed.not_manifests;
    }

    /// What could not be read. A template need not be YAML, so it is never among that.
    pub fn errors(&self) -> Vec<FileError> {
        let templates = self.files.iter().filter(|file| file.is_chart_template || file.is_role_template);
        let templates: HashSet<_> = templates.map(|file| &file.source.name).collect();
        self.broken.iter().filter(|broken| !templates.contains(&broken.file)).cloned().collect()
    }

    pub fn unread_role_templates(&self) -> impl Iterator<Item = &str> {
        let names = self.files.iter().filter(|file| file.is_role_template).map(|file| &*file.source.name);
        names.filter(|name| self.broken.iter().any(|broken| broken.file == *name))
    }

    /// Call it once all files are added.
    pub fn count_for_budgets(&mut self) {
        let written = self.files.iter().flat_map(|file| &file.workloads);
        self.inventory.count_for_budgets(written.map(|each| &*each.workload));
    }

    pub fn engine<'a>(
        &'a self,
        file: &'a ManifestFile,
        policy: &'a Policy,
        now: Timestamp,
    ) -> RuleEngine<'a> {
        RuleEngine { policy, facts: &self.inventory.facts, fresh_claims: &file.claims, user: None, now }
    }
}
