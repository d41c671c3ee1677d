//! outlive makes Kubernetes workloads outlive their node.
//!
//! ```text
//! reviews ─┐           ┌─ prevent ──────────────┐
//! files   ─┼─ model ───┤                        ├─ report, replies, steps to apply
//! cluster ─┘           └─ predict ─── recover ──┘
//! ```
//!
//! The product's interface is its command line and its webhook. This library offers only an entry point for each
//! binary.

#[cfg(target_os = "linux")]
mod agent;
mod cli;
mod cluster;
mod doctor;
mod fencer;
mod monitor;
mod report;
mod rewriter;
mod runtime;
mod tune;
mod webhook;

#[cfg(test)]
mod agreement;
#[cfg(test)]
mod fuzz;

/// Runs the command line on the process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// Runs the watchdog's agent on the process's arguments.
#[cfg(target_os = "linux")]
pub fn watchdog_main() -> std::process::ExitCode {
    cli::watchdog_main()
}
