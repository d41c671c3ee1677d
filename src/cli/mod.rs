//! The command line: a file per command, and the exit status.

mod daemon;
mod rewriter;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::text::printable;

/// Makes Kubernetes workloads outlive their node
#[derive(Parser)]
#[command(name = "outlive", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Rewriter(rewriter::Args),
}

/// The exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Clean = 0,
    Failed = 2,
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(args) => args.run(),
        Command::Rewriter(args) => args.run(),
    };
    let status = result.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        Status::Failed
    });
    ExitCode::from(status as u8)
}
