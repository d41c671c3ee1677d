//! outlive makes Kubernetes workloads outlive their node.
//!
//! ```text
//! admission review ─┐                                        ┌─ admission reply
//! YAML files       ─┼─ workload + facts ─ rules ─ findings ──┼─ report, fixed files
//! live cluster     ─┘                                        └─ forecast
//! ```
//!
//! The product's interface is its command line and its webhook. This library offers only [`main`].

// A module imports only from the groups above it. The first four do no I/O and read no clock.
mod text;
mod yaml;

mod facts;
mod finding;
mod object;
mod tolerations;
mod workload;

mod engine;
mod policy;
mod rewrite;
mod rules;

mod admission;
mod fix;
mod forecast;
mod inventory;
mod manifest;
mod recover;
mod report;

mod cluster;

mod cli;
mod rewriter;
mod server;

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod testing;

/// Runs the command line on the process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
