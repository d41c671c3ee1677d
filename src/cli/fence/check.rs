//! `outlive fence check`

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use outlive_model::text::{count, printable};
use outlive_model::yaml::config::ConfigProblem;
use outlive_recover::fence::config::FenceConfig;

use crate::cli::ExitStatus;
use crate::cli::files::inputs;
use crate::cli::output::{print, print_stderr};

/// Check a configuration, without a cluster and without calling a device
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outlive fence check config.yaml")]
pub struct Args {
    /// The configuration, or - for standard input
    file: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let source =
            inputs::read(&self.file).map_err(|broken| anyhow!("{}: {}", broken.file, broken.cause))?;
        let name = printable(&source.name);
        let refuse = |problem: &ConfigProblem| anyhow!("{name}:{}: {}", problem.line, problem.cause);
        let config = FenceConfig::parse(&source.text).map_err(|problem| refuse(&problem))?;
        if let Some(problem) = config.refused_devices.first() {
            return Err(refuse(problem));
        }
        for warning in &config.warnings {
            print_stderr(format_args!("warning: {name}:{}: {}", warning.line, warning.cause));
        }
        print(format!(
            "{name} is valid: mode {}, {}.\n",
            config.mode.name(),
            count(config.nodes.len(), "node")
        ))?;
        Ok(ExitStatus::Clean)
    }
}
