//! Recognises objects that only look like plain manifests, so that `fix` leaves them alone.

use std::fmt;

use outlive_model::workload::Workload;
use outlive_model::yaml::YamlNode;
use outlive_model::{ObjectKind, vendors};

use super::{ManifestObject, Surroundings};

const ADVICE_TO_RENDER: &str = "; check it with --render";

/// A caution is a reason why an object must stay as it is written.
#[derive(Debug, Clone, PartialEq)]
pub enum Caution {
    /// SOPS has encrypted parts of the object's file, but no field that the rules read.
    Signed,
    Encrypted,
    Template,
    /// A Flux variable stands in a field that cannot be a string.
    Variables,
    StaticPodFolder,
    LooksStatic,
    /// The named kustomization uses the object's file as a patch.
    PatchOf(String),
    /// The object is incomplete. The text says how that shows.
    Partial(&'static str),
    /// The named file refers to this Pod.
    TargetOf(String),
}

impl Caution {
    /// Returns a caution that applies even if the object cannot be read.
    pub(super) fn of_object(object: &ManifestObject, surroundings: &Surroundings) -> Option<Caution> {
        if object.encrypted && has_ciphertext(&object.node) {
            return Some(Caution::Encrypted);
        }
        if let Some(kustomization) = &surroundings.patch_of {
            return Some(Caution::PatchOf(kustomization.clone()));
        }
        if has_directive(&object.node) {
            return Some(Caution::Partial("a directive such as $patch"));
        }
        None
    }

    /// Returns the first caution that applies. Those that prevent a check come before those that only prevent an
    /// edit.
    pub(super) fn of_workload(
        object: &ManifestObject,
        workload: &Workload,
        surroundings: &Surroundings,
    ) -> Option<Caution> {
        if let Some(caution) = Caution::of_object(object, surroundings) {
            return Some(caution);
        }
        if let Some(gap) = missing_part(&object.node, workload.kind, surroundings) {
            return Some(Caution::Partial(gap));
        }
        let is_pod = workload.kind == ObjectKind::Pod;
        if is_pod && surroundings.in_static_pod_folder {
            return Some(Caution::StaticPodFolder);
        }
        if is_pod && looks_static(&object.node, workload) {
            return Some(Caution::LooksStatic);
        }
        if surroundings.in_chart_templates || has_templated_identity(&object.node) {
            return Some(Caution::Template);
        }
        if is_pod && let Some(overlay) = surroundings.overlay_targeting(&workload.meta.name) {
            return Some(Caution::TargetOf(overlay.into()));
        }
        None
    }

    /// Describes the caution to someone who has already used `--render`, and so does not advise that flag.
    pub fn after_rendering(&self) -> String {
        let text = self.to_string();
        text.strip_suffix(ADVICE_TO_RENDER).unwrap_or(&text).to_owned()
    }

    /// Returns whether the rules' findings on the object would still be true.
    pub fn allows_checking(&self) -> bool {
        matches!(self, Caution::Signed | Caution::Template | Caution::Variables | Caution::TargetOf(_))
    }
}

impl fmt::Display for Caution {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Caution::Signed => write!(out, "SOPS could not decrypt its file after an edit"),
            Caution::Encrypted => write!(out, "SOPS has encrypted it; check the output of `sops decrypt`"),
            Caution::Template => write!(out, "it is a Helm template, which an edit could break"),
            Caution::Variables => write!(out, "it has variables in place of numbers; change it by hand"),
            Caution::StaticPodFolder => {
                write!(out, "it is in a folder for static Pods, where the kubelet runs nothing but Pods")
            }
            Caution::LooksStatic => write!(
                out,
                "it looks like a static Pod (the node's network and files, nothing from the API server), \
                 and the kubelet runs nothing but Pods"
            ),
            Caution::PatchOf(kustomization) => {
                write!(out, "it is a patch of {kustomization}{ADVICE_TO_RENDER}")
            }
            Caution::Partial(sign) => {
                write!(out, "it has {sign}, so it is a patch or incomplete{ADVICE_TO_RENDER}")
            }
            Caution::TargetOf(file) => {
                write!(out, "{file} would treat it differently as a Deployment; change both by hand")
            }
        }
    }
}

/// Ignores `env`, because no rule reads the values of a container's variables.
fn has_ciphertext(node: &YamlNode) -> bool {
    let mut entries = node.entries().iter().filter(|entry| !matches!(entry.key.as_str(), "sops" | "env"));
    node.as_str().is_some_and(|text| text.starts_with("ENC["))
        || node.items().iter().any(has_ciphertext)
        || entries.any(|entry| has_ciphertext(&entry.value))
}

fn has_directive(node: &YamlNode) -> bool {
    const DIRECTIVES: [&str; 4] = ["$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"];
    let is_directive =
        |key: &str| key.starts_with('$') && DIRECTIVES.iter().any(|each| key.starts_with(each));
    node.items().iter().any(has_directive)
        || node.entries().iter().any(|entry| is_directive(&entry.key) || has_directive(&entry.value))
}

/// Names a missing part without which the API server would refuse the object.
fn missing_part(node: &YamlNode, kind: ObjectKind, surroundings: &Surroundings) -> Option<&'static str> {
    let pod = at(node, kind.pod_spec());
    // A Rollout may borrow its template from a Deployment.
    if (kind == ObjectKind::Rollout && pod.is_none()) || vendors::of_database_kind(kind).is_some() {
        return None;
    }
    let containers = items(pod, "/containers");
    if containers.is_empty() {
        return Some("no containers");
    }
    // Kustomize's `labels` give a resource its selector, and its patches the rest.
    if surroundings.is_resource {
        return None;
    }
    // OpenShift's triggers fill in the image.
    let has_triggers = kind == ObjectKind::DeploymentConfig
        || at(node, "/metadata/annotations")
            .is_some_and(|all| all.get("image.openshift.io/triggers").is_some());
    if !has_triggers && containers.iter().any(|container| at(container, "/image").is_none()) {
        return Some("a container without an image");
    }
    // Before apps/v1, the selector was taken from the template's labels.
    let needs_selector = node.get("apiVersion").and_then(YamlNode::as_str) == Some("apps/v1");
    if needs_selector && at(node, "/spec/selector").is_none() {
        return Some("no selector");
    }
    None
}

/// A static Pod uses its node's network and files, and may not refer to any object of the API server.
fn looks_static(node: &YamlNode, workload: &Workload) -> bool {
    let volumes = items(Some(node), "/spec/volumes");
    let host_paths: Vec<_> =
        volumes.iter().filter_map(|volume| at(volume, "/hostPath/path")?.as_str()).collect();
    let serves_the_cluster = workload.meta.namespace == "kube-system"
        || host_paths.iter().any(|path| path.starts_with("/etc/kubernetes"));
    workload.pod_spec().host_network
        && workload.meta.uid.is_empty()
        && !host_paths.is_empty()
        && serves_the_cluster
        && !node.get("spec").is_some_and(refers_to_api_objects)
}

fn refers_to_api_objects(node: &YamlNode) -> bool {
    const REFERENCES: [&str; 10] = [
        "serviceAccount",
        "serviceAccountName",
        "serviceAccountToken",
        "configMap",
        "configMapRef",
        "configMapKeyRef",
        "secret",
        "secretRef",
        "secretKeyRef",
        "persistentVolumeClaim",
    ];
    let mut entries = node.entries().iter();
    node.items().iter().any(refers_to_api_objects)
        || entries
            .any(|entry| REFERENCES.contains(&entry.key.as_str()) || refers_to_api_objects(&entry.value))
}

/// Looks for `{{` in names and labels. Braces are never valid there, unlike in annotations and arguments.
fn has_templated_identity(node: &YamlNode) -> bool {
    let labels = at(node, "/metadata/labels").map_or(&[][..], YamlNode::entries);
    let names = ["/metadata/name", "/metadata/generateName", "/metadata/namespace"];
    let names = names.into_iter().filter_map(|pointer| at(node, pointer));
    let values = names.chain(labels.iter().map(|label| &label.value));
    values.filter_map(YamlNode::as_str).any(|text| text.contains("{{"))
}

/// Returns the value at a JSON pointer of plain keys, unless that value is null.
fn at<'a>(node: &'a YamlNode, pointer: &str) -> Option<&'a YamlNode> {
    pointer.split('/').skip(1).try_fold(node, YamlNode::get).filter(|found| !found.is_null())
}

fn items<'a>(node: Option<&'a YamlNode>, pointer: &str) -> &'a [YamlNode] {
    node.and_then(|node| at(node, pointer)).map_or(&[], YamlNode::items)
}
