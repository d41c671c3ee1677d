//! Runs `outlive explain`, which prints the rules' pages.

use anyhow::{Result, bail};
use outlive_model::text::{did_you_mean, quoted};
use outlive_prevent::rules;

use super::ExitStatus;
use super::output::print;
use crate::report::pages;

/// Print a rule's page, or list the rules
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  outlive explain\n  outlive explain rwo-recreate")]
pub struct Args {
    /// A rule's id
    rule: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let text = match &self.rule {
            None => pages::list(),
            Some(id) => match rules::by_id(id) {
                Some(rule) => pages::page(rule),
                None => bail!("unknown rule {}{}", quoted(id), did_you_mean(id, rules::ids())),
            },
        };
        print(text)?;
        Ok(ExitStatus::Clean)
    }
}
