//! Parses the command line, runs the command, and sets the exit status. Each command has a file of its own.

mod check;
mod connection;
mod doctor;
mod drill;
mod explain;
mod fence;
mod files;
mod fix;
mod forecasting;
mod log_flags;
mod monitor;
mod output;
mod release;
mod rewriter;
mod scan;
mod serve;
mod status;
mod tune;
#[cfg(target_os = "linux")]
mod watchdog_agent;
mod what_if;
mod why;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use outlive_model::text::printable;
use rayon::ThreadPoolBuilder;

/// Makes Kubernetes workloads outlive their node
#[derive(Parser)]
#[command(name = "outlive", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: TopCommand,
}

const AFTER_HELP: &str = "Start here
  outlive doctor                 see whether the site would recover, and what to fix first

Prevent: find and fix what would not come back from a dead node
  outlive check deploy/          find fragile workloads in manifests
  outlive scan -A                and in the cluster
  outlive tune -A                shorten the wait of Pods that run already
  outlive explain rwo-recreate   read what a finding means

Predict: see what the loss of a node would do
  outlive what-if edge-1         forecast that node's death
  outlive what-if -o html        see every node on one page

Recover: get workloads running again during an outage
  outlive why                    see what is stuck, and what to do
  outlive release edge-1 --powered-off
                                 free the Pods and volumes of a node that is off
  outlive fence status           see whether that would happen with nobody awake
  outlive drill edge-1           prove it: cut that node's power, and measure

Exit status: 0 clean, 1 a finding at or above --fail-on, 2 could not do the job.";

#[derive(Subcommand)]
enum TopCommand {
    Doctor(doctor::Args),
    Check(check::Args),
    Fix(fix::Args),
    Scan(scan::Args),
    Tune(tune::Args),
    WhatIf(what_if::Args),
    Why(why::Args),
    Monitor(monitor::Args),
    Release(release::Args),
    Fence(fence::Args),
    Drill(drill::Args),
    Status(status::Args),
    Explain(explain::Args),
    Serve(serve::Args),
    Rewriter(rewriter::Args),
    /// Print the JSON Schema of a policy
    #[command(after_help = "Example:\n  outlive schema > policy.schema.json")]
    Schema,
    /// Print shell completions
    #[command(after_help = "Example:\n  source <(outlive completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ExitStatus {
    /// The command did its job, and found nothing wrong.
    Clean = 0,
    /// The command did its job, and found a problem.
    Found = 1,
    /// The command could not do its job.
    Failed = 2,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
struct NamespaceFlags {
    /// Only this namespace
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,
}

impl NamespaceFlags {
    /// Returns the namespace, or an empty string for all namespaces. As in kubectl, -A wins over -n.
    fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        if self.all_namespaces { "" } else { self.namespace.as_deref().unwrap_or(default) }
    }
}

pub fn main() -> ExitCode {
    outlive_model::yaml::silence_parser_panics();
    exit_code(run(parse().command))
}

#[cfg(target_os = "linux")]
pub fn watchdog_main() -> ExitCode {
    exit_code(watchdog_agent::Args::of_this_process().run())
}

/// Prints the error, if there is one.
fn exit_code(result: Result<ExitStatus>) -> ExitCode {
    let status = result.unwrap_or_else(|error| {
        output::print_stderr(format_args!("error: {}", printable(&format!("{error:#}"))));
        ExitStatus::Failed
    });
    ExitCode::from(status as u8)
}

/// kubectl runs a program named `kubectl-outlive` as its plugin.
fn parse() -> Cli {
    let is_a_plugin =
        std::env::args_os().next().is_some_and(|path| Path::new(&path).ends_with("kubectl-outlive"));
    let command = if is_a_plugin { Cli::command().bin_name("kubectl outlive") } else { Cli::command() };
    Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

fn run(command: TopCommand) -> Result<ExitStatus> {
    let printed = |bytes: Vec<u8>| output::print(bytes).map(|()| ExitStatus::Clean);
    match command {
        TopCommand::Doctor(args) => block_on(args.run()),
        TopCommand::Check(args) => on_all_cores(|| args.run()),
        TopCommand::Fix(args) => on_all_cores(|| args.run()),
        TopCommand::Scan(args) => block_on(args.run()),
        TopCommand::Tune(args) => block_on(args.run()),
        TopCommand::Monitor(args) => args.run(),
        TopCommand::WhatIf(args) => block_on(args.run()),
        TopCommand::Why(args) => block_on(args.run()),
        TopCommand::Release(args) => block_on(args.run()),
        TopCommand::Fence(args) => args.run(),
        TopCommand::Drill(args) => block_on(args.run()),
        TopCommand::Status(args) => block_on(args.run()),
        TopCommand::Explain(args) => args.run(),
        TopCommand::Serve(args) => args.run(),
        TopCommand::Rewriter(args) => args.run(),
        TopCommand::Schema => {
            printed(outlive_model::text::to_safe_json(&outlive_prevent::policy::schema()).into())
        }
        TopCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "outlive", &mut script);
            printed(script)
        }
    }
}

fn block_on(command: impl Future<Output = Result<ExitStatus>>) -> Result<ExitStatus> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

/// If a limit on processes forbids more threads, the command runs on the current thread alone.
fn on_all_cores(command: impl FnOnce() -> Result<ExitStatus> + Send) -> Result<ExitStatus> {
    let pool = match ThreadPoolBuilder::new().build() {
        Ok(pool) => pool,
        Err(_) => ThreadPoolBuilder::new().num_threads(1).use_current_thread().build()?,
    };
    pool.install(command)
}
