//! `outlive fence run`

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::ExitStatus;
use crate::cli::connection::{ConnectionFlags, FencerNamespaceFlag};
use crate::cli::log_flags::LogFlags;
use crate::fencer::{self, power};
use crate::runtime;

/// Run one replica of the fencer
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl apply -f manifests/fence.yaml
  outlive fence run --config fence.yaml --credentials-dir secrets/     outside the cluster")]
pub struct Args {
    /// The configuration; it is read again when it changes
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Keep the last good configuration in the cluster, and start with that if the file is bad
    #[arg(long)]
    use_last_good: bool,
    /// The folder with a file for each name under "credentials" and "caFile"
    #[arg(long, value_name = "DIR")]
    credentials_dir: Option<PathBuf>,
    /// The node that this replica runs on, which it never switches off
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// Where /healthz, /readyz and /metrics listen [default: nowhere]
    #[arg(long, value_name = "ADDR")]
    probe_listen: Option<SocketAddr>,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
    #[command(flatten)]
    log: LogFlags,
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let options = fencer::FencerOptions {
            config: self.config,
            use_last_good: self.use_last_good,
            power: power::PowerClient::new(self.credentials_dir),
            namespace: self.fencer.namespace,
            own_node: self.node_name,
            probe_listen: self.probe_listen,
        };
        let program = async { fencer::run(options, self.connection.open_all()?).await };
        runtime::run(&self.log.options(), program)?;
        Ok(ExitStatus::Clean)
    }
}
