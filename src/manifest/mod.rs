//! Reads manifests: all the facts first, so that a claim in another file counts.

mod encoding;
mod objects;
mod source;
#[cfg(test)]
mod tests;

use std::ops::Range;

use jiff::Timestamp;
pub use objects::{Object, objects};
use serde_path_to_error::{Deserializer, Segment, Track};
pub use source::{Place, Source};

use crate::engine::Engine;
use crate::facts::Table;
use crate::facts::storage::Claim;
use crate::inventory::{Inventory, Sort};
use crate::object::group_of;
use crate::policy::Policy;
use crate::text::clip;
use crate::workload::{Kind, Workload};
use crate::yaml::Node;

pub struct Manifests {
    pub files: Vec<File>,
    pub inventory: Inventory,
    pub broken: Vec<Broken>,
    /// Objects of kinds that no rule reads.
    pub other_objects: usize,
    pub not_manifests: usize,
}

pub struct File {
    pub source: Source,
    pub workloads: Vec<Written>,
    /// Its own claims, which count before those of other files.
    claims: Table<Claim>,
}

/// A workload as it stands in a file.
pub struct Written {
    pub workload: Workload,
    pub node: Node,
    /// Its place among the file's objects.
    pub index: usize,
}

/// A file, or a part of one, that could not be read or written.
#[derive(Debug, Clone, PartialEq)]
pub struct Broken {
    pub file: String,
    pub place: Option<Place>,
    pub cause: String,
}

impl Broken {
    pub fn file(name: &str, cause: impl ToString) -> Broken {
        Broken { file: name.into(), place: None, cause: cause.to_string() }
    }

    pub fn at(source: &Source, span: Range<usize>, cause: impl ToString) -> Broken {
        Broken { place: Some(source.place(span)), ..Broken::file(&source.name, cause) }
    }
}

impl Manifests {
    pub fn new(default_namespace: &str) -> Manifests {
        let inventory = Inventory::new(default_namespace);
        Manifests { files: Vec::new(), inventory, broken: Vec::new(), other_objects: 0, not_manifests: 0 }
    }

    pub fn add(&mut self, source: Source) {
        let mut workloads = Vec::new();
        for (index, object) in objects(&source.text).into_iter().enumerate() {
            let object = object.map_err(|error| (error.offset..error.offset + 1, error.cause));
            match object.and_then(|object| Ok((self.add_object(&object)?, object.node))) {
                Ok((workload, node)) => {
                    workloads.extend(workload.map(|workload| Written { workload, node, index }))
                }
                Err((span, cause)) => self.broken.push(Broken::at(&source, span, cause)),
            }
        }
        self.files.push(File {
            source,
            workloads,
            claims: std::mem::take(&mut self.inventory.recent_claims),
        });
    }

    fn add_object(&mut self, object: &Object) -> Result<Option<Workload>, (Range<usize>, String)> {
        let Object { api_version, kind, node } = object;
        let sort = Sort::of(group_of(api_version), kind).filter(|_| !api_version.is_empty());
        let Some(sort) = sort else {
            if let Some(cause) = object.mislabelled() {
                let field = ["kind", "apiVersion"].into_iter().find(|field| node.get(field).is_some());
                return Err((node.locate(field), cause));
            }
            *if api_version.is_empty() || kind.is_empty() {
                &mut self.not_manifests
            } else {
                &mut self.other_objects
            } += 1;
            return Ok(None);
        };
        object.read(|input| self.inventory.add(sort, input))
    }

    pub fn engine<'a>(&'a self, file: &'a File, policy: &'a Policy, now: Timestamp) -> Engine<'a> {
        Engine { policy, facts: &self.inventory.facts, fresh: &file.claims, user: None, now }
    }
}

impl Object {
    /// kubectl would refuse these, so passing over them would pass a workload unseen.
    fn mislabelled(&self) -> Option<String> {
        let built_in = self.node.get("spec").is_some() && !self.api_version.contains('.');
        match Kind::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(&self.kind)) {
            Some(kind) if built_in => {
                Some(format!("a {kind} needs \"apiVersion: {}\" and \"kind: {kind}\"", kind.api_version()))
            }
            None if built_in && self.kind.is_empty() && !self.api_version.is_empty() => {
                Some("this object has no \"kind\"".into())
            }
            _ => None,
        }
    }

    /// Hands the object to a reader, and gives an error the field and the place at fault.
    pub fn read<T>(
        &self,
        reader: impl FnOnce(Deserializer<&serde_json::Value>) -> serde_json::Result<T>,
    ) -> Result<T, (Range<usize>, String)> {
        let mut track = Track::new();
        reader(Deserializer::new(&self.node.to_json(), &mut track)).map_err(|error| {
            let path = track.path();
            let steps: Vec<_> = path.iter().map(step).collect();
            let unquoted =
                error.to_string().ends_with("expected a string") && !error.to_string().contains("map");
            let hint = if unquoted { "; put it in quotes" } else { "" };
            let cause = clip(&format!("{} {path}: {error}{hint}", self.kind), 300);
            (self.node.locate(steps.iter().map(String::as_str)), cause)
        })
    }
}

fn step(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}
