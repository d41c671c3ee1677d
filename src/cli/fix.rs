//! `outlive fix`

use std::io::{IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::Status;
use super::inputs::{Inputs, STDIN};
use super::output::{Threshold, print, tell, tell_broken};
use super::policy_files::PolicyFiles;
use crate::fix::{self, Plan};
use crate::manifest::{Broken, Source};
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
        let (manifests, paths) = self.inputs.load();
        let tolerations = self.rules.iter().any(|rule| rule == "slow-eviction");
        let (mut broken, mut remaining, mut mended) = (manifests.broken.clone(), None, 0);
        let taken = fix::Taken::of(&manifests);
        for (file, path) in manifests.files.iter().zip(&paths) {
            let source = &file.source;
            let plan = Plan::new(file, manifests.engine(file, &policy, now), tolerations, &taken);
            let intact = manifests.broken.iter().all(|broken| broken.file != source.name);
            let text =
                (intact && !plan.changes.is_empty()).then(|| plan.apply(&source.text)).and_then(|edited| {
                    edited
                        .map_err(|cause| {
                            broken.push(Broken::file(&source.name, format!("left alone: {cause}")))
                        })
                        .ok()
                });
            let done = self
                .deliver(source, path, text.as_deref())
                .map_err(|error| broken.push(Broken::file(&source.name, format!("{error:#}"))));
            let changed = text.is_some() && done.is_ok();
            for note in
                plan.changes.iter().filter(|_| changed).map(|change| &change.note).chain(&plan.refusals)
            {
                tell(printable(&format!("{} ({}:{})", note.text, source.name, note.line)));
            }
            let unwritten = plan.changes.iter().filter(|_| self.diff || !changed).map(|change| &change.note);
            remaining = unwritten.chain(&plan.refusals).map(|note| note.level).chain(remaining).max();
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
    fn deliver(&self, source: &Source, path: &Path, text: Option<&str>) -> Result<()> {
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
            _ if path == STDIN && !self.diff => print(source.encoding.encode(text.unwrap_or(&source.text))),
            Some(text) => replace(path, source, text).context("cannot write it"),
            None => Ok(()),
        }
    }
}

fn as_text(line: &str) -> String {
    let line = format!("{}\n", printable(line));
    if line.trim_start().starts_with("::") { line.replacen("::", ":\\:", 1) } else { line }
}

/// Replaces the file in one step, behind any symbolic link, keeping its mode and where possible its owner.
fn replace(path: &Path, source: &Source, text: &str) -> Result<()> {
    let path = path.canonicalize()?;
    let old = path.metadata()?;
    ensure!(old.is_file(), "it is not a regular file; use - for a stream");
    let mut new = tempfile::Builder::new()
        .prefix(".outlive-")
        .tempfile_in(path.parent().context("it has no folder")?)?;
    new.write_all(&source.encoding.encode(text))?;
    // Only root may give a file away; anyone else's edit makes the file theirs, as with an editor.
    let _ = std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;
    ensure!(
        std::fs::read(&path)? == source.encoding.encode(&source.text),
        "it has changed since it was read"
    );
    new.persist(&path)?;
    Ok(())
}
