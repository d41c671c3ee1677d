//! Runs `outlive check`, which finds fragile workloads in manifests.

use std::mem::ManuallyDrop;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::ExitStatus;
use super::files::{Inputs, PolicyFiles};
use super::output::ReportFlags;
use crate::report::FindingsReport;

/// Find fragile workloads in manifests, with no cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive check deploy/
  outlive check --render .
  helm template shop ./chart | outlive check -
  outlive check --policy policies/strict.yaml --format sarif . > outlive.sarif")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Run helm and kustomize on local charts and top-level overlays, and check their output
    #[arg(long)]
    render: bool,
    /// How long each run of helm or kustomize may take
    #[arg(long, value_name = "SECONDS", default_value = "60", requires = "render")]
    render_timeout: u64,
    #[command(flatten)]
    policy: PolicyFiles,
    #[command(flatten)]
    reporting: ReportFlags,
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let now = Timestamp::now();
        let policy = self.policy.load(now)?.unwrap_or_default();
        let render_within = if self.render { Some(Duration::from_secs(self.render_timeout)) } else { None };
        // The process ends next, which frees the memory faster than dropping these would.
        let (manifests, _) = &*ManuallyDrop::new(self.inputs.load(render_within)?);
        let report =
            ManuallyDrop::new(FindingsReport::of_files(manifests, &policy, now, self.reporting.no_notes));
        self.reporting.finish(&report)
    }
}
