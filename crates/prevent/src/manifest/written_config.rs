//! Finds outlive's own configurations among the manifests: in a ConfigMap, or in the values of its chart.

use outlive_model::text::nearest;
use outlive_model::yaml::config::ConfigTree;
use outlive_model::yaml::{YamlContent, YamlNode};

use super::{ManifestObject, Surroundings};
use crate::{policy, rules};

const CHART: &str = "outlive";
const HOME_NAMESPACES: [&str; 2] = ["outlive-system", "outlive"];
const FENCE_CONFIG_MAP: &str = "outlive-fence";
/// The fencer's ConfigMap holds its configuration under this key.
pub(super) const FENCE_KEY: &str = "config.yaml";
/// Kustomize ends the name of a generated ConfigMap with a hash of this length.
const HASH_LENGTH: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ConfigKind {
    Policy,
    Fence,
}

/// Says how the node of a [`WrittenConfig`] holds the configuration.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ConfigForm {
    /// The node is a string under a ConfigMap's `data`, and its text is the configuration.
    Text,
    /// The node is the configuration.
    Value,
    /// The node is a part of the configuration, to which other files may add.
    Part,
    /// The node is the `data` of the fencer's ConfigMap, which lacks the key that the fencer reads.
    WrongKey,
}

#[derive(Debug, Clone)]
pub struct WrittenConfig {
    pub kind: ConfigKind,
    pub form: ConfigForm,
    pub node: YamlNode,
}

impl WrittenConfig {
    /// Objects that name no namespace get `namespace`.
    pub fn in_object(object: &ManifestObject, namespace: &str, surroundings: &Surroundings) -> Vec<Self> {
        let node = &object.node;
        let is_a_patch = surroundings.patch_of.is_some();
        if object.kind == "ConfigMap" && object.api_version == "v1" {
            let mut found = in_config_map(node, namespace);
            // A patch may leave the key to its base, or remove it.
            found.retain(|each| !is_a_patch || each.node.as_str().is_some());
            return found;
        }
        if let Some(values) = values_of_our_release(object) {
            let is_a_part = is_a_patch || at(node, &["spec", "valuesFrom"]).is_some();
            return WrittenConfig::in_values(
                values,
                if is_a_part { ConfigForm::Part } else { ConfigForm::Value },
            );
        }
        if object.kind.is_empty()
            && let Some(kind) = surroundings.generated.iter().find_map(|entry| entry.kind_of(node, namespace))
        {
            return vec![WrittenConfig { kind, form: ConfigForm::Value, node: node.clone() }];
        }
        Vec::new()
    }

    fn in_values(values: &YamlNode, form: ConfigForm) -> Vec<WrittenConfig> {
        let mut found = Vec::new();
        for entry in values.get("policies").map_or(&[][..], YamlNode::entries) {
            found.push(WrittenConfig { kind: ConfigKind::Policy, form, node: entry.value.clone() });
        }
        if let Some(node) = fence_config_in_values(values).filter(|node| !is_unset(node)) {
            found.push(WrittenConfig { kind: ConfigKind::Fence, form, node: node.clone() });
        }
        found
    }
}

/// Kustomize's `configMapGenerator` makes this entry of a ConfigMap from a file.
#[derive(Debug, Clone)]
pub struct GeneratedEntry {
    pub config_map: String,
    /// This is empty if the kustomization names no namespace.
    pub namespace: String,
    pub key: String,
}

impl GeneratedEntry {
    fn kind_of(&self, content: &YamlNode, default_namespace: &str) -> Option<ConfigKind> {
        let namespace = if self.namespace.is_empty() { default_namespace } else { &self.namespace };
        if self.key == FENCE_KEY && is_the_fencers_name(&self.config_map) {
            Some(ConfigKind::Fence)
        } else if self.key == policy::KEY
            && (HOME_NAMESPACES.contains(&namespace) || looks_like_a_policy(content))
        {
            Some(ConfigKind::Policy)
        } else {
            None
        }
    }
}

/// Returns `spec.values` if the object is a Flux HelmRelease of outlive's chart.
pub fn values_of_our_release(object: &ManifestObject) -> Option<&YamlNode> {
    if object.kind != "HelmRelease" {
        return None;
    }
    let node = &object.node;
    let chart = word(node, &["spec", "chart", "spec", "chart"]);
    let source = word(node, &["spec", "chart", "spec", "sourceRef", "name"]);
    let is_ours = word(node, &["metadata", "name"]) == CHART
        || word(node, &["spec", "chartRef", "name"]) == CHART
        || chart.rsplit('/').next() == Some(CHART)
        || (source == CHART && chart.ends_with("manifests/chart"));
    if is_ours { at(node, &["spec", "values"]) } else { None }
}

pub fn fence_config_in_values(values: &YamlNode) -> Option<&YamlNode> {
    at(values, &["fence", "config"])
}

/// The chart makes no ConfigMap from a value that is null or `{}`.
pub fn is_unset(value: &YamlNode) -> bool {
    value.is_null() || matches!(&value.content, YamlContent::Mapping(entries) if entries.is_empty())
}

pub fn is_the_fencers_config_map(object: &ManifestObject) -> bool {
    object.kind == "ConfigMap" && is_the_fencers_name(word(&object.node, &["metadata", "name"]))
}

/// Kustomize may have added a prefix and a hash to the name.
fn is_the_fencers_name(name: &str) -> bool {
    let without_hash = name.rsplit_once('-').filter(|(_, hash)| hash.len() == HASH_LENGTH);
    without_hash.map_or(name, |(name, _)| name).ends_with(FENCE_CONFIG_MAP)
}

fn in_config_map(map: &YamlNode, default_namespace: &str) -> Vec<WrittenConfig> {
    let Some(data) = map.get("data") else { return Vec::new() };
    let written = |kind, form, node: &YamlNode| WrittenConfig { kind, form, node: node.clone() };
    let mut found = Vec::new();
    let name = word(map, &["metadata", "name"]);
    match data.get(FENCE_KEY) {
        Some(text) if is_the_fencers_name(name) => {
            found.push(written(ConfigKind::Fence, ConfigForm::Text, text))
        }
        None if name == FENCE_CONFIG_MAP && !is_unset(data) => {
            found.push(written(ConfigKind::Fence, ConfigForm::WrongKey, data))
        }
        _ => {}
    }
    if let Some(text) = data.get(policy::KEY) {
        // The descheduler, OpenStack and others use the same key.
        let namespace = at(map, &["metadata", "namespace"]).and_then(YamlNode::as_str);
        let content = ConfigTree::parse(text.as_str().unwrap_or_default(), policy::NAME);
        if HOME_NAMESPACES.contains(&namespace.unwrap_or(default_namespace))
            || word(map, &["metadata", "labels", "app.kubernetes.io/name"]) == CHART
            || content.is_ok_and(|content| looks_like_a_policy(&content.root))
        {
            found.push(written(ConfigKind::Policy, ConfigForm::Text, text));
        }
    }
    found
}

/// Looks for a key or a rule that only outlive's policies have.
fn looks_like_a_policy(root: &YamlNode) -> bool {
    const OWN_KEYS: [&[&str]; 8] = [
        &["spreadReplicas"],
        &["builtinExemptions"],
        &["annotationExemptions"],
        &["cluster", "releasesDeadNodes"],
        &["tolerations", "stateless"],
        &["tolerations", "stateful"],
        &["tolerations", "clusterDefault"],
        &["tolerations", "ownerKinds"],
    ];
    let with_a_level =
        root.get("rules").into_iter().flat_map(YamlNode::entries).map(|entry| entry.key.as_str());
    let exemptions = root.get("exemptions").into_iter().flat_map(YamlNode::items);
    let exempted = exemptions.filter_map(|each| each.get("rules")).flat_map(YamlNode::items);
    let mut words = with_a_level.chain(exempted.filter_map(YamlNode::as_str));
    OWN_KEYS.iter().any(|path| at(root, path).is_some())
        || words.any(|word| word.contains('-') && nearest(word, rules::ids()).is_some())
}

fn at<'a>(node: &'a YamlNode, path: &[&str]) -> Option<&'a YamlNode> {
    path.iter().try_fold(node, |node, key| node.get(key))
}

fn word<'a>(node: &'a YamlNode, path: &[&str]) -> &'a str {
    at(node, path).and_then(YamlNode::as_str).unwrap_or_default()
}
