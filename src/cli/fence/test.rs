//! `outlive fence test` asks the fencer to test a node's wiring. With `--drain` or `--all`, it also drains each node
//! first, and uncordons it afterwards.

mod connection;
mod cordon;
mod drain;
mod gate;
mod plan;
mod prepare;
mod request;
mod rounds;
mod settle;
mod signals;

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};
use outlive_recover::fence::decide::wait_reason::WaitCode;

use self::connection::TestConnection;
use self::request::TestEnd;
use super::store::{agreed_wiring, configured_node, overview};
use crate::cli::ExitStatus;
use crate::cli::connection::{ConnectionFlags, FencerNamespaceFlag};
use crate::cli::forecasting::seconds;
use crate::cli::output::{answers_yes, print};
use crate::report::forecast::paragraph;

/// Prove that a node can be fenced: switch it off and on, or let its watchdog reset it
#[derive(clap::Args)]
#[command(
    after_help = "This cuts the node's power, or resets it, also under mode: observe. A node with both a device and a
watchdog goes down twice. The fencer runs the test, and ends it even if this command is stopped.

If the plugs are swapped, the test powers off the wrong machine. The fencer powers it on again
within a minute. You must power it on yourself if it ran the only fencer Pod, or, with the driver
homeassistant, if it ran Home Assistant, its MQTT broker or Zigbee2MQTT.

With --drain or --all, the command waits until the site can spare each node, drains it, tests it
and uncordons it. The drain deletes the data in each emptyDir. The first failure stops the run.

Exit status: 0 passed, 1 failed, 2 not begun, stopped, or its end was not seen.

Examples:
  outlive fence test --all
  outlive fence test --drain edge-1 edge-2
  outlive fence test edge-1         you have drained it, and you uncordon it"
)]
pub struct Args {
    /// The node to test; with --drain, there may be several
    #[arg(value_name = "NODE", required_unless_present = "all")]
    nodes: Vec<String>,
    /// Drain each node first, and uncordon it afterwards
    #[arg(long)]
    drain: bool,
    /// Drain and test every configured node that is not tested yet, agents before servers
    #[arg(long, conflicts_with = "nodes")]
    all: bool,
    /// With --drain or --all, do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// With --drain or --all, the longest wait until the site can spare a node, and for each drain
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = seconds)]
    timeout: i64,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let drains = self.drain || self.all;
        ensure!(drains || self.nodes.len() == 1, "to test several nodes in turn, add --drain");
        let connection = TestConnection::open(self.connection.clone(), &self.fencer.namespace).await?;
        if drains {
            rounds::run(&self, &connection).await
        } else {
            test_drained(&connection, &self.nodes[0]).await
        }
    }
}

/// The user has drained the node, and uncordons it afterwards.
async fn test_drained(connection: &TestConnection, name: &str) -> Result<ExitStatus> {
    let fencer = overview(&connection.store(&connection.api())).await?;
    let is_alone = configured_node(&fencer, name)?.is_ruled_out_by(WaitCode::NoOtherReplica);
    ensure!(!is_alone, "no replica of the fencer runs on another node than {name}");
    match request::run(connection, name, &agreed_wiring(&fencer, name)?).await? {
        TestEnd::Passed => {
            say(&format!("Passed: it is trusted. Now run: kubectl uncordon {name}"));
            Ok(ExitStatus::Clean)
        }
        TestEnd::Failed { cause } => {
            say(&format!("Failed: {cause}."));
            Ok(ExitStatus::Found)
        }
        TestEnd::Refused { cause } => bail!("{name} was not tested: {cause}"),
    }
}

fn confirm(question: &str) -> Result<()> {
    ensure!(std::io::stdin().is_terminal(), "there is no terminal to ask; to go ahead, add --yes");
    ensure!(answers_yes(format_args!("\n{question} [y/N]"))?, "not confirmed");
    Ok(())
}

/// A failed write is ignored, because a node must be uncordoned even if the terminal is gone.
fn say(text: &str) {
    drop(print(paragraph("", text)));
}
