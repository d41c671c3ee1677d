//! Reads from a kustomization which files it builds, which files are patches, and which Pods it refers to.

use outlive_model::yaml::YamlNode;

use super::objects;
use super::written_config::GeneratedEntry;

/// Paths are as written, relative to the kustomization's folder.
#[derive(Debug, Default)]
pub struct Kustomization {
    pub resources: Vec<String>,
    pub components: Vec<String>,
    pub patch_files: Vec<String>,
    /// Each pair is a file, and what `configMapGenerator` makes from it.
    pub generator_files: Vec<(String, GeneratedEntry)>,
    pub targets: Vec<KustomizeTarget>,
    /// The kustomization adds a prefix or a suffix to names.
    pub renames: bool,
    /// A Component is built only as a part of another kustomization.
    pub is_component: bool,
}

/// A Pod would stop or start matching this reference if it became a Deployment.
#[derive(Debug, Clone)]
pub struct KustomizeTarget {
    /// An empty name matches every Pod.
    name: String,
}

impl KustomizeTarget {
    /// Patterns and label selectors are not evaluated: they count as a match.
    pub fn may_match(&self, pod: &str, renamed: bool) -> bool {
        self.name.is_empty()
            || self.name == pod
            || is_pattern(&self.name)
            || (renamed && self.name.contains(pod))
    }
}

/// Returns the text of a file that the kustomization names.
type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Kustomization {
    pub fn parse(text: &str, read: ReadFile) -> Kustomization {
        let mut found = Kustomization::default();
        for node in documents(text) {
            found.resources.extend(words(&node, "resources").chain(words(&node, "bases")).map(String::from));
            found.components.extend(words(&node, "components").map(String::from));
            found.is_component |= word(&node, "kind") == "Component";
            found.renames |= node.get("namePrefix").is_some() || node.get("nameSuffix").is_some();
            for key in ["patches", "patchesStrategicMerge", "patchesJson6902"] {
                for patch in list(&node, key) {
                    found.add_patch(patch, read);
                }
            }
            found.add_generator_files(&node);
            found.add_replacements(&node, read);
            found.add_references(&node);
            for entry in words(&node, "transformers").chain(words(&node, "configurations")) {
                let text = read(entry).unwrap_or_else(|| entry.into());
                for transformer in documents(&text) {
                    found.add_transformer(&transformer, read);
                }
            }
        }
        found
    }

    /// A file is written as `KEY=PATH`, or as a path whose last part is the key.
    fn add_generator_files(&mut self, node: &YamlNode) {
        for generator in list(node, "configMapGenerator") {
            // The kustomization's namespace overrides the generator's.
            let namespace = word(if node.get("namespace").is_some() { node } else { generator }, "namespace");
            for file in words(generator, "files") {
                let file_name = file.rsplit('/').next().unwrap_or(file);
                let (key, path) = file.split_once('=').unwrap_or((file_name, file));
                let config_map = word(generator, "name").into();
                let entry = GeneratedEntry { config_map, namespace: namespace.into(), key: key.into() };
                self.generator_files.push((path.into(), entry));
            }
        }
    }

    fn add_transformer(&mut self, transformer: &YamlNode, read: ReadFile) {
        if word(transformer, "kind").starts_with("Patch") {
            self.add_patch(transformer, read);
            for patch in list(transformer, "paths").iter().chain(transformer.get("patches")) {
                self.add_patch(patch, read);
            }
        }
        self.add_replacements(transformer, read);
        self.add_references(transformer);
    }

    /// A patch is a path, a text, or a mapping that has one of them.
    fn add_patch(&mut self, patch: &YamlNode, read: ReadFile) {
        let Some(written) = patch.get("path").or(patch.get("patch")).unwrap_or(patch).as_str() else {
            return;
        };
        let file = read(written);
        if file.is_some() {
            self.patch_files.push(written.into());
        }
        // Without a target, the patch's own kind and name choose the object.
        if patch.get("target").is_none() {
            for node in documents(file.as_deref().unwrap_or(written)) {
                if word(&node, "kind") == "Pod" {
                    let name = node.get("metadata").map_or("", |metadata| word(metadata, "name"));
                    self.targets.push(KustomizeTarget { name: name.into() });
                }
            }
        }
    }

    fn add_replacements(&mut self, node: &YamlNode, read: ReadFile) {
        for entry in list(node, "replacements") {
            let Some(text) = entry.get("path").and_then(YamlNode::as_str).and_then(read) else { continue };
            for replacement in documents(&text) {
                self.add_references(&replacement);
            }
        }
    }

    /// Finds the selectors of patches, replacements, variables and field specs, at any depth.
    fn add_references(&mut self, node: &YamlNode) {
        if node.get("path").is_some() && word(node, "kind") == "Pod" {
            self.targets.push(KustomizeTarget { name: String::new() });
        }
        for entry in node.entries() {
            match entry.key.as_str() {
                "target" | "source" | "select" | "objref" => self.add_selector(&entry.value),
                "reject" => entry.value.items().iter().for_each(|selector| self.add_selector(selector)),
                // Keys in a chart's values mean nothing to Kustomize.
                "helmCharts" => {}
                _ => self.add_references(&entry.value),
            }
        }
        node.items().iter().for_each(|item| self.add_references(item));
    }

    fn add_selector(&mut self, selector: &YamlNode) {
        if selector.entries().is_empty() {
            return;
        }
        // A selector without a kind matches the Pod and its Deployment, but the fields that it refers to move.
        let may_be_either = |kind: &str| matches!(kind, "" | "Pod" | "Deployment") || is_pattern(kind);
        let kinds = word(selector, "kind");
        let kinds = kinds.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(kinds);
        if kinds.split('|').any(may_be_either) {
            self.targets.push(KustomizeTarget { name: word(selector, "name").into() });
        }
    }
}

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '+', '?', '|', '(', ')', '[', '{', '^', '$', '\\'])
}

fn documents(text: &str) -> impl Iterator<Item = YamlNode> {
    objects(text).flatten().map(|object| object.node)
}

fn list<'a>(node: &'a YamlNode, key: &str) -> &'a [YamlNode] {
    node.get(key).map_or(&[], YamlNode::items)
}

fn words<'a>(node: &'a YamlNode, key: &str) -> impl Iterator<Item = &'a str> {
    list(node, key).iter().filter_map(YamlNode::as_str)
}

fn word<'a>(node: &'a YamlNode, key: &str) -> &'a str {
    node.get(key).and_then(YamlNode::as_str).unwrap_or_default()
}
