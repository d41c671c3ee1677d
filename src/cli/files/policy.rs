//! Reads `--policy FILE`, which holds a ConfigMap or a plain policy.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use outlive_model::text::printable;
use outlive_model::yaml::config::ConfigTree;
use outlive_prevent::manifest::{self, SourceFile};
use outlive_prevent::policy::{self, ConfigProblem, KEY, NAME, Policy};

use super::read::read;
use crate::cli::output::print_stderr;

#[derive(clap::Args)]
pub struct PolicyFiles {
    /// A policy, as a ConfigMap or plain; when repeated, each overrides the one before
    #[arg(long = "policy", value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl PolicyFiles {
    /// Returns `None` if no file was given.
    pub fn load(&self, now: Timestamp) -> Result<Option<Policy>> {
        let mut policy = None;
        for path in &self.files {
            let source = read(path).map_err(|broken| anyhow!("policy {}: {}", broken.file, broken.cause))?;
            for tree in policies(&source)? {
                let describe =
                    |problem: &ConfigProblem| format!("{}:{}: {}", source.name, problem.line, problem.cause);
                let parsed = tree.map_err(|problem| vec![problem]).and_then(|tree| policy::read(&tree, now));
                let parsed = parsed.map_err(|problems| {
                    let problems: Vec<_> = problems.iter().map(describe).collect();
                    anyhow!("invalid policy: {}", problems.join("; "))
                })?;
                for warning in &parsed.warnings {
                    print_stderr(format_args!("warning: {}", printable(&describe(warning))));
                }
                policy = Some(Policy::overridden_by(policy.unwrap_or_default(), &parsed.settings));
            }
        }
        Ok(policy)
    }
}

/// Returns each policy in the file, or its syntax error.
fn policies(source: &SourceFile) -> Result<Vec<Result<ConfigTree<'_>, ConfigProblem>>> {
    let objects: Vec<_> = manifest::objects(&source.text).collect();
    if !objects.iter().flatten().any(|object| !object.kind.is_empty()) {
        return Ok(vec![ConfigTree::parse(&source.text, NAME)]);
    }
    let mut trees = Vec::new();
    for object in objects {
        let object = object.map_err(|error| {
            anyhow!("{}:{}: {error}", source.name, source.location(error.offset..error.offset).line)
        })?;
        if object.kind == "ConfigMap"
            && let Some(node) = object.node.get("data").and_then(|data| data.get(KEY))
            && let Some(text) = node.as_str()
        {
            trees.push(ConfigTree::parse_string(&source.text, node, text, NAME));
        }
    }
    if trees.is_empty() {
        bail!("policy {}: it holds no ConfigMap with text under the key {KEY}", source.name);
    }
    Ok(trees)
}
