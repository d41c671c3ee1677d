//! `outlive drill` takes a node's power away with no drain, and holds what happens against the forecast.

mod check;
mod connection;
mod follow;
mod mark;

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};
use outlive_predict::drill::{Drill, DrillEnd, Expectation, Target};

use self::check::CheckedDrill;
use self::connection::DrillConnection;
use super::ExitStatus;
use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::forecasting::TimerFlags;
use super::output::{TextOrJson, answers_yes, has_colour, print, print_stderr};
use crate::report::drill as report;
use crate::report::forecast::{in_brief, paragraph};

/// Cut a node's power with no drain, and measure whether its workloads come back as forecast
#[derive(clap::Args)]
#[command(
    after_help = "This is a real outage: the node's workloads are down until they have moved. The fencer switches
the power on again, even if this command is stopped. Run it from a machine that is not the node.

Exit status: 0 passed, 1 something was late or did not come back, 2 refused, or it could not tell.

Examples:
  outlive drill edge-1
  outlive drill edge-1 --by-hand
  outlive drill edge-1 --yes -o json > drill.json"
)]
pub struct Args {
    /// The node that loses its power
    node: String,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// You pull the plug when the command says so; this needs no fencer
    #[arg(long)]
    by_hand: bool,
    /// The form of the report; with json, the progress goes to standard error
    #[arg(long, short = 'o', value_enum, default_value = "text", help_heading = "Output")]
    format: TextOrJson,
    #[command(flatten)]
    timers: TimerFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
}

impl Args {
    pub async fn run(self) -> Result<ExitStatus> {
        let connection = DrillConnection::open(self.connection.clone(), &self.node).await?;
        let shown = check::run(&self, &connection).await?;
        let colour = self.format == TextOrJson::Text && has_colour(&std::io::stdout());
        self.show(&in_brief(&shown.forecast, &format!("If {} dies", self.node), colour));
        self.refuse_if_needed(&shown)?;
        shown.notes.iter().for_each(|note| self.show(&paragraph("note: ", note)));
        self.confirm()?;

        // The answer may have taken an hour, and the site must be safe now.
        let node = connection.await_a_heartbeat().await?;
        let checked = check::run(&self, &connection).await?;
        self.refuse_if_needed(&checked)?;
        let goes_down = |target: &&Target| target.accepted && target.expectation == Expectation::Forecast;
        let is_new =
            |new: &&Target| shown.targets.iter().filter(goes_down).all(|old| old.subject != new.subject);
        if let Some(new) = checked.targets.iter().filter(goes_down).find(is_new) {
            bail!("the drill would now take down {} too. Nothing was changed; run it again", new.subject);
        }

        let drill = follow::run(&self, &connection, checked, node).await?;
        self.report(&drill)
    }

    fn refuse_if_needed(&self, checked: &CheckedDrill) -> Result<()> {
        for refusal in &checked.refusals {
            print_stderr(paragraph("refused: ", refusal).trim_end());
        }
        ensure!(checked.refusals.is_empty(), "{} was not drilled, and nothing was changed", self.node);
        Ok(())
    }

    fn confirm(&self) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(
            std::io::stdin().is_terminal(),
            "a drill is a real outage, and there is no terminal to ask. Nothing was changed; to go ahead, add --yes"
        );
        ensure!(
            answers_yes(report::question(&self.node, self.by_hand))?,
            "not confirmed; nothing was changed"
        );
        Ok(())
    }

    fn report(&self, drill: &Drill) -> Result<ExitStatus> {
        print(match self.format {
            TextOrJson::Text => report::text(drill),
            TextOrJson::Json => report::json(drill, self.by_hand),
        })?;
        Ok(match drill.end() {
            DrillEnd::Passed => ExitStatus::Clean,
            DrillEnd::Failed => ExitStatus::Found,
            DrillEnd::NotProven => ExitStatus::Failed,
        })
    }

    fn say(&self, text: &str) {
        self.show(&paragraph("", text));
    }

    /// A failed write is ignored, because a drill that has begun must go on even if nobody reads its output.
    fn show(&self, text: &str) {
        match self.format {
            TextOrJson::Text => drop(print(text)),
            TextOrJson::Json => print_stderr(text.trim_end()),
        }
    }
}
