//! `outlive fence status`

mod home_assistant;

use anyhow::Result;
use outlive_model::text::few;
use outlive_recover::watchdog::lease;

use super::store::overview;
use super::taint_webhooks;
use crate::cli::ExitStatus;
use crate::cli::connection::{ConnectionFlags, FencerNamespaceFlag};
use crate::cli::output::{TextOrJson, print};
use crate::fencer::api::watchdog_lease;
use crate::report::fence;

const RECENT: usize = 5;

/// Show each node's state, whether it could be fenced now, and if not why
#[derive(clap::Args)]
#[command(after_help = "Exit status:
  0  every configured node sends heartbeats, would be released if it lost power, and has no
     faulty watchdog
  1  one of these is not true, or the fencer is paused or has a problem
  2  outlive cannot tell

Examples:
  outlive fence status
  outlive fence status --history     all that it did, or under observe would have done")]
pub struct Args {
    /// Show the whole history, not only its last five entries
    #[arg(long)]
    history: bool,
    /// The form of the report
    #[arg(long, short = 'o', value_enum, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let api = self.connection.open().await?;
        let mut overview = overview(&self.fencer.store(&api)).await?;
        if overview.replicas.is_empty()
            && let Ok(armed) =
                watchdog_lease::armed_nodes(&api, &lease::namespace(&self.fencer.namespace)).await
            && !armed.is_empty()
        {
            overview
                .problems
                .push(format!("a watchdog stays armed meanwhile, and can reset {}", few(&armed)));
        }
        let warnings = taint_webhooks::warnings(&api, &overview).await;
        overview.warnings.extend(warnings);
        overview.warnings.extend(home_assistant::warnings(&self.fencer.store(&api)).await);
        match self.format {
            TextOrJson::Json => print(fence::json(&overview))?,
            TextOrJson::Text => {
                print(fence::text(&overview, if self.history { usize::MAX } else { RECENT }))?
            }
        }
        Ok(if overview.is_well() { ExitStatus::Clean } else { ExitStatus::Found })
    }
}
