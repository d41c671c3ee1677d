//! Holds the flags of the watchdog's agent, which `outlive-watchdog` and `outlive fence watchdog` share.

use anyhow::Result;
use clap::FromArgMatches;
use outlive_recover::watchdog::lease;

use super::ExitStatus;
use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::log_flags::LogFlags;
use crate::{agent, runtime};

/// Run the agent that arms a node's hardware watchdog
#[derive(clap::Args)]
#[command(
    after_help = "Once the fencer has armed it, it resets this machine whenever no API server answers for 30 s.
Read docs/watchdog.md first. manifests/watchdog.yaml runs it on each node that opts in.

Example:
  kubectl label node edge-1 outlive.dev/watchdog=true"
)]
pub struct Args {
    /// The N of /dev/watchdogN
    #[arg(long, value_name = "N")]
    device: u8,
    /// The name of this machine's Node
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
    /// Parses the arguments of `outlive-watchdog`. This must not build the other commands, or the linker keeps them.
    pub fn of_this_process() -> Args {
        let command =
            clap::Command::new("outlive-watchdog").version(env!("CARGO_PKG_VERSION")).max_term_width(100);
        let matches = <Args as clap::Args>::augment_args(command).get_matches();
        Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    pub fn run(self) -> Result<ExitStatus> {
        let namespace = lease::namespace(&self.fencer.namespace);
        let options = agent::AgentOptions { device: self.device, node: self.node_name, namespace };
        let program = async { agent::run(options, self.connection.open_all()?).await };
        runtime::run_on_one_thread(&self.log.options(), program)?;
        Ok(ExitStatus::Clean)
    }
}
