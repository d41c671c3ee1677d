//! Builds the Deployment for a bare Pod.

use outlive_model::ObjectKind;
use outlive_model::failover::{HostDependency, Mount, NodeLossTaint, VolumeLock};
use outlive_model::workload::Workload;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::lists::{items, remove_items};
use super::{RewriteRefusal, digest, label_keys, mark, prune};
use crate::tuning::Tuning;

/// The Deployment selects on this label alone, so that it selects no other Pods.
pub const SELECTOR_LABEL: &str = "outlive.dev/pod";

const MAX_LABEL_VALUE: usize = 63;
/// A label value has space for this much of a name, followed by a hyphen and a digest.
const KEPT_OF_LONG_NAME: usize = 46;

/// These fields belong to the stored Pod, and not to what the user wrote.
const OLD_METADATA: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    "generateName",
];
const OLD_LABELS: [&str; 2] = [mark::NAME, "pod-template-hash"];
const OLD_ANNOTATIONS: [&str; 4] = [
    mark::NAME,
    mark::REQUESTED_BY,
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/limit-ranger",
];
/// Admission sets the first three fields from classes, and forbids a Pod that has other values.
const OLD_SPEC: [&str; 4] = ["priority", "preemptionPolicy", "overhead", "ephemeralContainers"];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RewriteOptions {
    /// One of the Pod's volumes may be a single-node volume.
    pub single_node_volume: bool,
    /// The API server added tolerations with these seconds. This is `None` for a Pod that only exists in a file.
    pub cluster_default: Option<i64>,
}

/// Returns true for an unknown claim too, because Recreate is safe with any volume.
pub fn needs_recreate(mounts: &[Mount]) -> bool {
    mounts
        .iter()
        .any(|mount| mount.exclusive || mount.lock != VolumeLock::Free || mount.host_resource.is_some())
}

pub fn convert(pod: &Value, options: RewriteOptions) -> Result<Value, RewriteRefusal> {
    let workload = Workload::read(ObjectKind::Pod, pod).map_err(|_| RewriteRefusal::Unreadable)?;
    let mut meta = pod["metadata"].as_object().cloned().ok_or(RewriteRefusal::Unreadable)?;
    let mut spec = pod["spec"].as_object().cloned().ok_or(RewriteRefusal::Unreadable)?;
    let name = workload.meta.display_name().trim_end_matches(['-', '.']);
    if name.is_empty() {
        return Err(RewriteRefusal::Unreadable);
    }
    check_convertible(pod, &workload)?;

    meta.retain(|key, _| !OLD_METADATA.contains(&key.as_str()));
    meta.insert("name".into(), name.into());
    let template_meta = template_metadata(&mut meta, name);
    spec.retain(|key, _| !OLD_SPEC.contains(&key.as_str()));
    remove_items(&mut spec, "schedulingGates", |_, gate| gate["name"] == mark::NAME);
    label_keys::unmerge(&mut spec, &workload.meta.labels);
    if let Some(cluster_default) = options.cluster_default {
        strip_injected(&mut spec, &workload, &Tuning { cluster_default, ..Tuning::default() });
    }

    let mut deployment =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": meta, "spec": {"replicas": 1}});
    // A rolling update would run two Pods on a volume, device or port that the bare Pod used alone.
    let uses_its_node = !HostDependency::all(&workload, &[]).is_empty();
    if options.single_node_volume || uses_its_node || workload.pod_spec().host_ports().next().is_some() {
        deployment["spec"]["strategy"] = json!({"type": "Recreate"});
    }
    deployment["spec"]["selector"] = json!({"matchLabels": {SELECTOR_LABEL: label_value(name)}});
    deployment["spec"]["template"] = json!({"metadata": template_meta, "spec": spec});
    let known = |key: &str| matches!(key, "apiVersion" | "kind" | "metadata" | "spec" | "status");
    for (key, value) in pod.as_object().into_iter().flatten().filter(|(key, _)| !known(key)) {
        deployment[key] = value.clone();
    }
    Ok(deployment)
}

fn check_convertible(pod: &Value, workload: &Workload) -> Result<(), RewriteRefusal> {
    if !workload.is_ownerless_pod() {
        Err(RewriteRefusal::Controlled)
    } else if workload.pod_spec().runs_once() {
        Err(RewriteRefusal::RunsOnce)
    } else if !workload.pod_spec().node_name.is_empty() {
        Err(RewriteRefusal::NodeName)
    } else if !pod["spec"]["activeDeadlineSeconds"].is_null() {
        Err(RewriteRefusal::Deadline)
    } else if workload.meta.managed.debug_copy {
        Err(RewriteRefusal::DebugCopy)
    } else {
        Ok(())
    }
}

/// Moves the Pod's own metadata out of `meta`. The Deployment keeps the labels too, except those that would make a
/// tool prune it.
fn template_metadata(meta: &mut Map<String, Value>, name: &str) -> Map<String, Value> {
    let cleaned = |map: Option<&Value>, old: &[&str]| {
        let mut map = map.and_then(Value::as_object).cloned().unwrap_or_default();
        map.retain(|key, _| !old.contains(&key.as_str()));
        map
    };
    let mut labels = cleaned(meta.get("labels"), &OLD_LABELS);
    let annotations = cleaned(meta.shift_remove("annotations").as_ref(), &OLD_ANNOTATIONS);
    let mut own_labels = labels.clone();
    own_labels.retain(|key, _| !prune::LABELS.contains(&key.as_str()));
    if own_labels.is_empty() {
        meta.shift_remove("labels");
    } else {
        meta.insert("labels".into(), own_labels.into());
    }
    labels.retain(|key, _| !prune::POD_LABELS.contains(&key.as_str()));
    labels.insert(SELECTOR_LABEL.into(), label_value(name).into());
    let mut template = Map::from_iter([("labels".to_owned(), labels.into())]);
    if !annotations.is_empty() {
        template.insert("annotations".into(), annotations.into());
    }
    template.extend(meta.shift_remove_entry("finalizers"));
    template
}

fn strip_injected(spec: &mut Map<String, Value>, workload: &Workload, tuning: &Tuning) {
    let added = NodeLossTaint::BOTH.into_iter().filter(|&taint| tuning.was_added(workload, taint, None));
    let added: Vec<_> =
        added.filter_map(|taint| Some(taint.first_match(&workload.pod_spec().tolerations)?.0)).collect();
    remove_items(spec, "tolerations", |index, _| added.contains(&index));

    let is_token = |volume: &&Value| {
        volume["name"].as_str().is_some_and(|name| name.starts_with("kube-api-access-"))
            && volume["projected"].is_object()
    };
    let volumes = spec.get("volumes").and_then(Value::as_array).into_iter().flatten();
    let tokens: Vec<_> = volumes.filter(is_token).map(|volume| volume["name"].clone()).collect();
    remove_items(spec, "volumes", |_, volume| tokens.contains(&volume["name"]));
    for list in ["initContainers", "containers"] {
        for container in items(spec.get_mut(list)).filter_map(Value::as_object_mut) {
            remove_items(container, "volumeMounts", |_, mount| tokens.contains(&mount["name"]));
        }
    }
}

/// Shortens a name if needed, because a name may have 253 characters and a label value only 63.
fn label_value(name: &str) -> String {
    if name.len() <= MAX_LABEL_VALUE {
        name.into()
    } else {
        format!("{}-{}", &name[..name.floor_char_boundary(KEPT_OF_LONG_NAME)], digest(name))
    }
}
