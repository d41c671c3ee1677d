//! Finds the fencer's configuration in a file: the whole file, a ConfigMap, or the values of the chart.

use anyhow::{Result, anyhow, bail};
use outlive_model::text::printable;
use outlive_model::yaml::YamlNode;
use outlive_model::yaml::config::{ConfigProblem, ConfigTree};
use outlive_prevent::manifest::written_config::{
    ConfigForm, ConfigKind, WrittenConfig, fence_config_in_values, is_the_fencers_config_map, is_unset,
    values_of_our_release,
};
use outlive_prevent::manifest::{self, ManifestObject, SourceFile};
use outlive_recover::fence::config::{self, FenceConfig, KEY, NAME};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FenceFileKind {
    Plain,
    ConfigMap,
    Values,
    /// A Flux HelmRelease has the chart's values under `spec.values`.
    HelmRelease,
}

/// The offsets in both nodes point into the file's text.
pub struct FenceFile {
    pub kind: FenceFileKind,
    /// This is the file's root, or the Kubernetes object. An empty file has none.
    pub document: Option<YamlNode>,
    /// This is the root of a plain file, the string under a ConfigMap's key, or the value of `fence.config`.
    pub config: Option<YamlNode>,
}

impl FenceFile {
    pub fn find(source: &SourceFile) -> Result<FenceFile> {
        let name = printable(&source.name);
        let line = |offset: usize| source.location(offset..offset).line;
        let objects = manifest::objects(&source.text).collect::<Result<Vec<_>, _>>();
        let objects = objects.map_err(|error| anyhow!("{name}:{}: {error}", line(error.offset)))?;
        if objects.iter().all(|object| object.kind.is_empty()) {
            let tree = ConfigTree::parse(&source.text, NAME);
            let tree = tree.map_err(|problem| anyhow!("{name}:{}: {}", problem.line, problem.cause))?;
            return Ok(FenceFile::of_root(tree.root));
        }
        let mut found: Vec<_> = objects.iter().filter_map(FenceFile::of_object).collect();
        // A HelmRelease may leave the configuration to a ConfigMap beside it.
        if found.iter().any(|each| each.written().is_some()) {
            found.retain(|each| each.written().is_some());
        }
        if let [_, second, ..] = found.as_slice() {
            let line = line(second.document.as_ref().map_or(0, |node| node.span.start));
            bail!("{name}:{line}: this is a second configuration of the fencer; outlive check takes several");
        }
        found.pop().ok_or_else(|| {
            anyhow!(
                "{name} holds no configuration of the fencer: it has no ConfigMap named outlive-fence, and no \
                 HelmRelease with values for outlive"
            )
        })
    }

    fn of_root(root: YamlNode) -> FenceFile {
        if root.is_null() {
            return FenceFile { kind: FenceFileKind::Plain, document: None, config: None };
        }
        // The chart's values and the configuration have no top-level key in common.
        let schema = config::schema_for_helm();
        let has_own_key = root.entries().iter().any(|entry| schema["properties"].get(&entry.key).is_some());
        if root.get("fence").is_some() || (!root.entries().is_empty() && !has_own_key) {
            let config = fence_config_in_values(&root).cloned();
            return FenceFile { kind: FenceFileKind::Values, document: Some(root), config };
        }
        FenceFile { kind: FenceFileKind::Plain, document: Some(root.clone()), config: Some(root) }
    }

    fn of_object(object: &ManifestObject) -> Option<FenceFile> {
        let (kind, config) = if is_the_fencers_config_map(object) {
            (FenceFileKind::ConfigMap, object.node.get("data").and_then(|data| data.get(KEY)))
        } else {
            (FenceFileKind::HelmRelease, fence_config_in_values(values_of_our_release(object)?))
        };
        Some(FenceFile { kind, document: Some(object.node.clone()), config: config.cloned() })
    }

    /// Returns `None` if the file has no configuration yet.
    pub fn written(&self) -> Option<WrittenConfig> {
        let node = self.config.clone()?;
        let has_other_values = self.document.as_ref()?.get("spec").and_then(|spec| spec.get("valuesFrom"));
        let form = match self.kind {
            FenceFileKind::ConfigMap => ConfigForm::Text,
            FenceFileKind::Values | FenceFileKind::HelmRelease if is_unset(&node) => return None,
            FenceFileKind::HelmRelease if has_other_values.is_some() => ConfigForm::Part,
            FenceFileKind::Plain | FenceFileKind::Values | FenceFileKind::HelmRelease => ConfigForm::Value,
        };
        Some(WrittenConfig { kind: ConfigKind::Fence, form, node })
    }

    /// Reads the configuration as it is written, so a variable in place of an address is an error.
    pub fn parse(&self, source: &SourceFile) -> Result<Option<FenceConfig>, ConfigProblem> {
        let Some(WrittenConfig { form, node, .. }) = self.written() else { return Ok(None) };
        let tree = match node.as_str() {
            Some(text) if form == ConfigForm::Text => {
                ConfigTree::parse_string(&source.text, &node, text, NAME)?
            }
            _ => ConfigTree { file: &source.text, root: node },
        };
        FenceConfig::read(&tree).map(Some)
    }
}
