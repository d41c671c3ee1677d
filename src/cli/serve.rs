//! `outlive serve`

use anyhow::Result;

use super::Status;
use super::daemon::Daemon;
use crate::api::Connection;
use crate::daemon::webhook;

/// Run the admission webhook
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  outlive serve --listen 0.0.0.0:8443 --probe-listen 0.0.0.0:8080 --tls-dir /tls"
)]
pub struct Args {
    #[command(flatten)]
    options: webhook::Options,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    daemon: Daemon,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.daemon.run(async {
            webhook::run(self.options, self.connection.open().await?, self.connection.home).await
        })
    }
}
