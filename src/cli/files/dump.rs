//! Reads a cluster from the output of `kubectl get`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use outlive_model::cluster::Cluster;
use outlive_model::object::group_of;
use outlive_model::yaml::YamlError;
use outlive_model::{ObjectKind, vendors};
use outlive_prevent::manifest::{self, FileError, ManifestObject, SourceFile};

use super::inputs;
use super::read::read;

const MAY_BE_CUT_SHORT: &str = "the file may be cut short";

pub struct Dump {
    /// The cluster has at least one node and one Pod.
    pub cluster: Cluster,
    /// The dump has no object of these kinds, and the forecast would not notice that by itself.
    pub missing: Vec<ObjectKind>,
}

impl Dump {
    pub fn read(paths: &[PathBuf]) -> Result<Dump> {
        let (cluster, kinds) = objects(paths).map_err(|broken| match broken.location {
            Some(place) => anyhow!("{}:{}: {}", broken.file, place.line, broken.cause),
            None => anyhow!("{}: {}", broken.file, broken.cause),
        })?;
        ensure!(!cluster.nodes.is_empty(), "the dump has no nodes; see the example in --help");
        ensure!(!cluster.pods.is_empty(), "the dump has no Pods; see the example in --help");
        let mut missing = Cluster::kinds();
        missing.retain(|kind| !kinds.contains(kind) && matters(*kind, &cluster));
        Ok(Dump { cluster, missing })
    }
}

/// Returns whether to warn that the kind is missing. The forecast itself reports a Pod's missing controller or
/// volume.
fn matters(kind: ObjectKind, cluster: &Cluster) -> bool {
    let mut volumes = cluster.facts().volumes.within("").map(|(_, volume)| volume);
    if let Some(vendor) = vendors::of_fact_kind(kind) {
        return volumes.any(|volume| volume.vendor == Some(vendor));
    }
    match kind {
        ObjectKind::Lease | ObjectKind::CSIDriver | ObjectKind::CSINode => {
            volumes.any(|volume| volume.driver.is_some())
        }
        ObjectKind::CronJob => {
            cluster.all_pods().any(|pod| pod.workload.known_owner() == Some(ObjectKind::Job))
        }
        ObjectKind::VolumeAttachment | ObjectKind::LimitRange | ObjectKind::IngressRoute => false,
        _ => !kind.is_workload() && !ObjectKind::STORAGE.contains(&kind),
    }
}

fn objects(paths: &[PathBuf]) -> Result<(Cluster, BTreeSet<ObjectKind>), FileError> {
    let mut reader = DumpReader { cluster: Cluster::with_templates(), ..DumpReader::default() };
    for path in inputs::files(paths, &[]) {
        reader.add_file(&read(&path?)?)?;
    }
    Ok((reader.cluster, reader.seen.into_iter().map(|(kind, ..)| kind).collect()))
}

/// An object is identified by its kind, its namespace and its name.
type ObjectId = (ObjectKind, String, String);

#[derive(Default)]
struct DumpReader {
    cluster: Cluster,
    seen: BTreeSet<ObjectId>,
}

impl DumpReader {
    fn add_file(&mut self, source: &SourceFile) -> Result<(), FileError> {
        if source.text.trim().is_empty() {
            return Err(FileError::file(
                &source.name,
                "it is empty, so the command that wrote it may have failed",
            ));
        }
        let mut versions = BTreeMap::new();
        for object in manifest::objects(&source.text) {
            let object = object.map_err(|error| syntax_error(source, error))?;
            self.add_object(&object, &mut versions)
                .map_err(|cause| FileError::at(source, object.node.span.clone(), cause))?;
        }
        Ok(())
    }

    /// `versions` has the resource version of each earlier object in the same file.
    fn add_object(
        &mut self,
        object: &ManifestObject,
        versions: &mut BTreeMap<ObjectId, String>,
    ) -> Result<(), String> {
        if !object.api_version.is_empty() && object.kind.is_empty() {
            return Err(format!("this object has no \"kind\"; {MAY_BE_CUT_SHORT}"));
        }
        let Some(kind) = ObjectKind::of(group_of(&object.api_version), &object.kind) else { return Ok(()) };
        let json = object.node.to_json();
        let meta = &json["metadata"];
        if meta["name"].is_null() {
            return Err(format!("this {kind} has no name; {MAY_BE_CUT_SHORT}"));
        }
        let id = (kind, meta["namespace"].to_string(), meta["name"].to_string());
        // A Lease changes every few seconds, so it can differ between two commands that ran one after the other.
        if kind != ObjectKind::Lease
            && let Some(version) = meta["resourceVersion"].as_str()
            && versions.insert(id.clone(), version.into()).is_some_and(|earlier| earlier != version)
        {
            return Err(format!(
                "this {kind} is in the file twice, and has changed in between. The file mixes an old dump with a \
                 new one; write it again with > in place of >>"
            ));
        }
        // Dumps may overlap, and a Pod that is counted twice would use capacity twice.
        if !self.seen.insert(id) {
            return Ok(());
        }
        self.cluster
            .add(kind, &json.to_string())
            .map_err(|error| format!("this {kind} cannot be read: {error}"))
    }
}

/// kubectl ends its output with a line break, so an error in a last line without one suggests a cut.
fn syntax_error(source: &SourceFile, YamlError { offset, mut cause }: YamlError) -> FileError {
    if !source.text[offset..].contains('\n') && !cause.contains("cut short") {
        cause = format!("{cause}; {MAY_BE_CUT_SHORT}");
    }
    FileError::at(source, offset..offset, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(kind: &str, metadata: &str) -> String {
        format!(
            "apiVersion: v1\nitems:\n- {{apiVersion: v1, kind: {kind}, metadata: {{{metadata}}}}}\nkind: List\n"
        )
    }

    /// Returns the number of nodes, or the cause of the refusal.
    fn nodes(text: &str) -> Result<usize, String> {
        let mut reader = DumpReader::default();
        reader.add_file(&SourceFile::new("dump".into(), text.into())).map_err(|broken| broken.cause)?;
        Ok(reader.cluster.nodes.len())
    }

    #[test]
    fn appended_dumps_may_overlap_but_may_not_show_two_moments() {
        let node =
            |name: &str, version: u32| list("Node", &format!("name: {name}, resourceVersion: '{version}'"));
        assert_eq!(nodes(&(node("a", 1) + &node("b", 2) + &node("a", 1))), Ok(2));
        assert!(nodes(&(node("a", 1) + &node("a", 2))).unwrap_err().contains("an old dump"));
    }

    #[test]
    fn a_dump_that_is_empty_or_cut_short_is_refused() {
        assert!(nodes("\n").unwrap_err().contains("it is empty"));
        let whole = list("Node", "name: a");
        for end in
            ["apiVersion: v1\n", "apiVersion: v1\nkind: Node\nmetadata:\n", "apiVersion: v1\nkind: 'No"]
        {
            let cause = nodes(&format!("{whole}---\n{end}")).unwrap_err();
            assert!(cause.contains("cut short"), "{end}: {cause}");
        }
    }
}
