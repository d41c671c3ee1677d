//! `outlive status`

use anyhow::Result;
use comfy_table::{Table, presets};
use jiff::Timestamp;

use super::output::{Plain, print};
use super::{Scope, Status};
use crate::api::Connection;
use crate::api::health::Health;
use crate::report::forecast::paragraph;
use crate::text::{printable, to_safe_json};

/// Prove that the API server reaches the webhook, or name what is broken
#[derive(clap::Args)]
#[command(
    after_help = "It sends a dry-run Pod, and stores nothing. A Pod that has waited 60 s for the rewriter counts as broken.
Exit status: 0 working, 1 broken, 2 cannot tell.

Examples:
  outlive status
  outlive status -n shop --format json"
)]
pub struct Args {
    /// The form of the report
    #[arg(long, short = 'o', value_enum, default_value = "text")]
    format: Plain,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    pub async fn run(self) -> Result<Status> {
        let api = self.connection.open().await?;
        let health = Health::of(&api, &self.connection.home, self.scope.or(""), Timestamp::now()).await?;
        print(if self.format == Plain::Json { to_safe_json(&health) } else { text(&health) })?;
        Ok(if health.problems.is_empty() { Status::Clean } else { Status::Found })
    }
}

fn text(health: &Health) -> String {
    let mut out = String::new();
    if let Some(echo) = &health.webhook {
        out += &paragraph(
            "",
            &format!(
                "The API server reaches outlive {}: it answered the dry run of {}.",
                echo.version, health.probe
            ),
        );
        out.extend(echo.certificate_expiry.map(|expiry| format!("Its certificate expires at {expiry}.\n")));
        out.extend(
            echo.audit_only.then_some("It runs with --audit, which holds every namespace at audit.\n"),
        );
    }
    if !health.namespaces.is_empty() {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(["NAMESPACE", "MODE", "POLICY"]);
        for each in &health.namespaces {
            let mode = if each.excluded { "excluded" } else { each.mode };
            table.add_row([&printable(&each.name), mode, &printable(&each.policy)]);
        }
        out += &format!("\n{}\n\n", table.trim_fmt());
    }
    out.extend(health.notices.iter().map(|notice| paragraph("notice: ", notice)));
    out.extend(health.problems.iter().map(|problem| paragraph("broken: ", problem)));
    out
}
