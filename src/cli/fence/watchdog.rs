//! `outlive fence watchdog`

use anyhow::Result;
use outlive_recover::watchdog::lease;

use crate::cli::ExitStatus;
use crate::cli::connection::{ConnectionFlags, FencerNamespaceFlag};
use crate::cli::log_flags::LogFlags;
use crate::{agent, runtime};

/// Run the agent that arms a node's hardware watchdog
#[derive(clap::Args)]
#[command(
    after_help = "Once the fencer has armed it, it resets this machine whenever no API server answers for 30 s.
Read docs/watchdog.md first. manifests/fence.yaml runs it on each node that opts in.

Example:
  kubectl label node edge-1 outlive.dev/watchdog=true"
)]
pub struct Args {
    /// The N of /dev/watchdogN
    #[arg(long, value_name = "N")]
    device: u8,
    /// The node that this machine is
    #[arg(long, value_name = "NAME")]
    node_name: String,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
    #[command(flatten)]
    log: LogFlags,
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let namespace = lease::namespace(&self.fencer.namespace);
        let options = agent::AgentOptions { device: self.device, node: self.node_name, namespace };
        let program = async { agent::run(options, self.connection.open_all()?).await };
        runtime::run_on_one_thread(&self.log.options(), program)?;
        Ok(ExitStatus::Clean)
    }
}
