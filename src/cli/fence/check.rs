//! `outlive fence check`

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use outlive_model::text::{count, printable};
use outlive_model::yaml::config::ConfigProblem;
use outlive_prevent::manifest::KnownConfig;
use outlive_recover::fence::config::{FenceConfig, NAME};

use crate::cli::ExitStatus;
use crate::cli::files::{FenceFile, FenceFileKind, inputs};
use crate::cli::output::{print, print_stderr};

/// Check a configuration, without a cluster and without calling a device
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outlive fence check config.yaml
  outlive fence check values.yaml
  kubectl get configmap -n outlive-fence outlive-fence -o yaml | outlive fence check -")]
pub struct Args {
    /// The configuration, its ConfigMap, Helm values or a HelmRelease; - for standard input
    file: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let source =
            inputs::read(&self.file).map_err(|broken| anyhow!("{}: {}", broken.file, broken.cause))?;
        let name = printable(&source.name);
        let refuse = |problem: &ConfigProblem| anyhow!("{name}:{}: {}", problem.line, problem.cause);
        let file = FenceFile::find(&source)?;
        let checked = match file.kind {
            FenceFileKind::Plain => name.to_string(),
            FenceFileKind::ConfigMap | FenceFileKind::Values | FenceFileKind::HelmRelease => {
                format!("The fencer's configuration in {name}")
            }
        };
        let Some(written) = file.written() else {
            bail!(
                "{name} holds no configuration of the fencer; in Helm values, it belongs under fence.config"
            );
        };
        let config = match written.known(&source.text, NAME).map_err(|problem| refuse(&problem))? {
            KnownConfig::Whole(tree) => FenceConfig::read(&tree).map_err(|problem| refuse(&problem))?,
            KnownConfig::Part(tree, why) => {
                FenceConfig::check_part(&tree).map_err(|problem| refuse(&problem))?;
                print(format!("{name} was checked only in part, and that part is valid: {why}.\n"))?;
                return Ok(ExitStatus::Clean);
            }
            KnownConfig::Nothing(why) => bail!("{name} cannot be checked: {why}"),
        };
        if let Some(problem) = config.refused_devices.first() {
            return Err(refuse(problem));
        }
        for warning in &config.warnings {
            print_stderr(format_args!("warning: {name}:{}: {}", warning.line, warning.cause));
        }
        print(format!(
            "{checked} is valid: mode {}, {}.\n",
            config.mode.name(),
            count(config.nodes.len(), "node")
        ))?;
        Ok(ExitStatus::Clean)
    }
}
