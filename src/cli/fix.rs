//! `outlive fix`

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Status;
use super::inputs::{Inputs, STDIN};
use super::output::{Threshold, print, tell, tell_broken};
use super::policy_files::PolicyFiles;
use super::replace::Replacer;
use crate::prevent::fix::{self, Plan};
use crate::prevent::manifest::{Broken, Caution, Source};
use crate::text::{count, printable};

/// Turn bare Pods in manifests into Deployments, keeping comments and layout
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive fix --diff deploy/
  outlive fix --rule slow-eviction deploy/
  kustomize build . | outlive fix - | kubectl apply -f -")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Mend this rule too; bare-pod is always mended
    #[arg(long = "rule", value_name = "RULE", value_delimiter = ',', value_parser = ["bare-pod", "slow-eviction"])]
    rules: Vec<String>,
    /// Show the changes, and write nothing
    #[arg(long)]
    diff: bool,
    /// Exit with 1 when a finding of these rules remains at or above this level
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "warn")]
    fail_on: Threshold,
    #[command(flatten)]
    policy: PolicyFiles,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let now = Timestamp::now();
        let policy = self.policy.load(now)?.unwrap_or_default();
        let (manifests, paths) = self.inputs.load()?;
        for notice in &manifests.notices {
            tell(format_args!("notice: {}", printable(notice)));
        }
        let tolerations = self.rules.iter().any(|rule| rule == "slow-eviction");
        let unreadable: HashSet<_> = manifests.broken.iter().map(|broken| &broken.file).collect();
        let templates = manifests.files.iter().filter(|file| file.is_chart_template);
        let templates: HashSet<_> = templates.map(|file| &file.source.name).collect();
        // A chart's template need not be YAML, and is left alone whether it is or not.
        let mut broken = manifests.broken.clone();
        broken.retain(|broken| !templates.contains(&broken.file));
        let (mut remaining, mut mended) = (None, 0);
        let taken = fix::Taken::of(&manifests);
        let replacer = Replacer::new()?;
        for (file, path) in manifests.files.iter().zip(&paths) {
            let source = &file.source;
            let plan = Plan::new(file, manifests.engine(file, &policy, now), tolerations, &taken);
            let mut text = None;
            if unreadable.contains(&source.name) {
                if file.is_chart_template {
                    tell(printable(&format!(
                        "A file is left alone: {} ({})",
                        Caution::Template,
                        source.name
                    )));
                }
            } else if !plan.changes.is_empty() {
                match edited(source, &plan) {
                    Ok(edited) => text = Some(edited),
                    Err(cause) => broken.push(Broken::file(&source.name, format!("left alone: {cause}"))),
                }
            }
            let done = self
                .deliver(&replacer, source, path, text.as_deref())
                .map_err(|error| broken.push(Broken::file(&source.name, format!("{error:#}"))));
            let changed = text.is_some() && done.is_ok();
            for note in
                plan.changes.iter().filter(|_| changed).map(|change| &change.note).chain(&plan.refusals)
            {
                tell(printable(&format!("{} ({}:{})", note.text, source.name, note.line)));
            }
            let unwritten = plan.changes.iter().filter(|_| self.diff || !changed).map(|change| &change.note);
            remaining = unwritten.chain(&plan.refusals).filter_map(|note| note.level).chain(remaining).max();
            mended += if changed { plan.changes.len() } else { 0 };
        }
        broken.iter().for_each(tell_broken);
        tell(format_args!(
            "{} {}.",
            if self.diff { "Would change" } else { "Changed" },
            count(mended, "workload")
        ));
        Ok(if broken.is_empty() { self.fail_on.status(remaining) } else { Status::Failed })
    }

    /// Standard input always comes out again, so that a pipeline loses nothing.
    fn deliver(&self, replacer: &Replacer, source: &Source, path: &Path, text: Option<&str>) -> Result<()> {
        match text {
            Some(text) if self.diff => {
                let name = printable(&source.name);
                let diff = similar::TextDiff::from_lines(source.text.as_str(), text)
                    .unified_diff()
                    .header(&name, &name)
                    .to_string();
                // Anywhere else it is a patch, whose bytes must be exact.
                let shown = std::io::stdout().is_terminal() || std::env::var_os("CI").is_some();
                print(if shown { diff.lines().map(as_text).collect() } else { diff })
            }
            Some(text) if path == STDIN => print(source.encode(text)),
            Some(text) => {
                replacer.replace(path, &source.bytes(), &source.encode(text)).context("cannot write it")
            }
            None if path == STDIN && !self.diff => print(source.bytes()),
            None => Ok(()),
        }
    }
}

fn edited(source: &Source, plan: &Plan) -> Result<String, String> {
    if let Some(fault) = source.decoding_fault() {
        return Err(format!("{fault}, so writing the file would change its text; save it as UTF-8"));
    }
    Ok(plan.apply(&source.text)?)
}

fn as_text(line: &str) -> String {
    let line = format!("{}\n", printable(line));
    if line.trim_start().starts_with("::") { line.replacen("::", ":\\:", 1) } else { line }
}
