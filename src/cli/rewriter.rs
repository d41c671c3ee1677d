//! Runs `outlive rewriter`, the add-on that turns marked Pods into Deployments.

use std::net::SocketAddr;

use anyhow::Result;

use super::ExitStatus;
use super::connection::ConnectionFlags;
use super::log_flags::LogFlags;
use crate::{rewriter, runtime};

/// Turn the Pods that the webhook marked into Deployments
#[derive(clap::Args)]
#[command(after_help = "Example, which installs it:\n  kubectl apply -f manifests/rewrite.yaml")]
pub struct Args {
    /// Where /healthz, /readyz and /metrics listen [default: nowhere]
    #[arg(long, value_name = "ADDR")]
    probe_listen: Option<SocketAddr>,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    log: LogFlags,
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let home = self.connection.outlive_namespace.clone();
        let program = async { rewriter::run(self.connection.open().await?, home, self.probe_listen).await };
        runtime::run(&self.log.options(), program)?;
        Ok(ExitStatus::Clean)
    }
}
