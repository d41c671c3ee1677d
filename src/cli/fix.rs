//! Runs `outlive fix`, which edits manifests.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use outlive_model::text::{count, printable};
use outlive_prevent::fix::{FixDelivery, FixSummary, Fixer};
use outlive_prevent::manifest::SourceFile;
use outlive_prevent::rules::SLOW_EVICTION;

use super::ExitStatus;
use super::files::{Inputs, PolicyFiles, Replacer, STDIN};
use super::output::{Threshold, print, print_file_error, print_stderr};

/// Turn bare Pods in manifests into Deployments, keeping comments and layout
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive fix --diff deploy/
  outlive fix --rule slow-eviction deploy/
  kustomize build . | outlive fix - | kubectl apply -f -")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Fix this rule too; bare-pod is always fixed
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
    pub fn run(self) -> Result<ExitStatus> {
        let now = Timestamp::now();
        let policy = self.policy.load(now)?.unwrap_or_default();
        let (manifests, paths) = self.inputs.load(None)?;
        for notice in &manifests.notices {
            print_stderr(format_args!("notice: {}", printable(notice)));
        }
        let adds_tolerations = self.rules.iter().any(|rule| rule == SLOW_EVICTION.id);
        let fixer = Fixer::new(&manifests, &policy, now, adds_tolerations);
        let replacer = Replacer::new()?;
        let mut summary = FixSummary::new(&manifests);
        for (file, path) in manifests.files.iter().zip(&paths) {
            let fix = fixer.fix(file);
            let delivery = if self.diff {
                show_diff(&file.source, fix.new_text()).map(|()| FixDelivery::Shown)
            } else {
                write(&replacer, &file.source, path, fix.new_text()).map(|()| FixDelivery::Written)
            };
            let delivery = delivery.unwrap_or_else(|error| FixDelivery::Failed(format!("{error:#}")));
            for message in summary.record(&file.source.name, fix, delivery) {
                print_stderr(printable(&message));
            }
        }

        summary.broken.iter().for_each(print_file_error);
        let verb = if self.diff { "Would change" } else { "Changed" };
        print_stderr(format_args!("{verb} {}.", count(summary.changed, "workload")));
        if !summary.broken.is_empty() {
            return Ok(ExitStatus::Failed);
        }
        Ok(self.fail_on.status(summary.worst_remaining))
    }
}

/// Writes the file's new text. Standard input is printed even if it is unchanged, so that a pipeline loses nothing.
fn write(replacer: &Replacer, source: &SourceFile, path: &Path, new_text: Option<&str>) -> Result<()> {
    match new_text {
        Some(text) if path == STDIN => print(source.encode(text)),
        Some(text) => {
            replacer.replace(path, &source.bytes(), &source.encode(text)).context("cannot write it")
        }
        None if path == STDIN => print(source.bytes()),
        None => Ok(()),
    }
}

fn show_diff(source: &SourceFile, new_text: Option<&str>) -> Result<()> {
    let Some(new_text) = new_text else { return Ok(()) };
    let name = printable(&source.name);
    let diff = similar::TextDiff::from_lines(source.text.as_str(), new_text)
        .unified_diff()
        .header(&name, &name)
        .to_string();
    // Outside a terminal or CI, the diff is used as a patch, so its bytes must be exact.
    let is_for_people = std::io::stdout().is_terminal() || std::env::var_os("CI").is_some();
    if is_for_people { print(diff.lines().map(safe_line).collect::<String>()) } else { print(diff) }
}

/// Escapes a line, so that it can control neither a terminal nor a CI runner.
fn safe_line(line: &str) -> String {
    let line = format!("{}\n", printable(line));
    if line.trim_start().starts_with("::") { line.replacen("::", ":\\:", 1) } else { line }
}
