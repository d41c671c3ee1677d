//! Runs `outlive status`, which checks that the webhook works.

use anyhow::Result;
use jiff::Timestamp;
use outlive_prevent::health::WebhookHealth;

use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::output::{TextOrJson, print};
use super::{ExitStatus, NamespaceFlags};
use crate::cluster;
use crate::report::status::StatusReport;

/// Prove that the API server reaches the webhook, or name what is broken
#[derive(clap::Args)]
#[command(after_help = "It sends a dry-run Pod, and stores nothing.
A Pod that has waited 60 s for the rewriter counts as broken. So does an installed fencer that is
down, lacks a permission or has an invalid configuration.
Exit status: 0 working, 1 broken, 2 cannot tell.
It checks only outlive itself. `outlive doctor` says whether the site is ready to lose a node.

Examples:
  outlive status
  outlive status -n shop --format json")]
pub struct Args {
    /// The format of the report
    #[arg(long, short = 'o', value_enum, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
    #[command(flatten)]
    scope: NamespaceFlags,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let api = self.connection.open().await?;
        let home = &self.connection.outlive_namespace;
        let now = Timestamp::now();
        let observed = cluster::health::observe(&api, home, self.scope.namespace_or(""), now).await?;
        let health = WebhookHealth::of(&observed, now)?;
        let fencer = self.fencer.overview(&api).await;
        let report = StatusReport::new(&health, home, fencer.as_ref());
        print(if self.format == TextOrJson::Json { report.json() } else { report.text() })?;
        Ok(if report.has_problems() { ExitStatus::Found } else { ExitStatus::Clean })
    }
}
