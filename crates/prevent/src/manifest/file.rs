//! Reads one file without looking at the others, so that many files can be read in parallel.

use std::ops::Range;

use outlive_model::ObjectKind;
use outlive_model::facts::storage::Claim;
use outlive_model::facts::{Fact, InventoryObject, Table};
use outlive_model::object::group_of;
use outlive_model::text::{clip, quoted};
use outlive_model::workload::Workload;
use outlive_model::yaml::{Outline, YamlNode};
use serde_path_to_error::{Deserializer, Segment, Track};

use super::makers::makes_workloads;
use super::variables::{self, Retyped};
use super::written_config::WrittenConfig;
use super::{Caution, FileError, ManifestObject, SourceFile, Surroundings, objects};

/// Serde's errors quote the wrong value, which can be of any length.
const MAX_CAUSE: usize = 300;

pub struct ManifestFile {
    pub source: SourceFile,
    pub workloads: Vec<FileWorkload>,
    /// These policies and configurations of the fencer have not been validated yet.
    pub configs: Vec<WrittenConfig>,
    /// This lists the documents that cannot be read for a known reason, each with its first line.
    pub unread: Vec<(usize, Caution)>,
    pub is_chart_template: bool,
    pub is_role_template: bool,
    /// The file's own claims take precedence over the claims of other files.
    pub(super) claims: Table<Claim>,
}

pub struct FileWorkload {
    pub workload: Box<Workload>,
    pub outline: Outline,
    /// This is the workload's index among the file's objects.
    pub index: usize,
    pub caution: Option<Caution>,
}

/// This holds a file, and what it contributes to the checks of the other files.
pub struct ParsedFile {
    pub(super) file: ManifestFile,
    pub(super) facts: Vec<Fact>,
    pub(super) broken: Vec<FileError>,
    pub(super) other_objects: usize,
    pub(super) not_manifests: usize,
    /// This lists the kind of each object that creates workloads.
    pub(super) makers: Vec<String>,
}

/// An object could not be read because of the text at `span`.
struct ObjectError {
    span: Range<usize>,
    cause: String,
}

impl ParsedFile {
    /// Objects that name no namespace get `namespace`.
    pub fn new(source: SourceFile, namespace: &str, surroundings: &Surroundings) -> ParsedFile {
        let mut workloads = Vec::new();
        let mut configs = Vec::new();
        let mut facts = Vec::new();
        let mut broken = Vec::new();
        let mut unread = Vec::new();
        let mut other_objects = 0;
        let mut not_manifests = 0;
        let mut encrypted = false;
        let mut makers = Vec::new();
        let has_variables = source.text.contains("${");
        for (index, object) in objects(&source.text).enumerate() {
            let mut object = match object {
                Ok(object) => object,
                Err(error) => {
                    broken.push(FileError::at(&source, error.offset..error.offset + 1, error.cause));
                    continue;
                }
            };
            encrypted |= object.encrypted;
            // A template has its final text only after it is rendered.
            if !surroundings.in_chart_templates && !surroundings.in_role_templates {
                let found = WrittenConfig::in_object(&object, namespace, surroundings);
                let holds_nothing_else = !found.is_empty() && !makes_workloads(&object);
                configs.extend(found);
                if holds_nothing_else {
                    continue;
                }
            }
            let retyped = if has_variables { object.resolve_variables(&source.text) } else { Vec::new() };
            let line = || source.location(object.node.span.clone()).line;
            match object.read(namespace) {
                Ok(Some(InventoryObject::Workload(mut workload))) => {
                    let unknown = retyped.iter().filter(|(_, how)| *how == Retyped::ToUnknown);
                    workload.unknown_fields = unknown.map(|(pointer, _)| pointer.clone()).collect();
                    let mut caution = Caution::of_workload(&object, &workload, surroundings);
                    if caution.is_none() && !retyped.is_empty() {
                        caution = Some(Caution::Variables);
                    }
                    workloads.push(FileWorkload {
                        workload,
                        outline: Outline::of(&object.node),
                        index,
                        caution,
                    })
                }
                Ok(Some(InventoryObject::Fact(_)))
                    if Caution::of_object(&object, surroundings) == Some(Caution::Encrypted) =>
                {
                    unread.push((line(), Caution::Encrypted))
                }
                Ok(Some(InventoryObject::Fact(fact))) => facts.push(*fact),
                Ok(None) if object.encrypted && object.kind.starts_with("ENC[") => {
                    unread.push((line(), Caution::Encrypted))
                }
                Ok(None) if object.api_version.is_empty() || object.kind.is_empty() => not_manifests += 1,
                Ok(None) => {
                    other_objects += 1;
                    if makes_workloads(&object) {
                        makers.push(object.kind);
                    }
                }
                Err(ObjectError { span, cause }) => match Caution::of_object(&object, surroundings) {
                    Some(caution) => unread.push((line(), caution)),
                    None => broken.push(FileError::at(&source, span, cause)),
                },
            }
        }
        // One SOPS MAC covers all the documents of a file, so an edit of any document breaks it.
        if encrypted {
            for written in &mut workloads {
                written.caution.get_or_insert(Caution::Signed);
            }
        }
        let mut claims = Table::default();
        // Only the file's own workloads use this table.
        if !workloads.is_empty() {
            for fact in &facts {
                if let Some(claim) = fact.claim() {
                    claims.set(&fact.namespace, &fact.name, Some(claim.clone()));
                }
            }
        }
        let is_chart_template = surroundings.in_chart_templates;
        let is_role_template = surroundings.in_role_templates;
        let file =
            ManifestFile { source, workloads, configs, unread, is_chart_template, is_role_template, claims };
        ParsedFile { file, facts, broken, other_objects, not_manifests, makers }
    }
}

impl ManifestObject {
    /// Returns `None` for an object that no rule reads.
    fn read(&self, namespace: &str) -> Result<Option<InventoryObject>, ObjectError> {
        let ManifestObject { api_version, kind, node, .. } = self;
        if !api_version.is_empty()
            && let Some(kind) = ObjectKind::of(group_of(api_version), kind)
        {
            return InventoryObject::read(kind, namespace, node)
                .map_err(|error| self.locate_error(kind, &error));
        }
        let Some(cause) = self.mislabelled() else { return Ok(None) };
        let field = ["kind", "apiVersion"].into_iter().find(|field| node.get(field).is_some());
        Err(ObjectError { span: Outline::of(node).locate(field), cause })
    }

    /// Fills in Flux's variables. Returns a JSON pointer to each one that stood in a field that cannot be a string.
    fn resolve_variables(&mut self, written: &str) -> Vec<(String, Retyped)> {
        /// The object is read again for each variable, so their number is limited.
        const MAX_VARIABLES: usize = 64;
        let mut retyped = Vec::new();
        let Some(kind) = ObjectKind::of(group_of(&self.api_version), &self.kind) else { return retyped };
        variables::fill_in_defaults(&mut self.node);
        while retyped.len() < MAX_VARIABLES {
            let mut track = Track::new();
            if InventoryObject::read(kind, "", Deserializer::new(&self.node, &mut track)).is_ok() {
                break;
            }
            let steps: Vec<_> = track.path().iter().map(step).collect();
            let Some(how) = variables::retype(&mut self.node, &steps, written) else { break };
            retyped.push((format!("/{}", steps.join("/")), how));
        }
        retyped
    }

    /// Returns why the object's kind or apiVersion is wrong. To skip such an object would leave a workload
    /// unchecked.
    fn mislabelled(&self) -> Option<String> {
        let built_in = self.node.get("spec").is_some() && !group_of(&self.api_version).contains('.');
        if !built_in {
            return None;
        }
        let meant =
            ObjectKind::WORKLOADS.into_iter().find(|known| known.name().eq_ignore_ascii_case(&self.kind));
        if let Some(kind) = meant {
            return Some(format!(
                "a {kind} needs \"apiVersion: {}\" and \"kind: {kind}\"",
                kind.api_version()
            ));
        }
        if self.api_version.is_empty() {
            return None;
        }
        if self.kind.is_empty() {
            return Some("this object has no \"kind\"".into());
        }
        if self.holds_containers() {
            return Some(format!("Kubernetes has no workload of the kind {}", quoted(&self.kind)));
        }
        None
    }

    fn holds_containers(&self) -> bool {
        let pod_spec =
            |kind: ObjectKind| kind.pod_spec().split('/').skip(1).try_fold(&self.node, YamlNode::get);
        ObjectKind::WORKLOADS.into_iter().filter_map(pod_spec).any(|spec| spec.get("containers").is_some())
    }

    /// Reads a failed object again to find the wrong field. Tracking the path is too slow for the first read.
    fn locate_error(&self, kind: ObjectKind, error: &serde_json::Error) -> ObjectError {
        let mut track = Track::new();
        let _ = InventoryObject::read(kind, "", Deserializer::new(&self.node, &mut track));
        let path = track.path();
        let error = error.to_string();
        let steps: Vec<_> = path.iter().map(step).collect();
        let unquoted = error.ends_with("expected a string") && !error.contains("map");
        let hint = if unquoted { "; put it in quotes" } else { "" };
        let cause = clip(&format!("{} {path}: {error}{hint}", self.kind), MAX_CAUSE);
        ObjectError { span: Outline::of(&self.node).locate(steps.iter().map(String::as_str)), cause }
    }
}

fn step(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}
