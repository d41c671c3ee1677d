//! Reads a cluster from the output of `kubectl get`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use outlive_model::cluster::Cluster;
use outlive_model::object::group_of;
use outlive_model::{ObjectKind, vendors};
use outlive_prevent::manifest::{self, FileError};

use super::inputs;
use super::read::read;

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
    let mut cluster = Cluster::default();
    let mut seen = BTreeSet::new();
    for path in inputs::files(paths, &[]) {
        let source = read(&path?)?;
        for object in manifest::objects(&source.text) {
            let object =
                object.map_err(|error| FileError::at(&source, error.offset..error.offset, error.cause))?;
            let Some(kind) = ObjectKind::of(group_of(&object.api_version), &object.kind) else {
                continue;
            };
            let json = object.node.to_json();
            // Dumps may overlap, and a Pod that is counted twice would use capacity twice.
            let meta = &json["metadata"];
            if !seen.insert((kind, meta["namespace"].to_string(), meta["name"].to_string())) {
                continue;
            }
            if let Err(error) = cluster.add(kind, &json.to_string()) {
                let cause = format!("this {kind} cannot be read: {error}");
                return Err(FileError::at(&source, object.node.span.clone(), cause));
            }
        }
    }
    Ok((cluster, seen.into_iter().map(|(kind, ..)| kind).collect()))
}
