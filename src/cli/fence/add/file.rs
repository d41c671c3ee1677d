//! Reads and writes the file that `--file` names.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use outlive_model::text::printable;
use outlive_model::yaml::documents;
use outlive_prevent::manifest::SourceFile;
use serde_json::Value;

use super::edit;
use super::plan::{ConfigChange, ParsedConfig};
use crate::cli::files::{FenceFile, FenceFileKind, Replacer, STDIN, inputs};

pub const IN_VALUES: &[&str] = &["fence", "config"];
const IN_A_HELM_RELEASE: &[&str] = &["spec", "values", "fence", "config"];

pub struct ConfigFile {
    path: PathBuf,
    exists: bool,
    source: SourceFile,
    found: FenceFile,
}

impl std::fmt::Display for ConfigFile {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&printable(&self.source.name))
    }
}

impl ConfigFile {
    pub fn open(path: &Path) -> Result<ConfigFile> {
        ensure!(path != STDIN, "--file must name a file, because the command edits it");
        let name = path.to_string_lossy();
        let exists = path.try_exists().with_context(|| format!("cannot read {}", printable(&name)))?;
        let source = if exists {
            inputs::read(path).map_err(|broken| anyhow!("{}: {}", printable(&broken.file), broken.cause))?
        } else {
            SourceFile::new(name.into(), Vec::new())
        };
        ConfigFile::of(path, exists, source)
    }

    pub(super) fn of(path: &Path, exists: bool, source: SourceFile) -> Result<ConfigFile> {
        if let Some(fault) = source.decoding_fault() {
            bail!("{}: {fault}", printable(&source.name));
        }
        let mut found = FenceFile::find(&source)?;
        let name = printable(&source.name);
        // If a file says nothing of the fencer yet, only its name can show that it holds the chart's values.
        let is_named_values = path.file_name().is_some_and(|name| name.to_string_lossy().contains("values"));
        match (found.kind, &found.document) {
            (_, None) if is_named_values => found.kind = FenceFileKind::Values,
            (FenceFileKind::Values, Some(values)) => ensure!(
                is_named_values || values.get("fence").is_some(),
                "{name} is no configuration of the fencer; if it holds the chart's values, give it the key \"fence\""
            ),
            (FenceFileKind::HelmRelease, Some(release)) => ensure!(
                found.written().is_some()
                    || release.get("spec").and_then(|spec| spec.get("valuesFrom")).is_none(),
                "the HelmRelease in {name} takes its values from \"valuesFrom\"; name the file of those values"
            ),
            (FenceFileKind::Plain | FenceFileKind::ConfigMap, Some(_)) | (_, None) => {}
        }
        if let Err(problem) = found.parse(&source) {
            bail!("{name}:{}: {}", problem.line, problem.cause);
        }
        Ok(ConfigFile { path: path.into(), exists, source, found })
    }

    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn config(&self) -> Result<ParsedConfig> {
        let Some(config) = &self.found.config else { return ParsedConfig::new(Value::Null) };
        match self.found.kind {
            FenceFileKind::ConfigMap => ParsedConfig::of_text(config.as_str().unwrap_or_default()),
            FenceFileKind::Plain | FenceFileKind::Values | FenceFileKind::HelmRelease => {
                ParsedConfig::new(config.to_json())
            }
        }
    }

    /// Returns the keys that lead to the configuration. A ConfigMap holds it as a text of its own.
    pub fn path_to_config(&self) -> &'static [&'static str] {
        match self.found.kind {
            FenceFileKind::Plain | FenceFileKind::ConfigMap => &[],
            FenceFileKind::Values => IN_VALUES,
            FenceFileKind::HelmRelease => IN_A_HELM_RELEASE,
        }
    }

    /// Returns the fencer's namespace, if the file names it.
    pub fn namespace(&self) -> Option<&str> {
        match self.found.kind {
            FenceFileKind::Plain => None,
            FenceFileKind::ConfigMap => {
                self.found.document.as_ref()?.get("metadata")?.get("namespace")?.as_str()
            }
            FenceFileKind::Values | FenceFileKind::HelmRelease => self.chart_value("namespace"),
        }
    }

    /// Returns the chart's `fence.KEY`, if the file sets it to some text.
    pub fn chart_value(&self, key: &str) -> Option<&str> {
        let (_, path_to_fence) = self.path_to_config().split_last()?;
        let fence =
            path_to_fence.iter().try_fold(self.found.document.as_ref()?, |node, key| node.get(key))?;
        fence.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// Returns the file's new text, or `None` if it cannot be edited safely.
    pub fn edited(&self, change: &ConfigChange) -> Option<String> {
        let text = &self.source.text;
        let path = self.path_to_config();
        let edited = if edit::first_document(text).is_none() {
            edit::append(text, &edit::nested(path, &change.after.written))
        } else {
            let start = self.found.document.as_ref()?.span.start;
            let index = documents(text).position(|each| each.is_ok_and(|each| each.span.start == start))?;
            match self.found.kind {
                FenceFileKind::ConfigMap => edit::in_config_map(text, index, &change.steps)?,
                FenceFileKind::Plain | FenceFileKind::Values | FenceFileKind::HelmRelease => {
                    edit::at_path(text, index, path, &change.steps)?
                }
            }
        };
        let source = SourceFile::new(self.source.name.clone(), self.source.encode(&edited));
        let read_back = FenceFile::find(&source).ok()?.parse(&source).ok()??;
        if change.is_made_in(&read_back) { Some(edited) } else { None }
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let bytes = self.source.encode(text);
        let written = if self.exists {
            Replacer::new()?.replace(&self.path, &self.source.bytes(), &bytes)
        } else {
            std::fs::File::create_new(&self.path)
                .and_then(|mut file| file.write_all(&bytes))
                .map_err(Into::into)
        };
        written.with_context(|| format!("cannot write {self}"))
    }
}
