//! `outlive fence`

mod add;
mod check;
pub(crate) mod drill;
mod pause;
mod run;
mod status;
pub(crate) mod store;
mod taint_webhooks;
mod test;
#[cfg(target_os = "linux")]
mod watchdog;

use anyhow::Result;

use super::{ExitStatus, block_on};

/// Release dead nodes unattended, on proof that they are off
#[derive(clap::Args)]
#[command(after_help = "The fencer is an add-on: kubectl apply -f manifests/fence.yaml
docs/fence.md leads from a smart plug to enforce, and docs/watchdog.md covers boards that have none.

Examples:
  outlive fence add edge-1 --shelly http://192.168.1.22
  outlive fence status
  outlive fence pause --for 2h")]
pub struct Args {
    #[command(subcommand)]
    command: FenceCommand,
}

#[derive(clap::Subcommand)]
enum FenceCommand {
    Status(status::Args),
    Add(Box<add::Args>),
    Test(test::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Check(check::Args),
    Run(run::Args),
    #[cfg(target_os = "linux")]
    Watchdog(watchdog::Args),
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        match self.command {
            FenceCommand::Status(args) => block_on(args.run()),
            FenceCommand::Add(args) => block_on(args.run()),
            FenceCommand::Test(args) => block_on(args.run()),
            FenceCommand::Pause(args) => block_on(args.run()),
            FenceCommand::Resume(args) => block_on(args.run()),
            FenceCommand::Check(args) => args.run(),
            FenceCommand::Run(args) => args.run(),
            #[cfg(target_os = "linux")]
            FenceCommand::Watchdog(args) => args.run(),
        }
    }
}
