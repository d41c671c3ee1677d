//! `outlive why`

use anyhow::Result;
use jiff::Timestamp;

use super::forecasting::{Printing, TimerFlags, find_node};
use super::{Scope, Status};
use crate::cluster::{self, Connection};
use crate::forecast::{Index, present};
use crate::report::forecast::{paragraph, story};

/// Explain what is stuck on the nodes that are not Ready, and what to do
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  outlive why\n  outlive why edge-1 -n shop")]
pub struct Args {
    /// Only this node
    node: Option<String>,
    #[command(flatten)]
    printing: Printing,
    #[command(flatten)]
    timers: TimerFlags,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    pub async fn run(self) -> Result<Status> {
        let api = self.connection.open().await?;
        let (snapshot, gaps) = cluster::snapshot::read(&api).await?;
        let timers = self.timers.over(&api.version().await);
        let mut forecast = present::why(&Index::new(&snapshot), timers, Timestamp::now(), self.scope.or(""));
        forecast.warnings.extend(gaps.iter().map(ToString::to_string));
        if let Some(name) = &self.node {
            find_node(&snapshot, name)?;
            forecast.workloads.retain(|row| row.node == *name);
            forecast.nodes.retain(|cost| cost.name == *name);
        }
        let down: Vec<_> = forecast.nodes.iter().map(|cost| cost.name.as_str()).collect();
        self.printing.finish(&forecast, |colour| match down[..] {
            [] => {
                let heading = self
                    .node
                    .as_ref()
                    .map_or("Every node is Ready.".into(), |name| format!("{name} is Ready."));
                paragraph("", &heading)
                    + &forecast
                        .warnings
                        .iter()
                        .map(|warning| paragraph("warning: ", warning))
                        .collect::<String>()
            }
            [name] => story(&forecast, &format!("{name} is not Ready"), colour),
            _ => story(&forecast, &format!("{} are not Ready", down.join(", ")), colour),
        })
    }
}
