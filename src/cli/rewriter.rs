//! `outlive rewriter`

use anyhow::Result;

use super::Status;
use super::daemon::Daemon;
use crate::api::Connection;

/// Turn the Pods that the webhook marked into Deployments
#[derive(clap::Args)]
#[command(after_help = "Example, which installs it:\n  kubectl apply -f manifests/rewrite.yaml")]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    daemon: Daemon,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.daemon.run(async {
            crate::daemon::rewriter::run(self.connection.open().await?).await;
            Ok(())
        })
    }
}
