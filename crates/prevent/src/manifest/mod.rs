//! Collects the manifests of all input files before any rule runs, so that a rule sees a claim in another file.

mod appended;
mod caution;
mod file;
mod known_config;
mod kustomization;
mod makers;
mod objects;
mod source;
mod surroundings;
#[cfg(test)]
mod tests;
mod variables;
pub mod written_config;
mod written_object;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

pub use caution::Caution;
pub use file::{FileWorkload, ManifestFile, ParsedFile};
use jiff::Timestamp;
pub use known_config::KnownConfig;
pub use kustomization::{Kustomization, KustomizeTarget};
pub use objects::{ManifestObject, objects};
use outlive_model::ObjectKind;
use outlive_model::facts::Inventory;
pub use source::{SourceFile, SourceLocation};
pub use surroundings::{Overlay, Surroundings};
pub use written_object::WrittenObject;

use crate::engine::RuleEngine;
use crate::policy::Policy;

#[derive(Default)]
pub struct Manifests {
    pub files: Vec<ManifestFile>,
    pub inventory: Inventory,
    pub broken: Vec<FileError>,
    /// Each notice is a sentence that the user should read about the inputs.
    pub notices: Vec<String>,
    /// This counts the objects of kinds that no rule reads.
    pub other_objects: usize,
    pub not_manifests: usize,
    /// This counts, by kind, the objects that create workloads which cannot be checked.
    pub makers: BTreeMap<String, usize>,
    pub charts: usize,
    /// This counts only the top-level kustomizations.
    pub kustomizations: usize,
    /// The charts and the kustomizations were rendered.
    pub is_rendered: bool,
    /// This lists the objects that each rendered overlay was built from, by the overlay's name.
    pub written_objects: HashMap<String, Vec<Arc<WrittenObject>>>,
}

/// A file, or a part of one, could not be read or written.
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
    /// Adds a file. If two volumes or two classes have the same name, the one that is added later wins.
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

    /// Returns what could not be read. Errors in templates are left out, because a template need not be valid YAML.
    pub fn errors(&self) -> Vec<FileError> {
        let templates = self.files.iter().filter(|file| file.is_chart_template || file.is_role_template);
        let templates: HashSet<_> = templates.map(|file| &file.source.name).collect();
        self.broken.iter().filter(|broken| !templates.contains(&broken.file)).cloned().collect()
    }

    pub fn unread_role_templates(&self) -> impl Iterator<Item = &str> {
        let names = self.files.iter().filter(|file| file.is_role_template).map(|file| &*file.source.name);
        names.filter(|name| self.broken.iter().any(|broken| broken.file == *name))
    }

    /// Returns the object from which a rendered overlay has built this workload, if that is clear.
    pub fn written_object(&self, overlay: &str, kind: ObjectKind, name: &str) -> Option<&WrittenObject> {
        written_object::find(self.written_objects.get(overlay)?, kind.name(), name)
    }

    /// Counts the Pods that each PodDisruptionBudget selects. Call this after all files are added.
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
