//! Reads one file by itself, so that many can be read side by side.

use std::ops::Range;

use serde_path_to_error::{Deserializer, Segment, Track};

use super::{Broken, Object, Source, objects};
use crate::facts::Table;
use crate::facts::storage::Claim;
use crate::inventory::{Fact, Piece, Sort};
use crate::object::group_of;
use crate::text::clip;
use crate::workload::{Kind, Workload};
use crate::yaml::Outline;

pub struct File {
    pub source: Source,
    pub workloads: Vec<Written>,
    /// Its own claims, which count before those of other files.
    pub(super) claims: Table<Claim>,
}

/// A workload as it stands in a file.
pub struct Written {
    pub workload: Box<Workload>,
    pub outline: Outline,
    /// Its place among the file's objects.
    pub index: usize,
}

/// A file, and what it adds to the others.
pub struct Parsed {
    pub(super) file: File,
    pub(super) facts: Vec<Fact>,
    pub(super) broken: Vec<Broken>,
    pub(super) other_objects: usize,
    pub(super) not_manifests: usize,
}

/// The place at fault, and the cause.
type Fault = (Range<usize>, String);

impl Parsed {
    /// `namespace` is that of objects that name none.
    pub fn new(source: Source, namespace: &str) -> Parsed {
        let (mut workloads, mut facts, mut broken) = (Vec::new(), Vec::new(), Vec::new());
        let (mut other_objects, mut not_manifests) = (0, 0);
        for (index, object) in objects(&source.text).enumerate() {
            let object = object.map_err(|error| (error.offset..error.offset + 1, error.cause));
            match object.and_then(|object| Ok((object.read(namespace)?, object))) {
                Ok((Some(Piece::Workload(workload)), Object { node, .. })) => {
                    workloads.push(Written { workload, outline: Outline::of(&node), index })
                }
                Ok((Some(Piece::Fact(fact)), _)) => facts.push(fact),
                Ok((None, object)) if object.api_version.is_empty() || object.kind.is_empty() => {
                    not_manifests += 1
                }
                Ok((None, _)) => other_objects += 1,
                Err((span, cause)) => broken.push(Broken::at(&source, span, cause)),
            }
        }
        let mut claims = Table::default();
        // Only the file's own workloads look here.
        if !workloads.is_empty() {
            for (fact, claim) in facts.iter().filter_map(|fact| Some((fact, fact.claim()?))) {
                claims.set(&fact.namespace, &fact.name, Some(claim.clone()));
            }
        }
        Parsed { file: File { source, workloads, claims }, facts, broken, other_objects, not_manifests }
    }
}

impl Object {
    /// `None` for what no rule reads.
    fn read(&self, namespace: &str) -> Result<Option<Piece>, Fault> {
        let Object { api_version, kind, node } = self;
        match Sort::of(group_of(api_version), kind).filter(|_| !api_version.is_empty()) {
            Some(sort) => sort.read(namespace, node).map(Some).map_err(|error| self.fault(sort, &error)),
            None => self.mislabelled().map_or(Ok(None), |cause| {
                let field = ["kind", "apiVersion"].into_iter().find(|field| node.get(field).is_some());
                Err((Outline::of(node).locate(field), cause))
            }),
        }
    }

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

    /// Keeping track of the path is slow, so an object that has failed is read again to find the field.
    fn fault(&self, sort: Sort, error: &serde_json::Error) -> Fault {
        let mut track = Track::new();
        let _ = sort.read("", Deserializer::new(&self.node, &mut track));
        let (path, error) = (track.path(), error.to_string());
        let steps: Vec<_> = path.iter().map(step).collect();
        let unquoted = error.ends_with("expected a string") && !error.contains("map");
        let hint = if unquoted { "; put it in quotes" } else { "" };
        let cause = clip(&format!("{} {path}: {error}{hint}", self.kind), 300);
        (Outline::of(&self.node).locate(steps.iter().map(String::as_str)), cause)
    }
}

fn step(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}
