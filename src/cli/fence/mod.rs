//! `outlive fence`

mod check;
mod edit;
mod pause;
mod run;
mod status;
mod test;
#[cfg(target_os = "linux")]
mod watchdog;

use anyhow::Result;

use super::{Status, block_on};

/// Release dead nodes unattended, on proof that they are off
#[derive(clap::Args)]
#[command(after_help = "The fencer is an add-on: kubectl apply -f manifests/fence.yaml
docs/fence.md leads from a smart plug to enforce, and docs/watchdog.md covers boards that have none.

Examples:
  outlive fence status
  outlive fence pause --for 2h")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Status(status::Args),
    Test(test::Args),
    Pause(pause::Pause),
    Resume(pause::Resume),
    Check(check::Args),
    Run(run::Args),
    #[cfg(target_os = "linux")]
    Watchdog(watchdog::Args),
}

impl Args {
    pub fn run(self) -> Result<Status> {
        match self.command {
            Command::Status(args) => block_on(args.run()),
            Command::Test(args) => block_on(args.run()),
            Command::Pause(args) => block_on(args.run()),
            Command::Resume(args) => block_on(args.run()),
            Command::Check(args) => args.run(),
            Command::Run(args) => args.run(),
            #[cfg(target_os = "linux")]
            Command::Watchdog(args) => args.run(),
        }
    }
}
