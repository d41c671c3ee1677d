//! `outlive explain`

use anyhow::{Context, Result};

use super::Status;
use super::output::print;
use crate::prevent::rules;
use crate::report::pages;
use crate::text::{did_you_mean, quoted};

/// Print a rule's page, or list the rules
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  outlive explain\n  outlive explain rwo-recreate")]
pub struct Args {
    /// A rule's id
    rule: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let page = |id: &str| {
            rules::by_id(id)
                .map(pages::page)
                .with_context(|| format!("unknown rule {}{}", quoted(id), did_you_mean(id, rules::ids())))
        };
        print(self.rule.as_deref().map_or_else(|| Ok(pages::list()), page)?)?;
        Ok(Status::Clean)
    }
}
